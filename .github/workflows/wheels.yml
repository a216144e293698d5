# Builds a wheel for each version of PyTorch, and adds them to a release. Each requires its own PyTorch.
name: Wheels
on:
  release:
    types: [published]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  wheel:
    # A wheel runs on systems that are as new as the one that built it.
    runs-on: ubuntu-22.04
    strategy:
      fail-fast: false
      matrix:
        torch: [2.10.0, 2.11.0, 2.12.0, 2.12.1, 2.13.0, 2.14.0, 2.14.1, 2.15.0, 2.16.0]
    env:
      CXX: g++-12
      TORCH: ${{ matrix.torch }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --no-cache-dir "torch==$TORCH" numpy auditwheel patchelf
      - run: .ci/build-wheel python wheels
      - name: Run each kind of job from it
        working-directory: ${{ runner.temp }}
        run: |
          pip install --no-index --find-links "$GITHUB_WORKSPACE/wheels" memcast "torch==$TORCH"
          python "$GITHUB_WORKSPACE/examples/export_decoder.py"
          memcast gate decoder.pt2 --input-shape 8x1024 --max-peak 90%
          memcast gate --max-peak 90% -- python "$GITHUB_WORKSPACE/examples/train.py"
          memcast gate --max-peak 90% -- torchrun --nproc-per-node 2 "$GITHUB_WORKSPACE/examples/train_decoder.py"
      - uses: actions/upload-artifact@v4
        with:
          name: torch-${{ matrix.torch }}
          path: wheels

  publish:
    # The wheels that passed are added even if another failed.
    if: ${{ !cancelled() && github.event_name == 'release' }}
    needs: wheel
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release upload "$GITHUB_REF_NAME" ./*.whl --clobber --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
