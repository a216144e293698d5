name: memcast gate
description: Fails the build if a PyTorch job's predicted GPU memory is over budget, has grown or does not fit.

inputs:
  config:
    description: The gate's configuration. See docs/gate.md.
    default: memcast.json
  arguments:
    description: Further words for `memcast gate`, one on each line.
    default: ""

outputs:
  json:
    description: The path of the result, as JSON.
    value: ${{ runner.temp }}/memcast-gate.json

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find . -type f ! -path './.git/*' -print0 | sort -z | xargs -0 sha256sum | sha256sum | cut -c1-32)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/memcast
        key: memcast-${{ runner.os }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: mamba-org/setup-micromamba@v2
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: make -C "$GITHUB_ACTION_PATH" build ENV="$RUNNER_TEMP/memcast/env" BUILD="$RUNNER_TEMP/memcast/build"
    # Saved now, since a failing gate would keep the usual step from saving it.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/memcast
        key: memcast-${{ runner.os }}-${{ steps.source.outputs.hash }}
    - shell: bash
      env:
        MEMCAST: ${{ runner.temp }}/memcast/build/bin/memcast
        CONFIG: ${{ inputs.config }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/.ci/gate-action"'
