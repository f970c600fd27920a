#!/usr/bin/env bash
# Renders the two install files from the chart, into this folder or the one given.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-$here}

render() {
  echo "# Rendered from manifests/chart by manifests/render.sh. Do not edit."
  "${HELM:-helm}" template upgate "$here/chart" --namespace upgate-system --kube-version 1.30.0 \
    --set createNamespace=true --set "mode=$1" | grep -v -e '^# Source:' -e '^$'
}

render enforce >"$out/install.yaml"
render dry-run >"$out/install-dry-run.yaml"
