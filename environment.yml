# The pinned build and test environment. `make` creates it.
name: memcast
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - libtorch=2.10.0=cpu_generic*
  - gxx_linux-64=14
  - cmake>=3.25,<5
  - ninja
  - libboost-headers=1.88
  - nlohmann_json=3.12
  - catch2=3
  - cli11=2
  - fmt=12
  # Exporting models. Another transformers would trace other graphs than the recorded ones.
  - python=3.13
  - pytorch=2.10.0=cpu_generic*
  - torchvision=0.25
  - transformers=5.9.0
  # Tests
  - pytest
  - pytest-xdist
  - playwright-python
  - uv
  # Wheels
  - auditwheel
  - patchelf
  # Lint
  - clang-format=22
  - clang-tools=22
  - clang-22  # For the built-in headers that clang-tidy needs.
  - ruff
  - mypy
