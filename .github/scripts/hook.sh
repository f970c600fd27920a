#!/usr/bin/env bash
# Runs `upgate check` for pre-commit, whose own support for Rust would ignore Cargo.lock.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)

# The checked repository may have its own settings for cargo, so the build runs elsewhere.
if [[ ! -x $source/target/hook/bin/upgate ]]; then
  (cd "$source" && cargo install --locked --quiet --root target/hook --path .)
fi
exec "$source/target/hook/bin/upgate" check "$@"
