# The compiler of `make fuzz`. The libraries come from the main environment.
name: memcast-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22
  - compiler-rt=22
