name: upgate
description: Checks whether a repository's manifests would break a Kubernetes upgrade.
inputs:
  args:
    description: The paths and flags for `upgate check`, divided by white space. No shell reads them.
    default: .
runs:
  using: composite
  steps:
    - shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        "$GITHUB_ACTION_PATH/.github/scripts/install.sh" "$REPOSITORY" "$REF" "$RUNNER_TEMP/upgate"
        echo "$RUNNER_TEMP/upgate/bin" >>"$GITHUB_PATH"
    - shell: bash
      env:
        ARGS: ${{ inputs.args }}
      run: |
        set -f
        if [[ " $ARGS" =~ [[:space:]](-o|--output) ]]; then
          exec upgate check $ARGS
        fi
        upgate check $ARGS -o markdown >>"$GITHUB_STEP_SUMMARY"
