#!/usr/bin/env bash
# Installs the committed tree from git and from its package, and runs each binary outside the checkout.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Shares the compiled dependencies of the tests.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repository/target}

cd "$repository"
cargo package --locked --quiet --no-verify --allow-dirty --target-dir "$work" 2>"$work/log" || { cat "$work/log" >&2; exit 1; }
cd "$work"
tar -xzf package/upgate-*.crate
cargo install --locked --quiet --debug --root from-package --path upgate-*/
cargo install --locked --quiet --debug --root from-git --git "file://$repository" upgate
rm -r upgate-*/

for root in from-package from-git; do
  # This finding needs the table of built-in APIs, which must have been compiled in.
  "$root/bin/upgate" check - --fail-on never <<'YAML' | grep -F 'error[apiservice-takeover]'
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.batch}
spec: {group: batch, version: v1, service: {namespace: a, name: b}}
YAML
done
