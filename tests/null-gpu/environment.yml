# The CUDA build of PyTorch that the reference figures were recorded with. About 4 GB to download.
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
