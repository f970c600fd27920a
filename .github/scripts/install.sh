#!/usr/bin/env bash
# Puts upgate into FOLDER/bin: the released binary if REF is a release's tag or commit, or else a new build.
# Usage: install.sh REPOSITORY REF FOLDER
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
repository=$1 ref=$2 folder=${3:?usage: install.sh REPOSITORY REF FOLDER}

if [[ $ref =~ ^[0-9a-f]{40}$ ]]; then
  tag=v$(sed -n 's/^version = "\(.*\)"$/\1/p' "$source/Cargo.toml")
  # The commits after a release have its version too, so the tag must point at this very one.
  if [[ $(gh api "repos/$repository/commits/$tag" --jq .sha 2>/dev/null) == "$ref" ]]; then
    ref=$tag
  fi
fi

if [[ ! $ref =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]; then
  exec cargo install --locked --root "$folder" --path "$source"
fi

system=unknown-linux-musl
[[ $(uname -s) != Darwin ]] || system=apple-darwin
archive=upgate-${ref#v}-$(uname -m | sed s/arm64/aarch64/)-$system.tar.gz
mkdir -p "$folder/bin"
cd "$folder"
gh release download "$ref" --repo "$repository" --pattern "$archive" --clobber
gh attestation verify "$archive" --repo "$repository"
tar -xzf "$archive" -C bin upgate
