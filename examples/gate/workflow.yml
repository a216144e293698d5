# Copy this to .github/workflows/gpu-memory.yml, and put in the repository and the commit that you take memcast from.
name: GPU memory
on:
  pull_request:
  # A pull request can read only its own caches and those of the branch that it goes into. This run fills that one.
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Export the model here, so that the gate sees this commit's code. Or commit a copy from `memcast strip`.
      - run: pip install torch==2.10.0 && python models/zoo.py examples/gate demo.pt
      - uses: OWNER/memcast@COMMIT
        with:
          config: examples/gate/memcast.json
