name: convfuzz nightly
description: >-
  Builds convfuzz and runs a night of fuzzing, or a shard of one, or the merge of the shards.
  The job needs `container: debian:12`.
inputs:
  options:
    description: Options for `convfuzz fuzz`, split at spaces. Put workers in convfuzz.toml.
    default: --time 1800
  state:
    description: The folder that lasts from night to night. Each set of shards needs its own.
    default: convfuzz-state
  shard:
    description: I/N, to be one shard. A later job with `merge` then ends the night.
    default: ""
  merge:
    description: '"true" to merge this workflow run''s shards of the same `state`.'
    default: "false"
runs:
  using: composite
  steps:
    - id: names
      shell: bash
      env:
        STATE: ${{ inputs.state }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
        MATRIX: ${{ toJSON(matrix) }}
      run: '"$GITHUB_ACTION_PATH/ci/github-names" >>"$GITHUB_OUTPUT"'
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/ci/build"'
    - uses: actions/cache/restore@v4
      with:
        path: ${{ inputs.state }}
        key: ${{ steps.names.outputs.cache }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.names.outputs.cache }}-
    - if: inputs.merge == 'true'
      uses: actions/download-artifact@v4
      with:
        pattern: ${{ steps.names.outputs.shards }}
        path: ${{ inputs.state }}
        merge-multiple: true
    - shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        STATE: ${{ inputs.state }}
        SHARD: ${{ inputs.shard }}
        MERGE: ${{ inputs.merge }}
      run: '"$GITHUB_ACTION_PATH/ci/github-nightly"'
    - if: always() && inputs.shard != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.names.outputs.shard }}
        path: |
          ${{ inputs.state }}/shards
          ${{ inputs.state }}/corpus
    - if: always() && inputs.shard == ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.names.outputs.report }}
        path: ${{ inputs.state }}/last
    - if: always() && inputs.shard == ''
      uses: actions/cache/save@v4
      with:
        path: ${{ inputs.state }}
        key: ${{ steps.names.outputs.cache }}-${{ github.run_id }}-${{ github.run_attempt }}
