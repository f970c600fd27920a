#!/usr/bin/env bash
# Builds upgate for this machine, statically on Linux, tries it, and packs it into dist/.
# Usage: binary.sh TARGET, such as x86_64-unknown-linux-musl or aarch64-apple-darwin
set -euo pipefail
cd "$(dirname "$0")/../.."
target=${1:?usage: binary.sh TARGET}
folder=${CARGO_TARGET_DIR:-target}/$target/dist

if [[ $target == *-linux-* ]]; then
  export RUSTFLAGS='-C target-feature=+crt-static'
fi
cargo build --profile dist --locked --bin upgate --target "$target"

if [[ $target == *-linux-* ]]; then
  headers=$(readelf --program-headers --dynamic "$folder/upgate")
  if grep -E 'INTERP|NEEDED' <<<"$headers"; then
    echo "$folder/upgate is not static" >&2
    exit 1
  fi
fi
"$folder/upgate" check - --fail-on never <<'YAML' | grep -F 'error[removed-api]'
apiVersion: extensions/v1beta1
kind: Ingress
metadata: {name: web}
YAML

version=$("$folder/upgate" --version)
mkdir -p dist
# macOS has BSD's tar, which spells these two differently.
owner=(--owner=0 --group=0)
[[ $target != *-darwin ]] || owner=(--uid 0 --gid 0)
tar -czf "dist/upgate-${version#upgate }-$target.tar.gz" "${owner[@]}" \
  LICENSE -C "$folder" upgate
