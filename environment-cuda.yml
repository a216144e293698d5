# The pinned environment of the measuring executable, with the CUDA build of PyTorch that the reference figures were
# recorded with. `make cuda` creates it. About 4 GB to download.
name: memcast-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.10.0=cuda129*
  - libcudnn=9.10.2.21
  - cuda-cudart-dev
  - cuda-crt-dev_linux-64
  - pyyaml
  # For the scripts of the tests. tests/scripts/requirements.txt has the rest.
  - transformers=5.9.0
  - psutil
  # A compiler of its own, since one from the other environment would link that one's LibTorch.
  - gxx_linux-64=14
  - libboost-headers=1.88
  - nlohmann_json=3.12
  - cli11=2
  - fmt=12
  - catch2=3
