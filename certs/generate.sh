#!/usr/bin/env bash
# Makes a CA and a certificate for `upgate serve --tls-cert DIR/tls.crt --tls-key DIR/tls.key`.
# Usage: generate.sh [DIR [NAMESPACE]]. Put DIR/ca.crt, in base64, into the webhook's caBundle.
set -euo pipefail
dir=${1:-$(dirname "$0")/local}
namespace=${2:-upgate-system}
[[ $namespace =~ ^[a-z0-9-]+$ ]] || { echo "not a namespace: $namespace" >&2; exit 2; }

umask 077
mkdir -p -- "$dir"
cd -- "$dir"
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
openssl req -x509 "${new_key[@]}" -days 365 -subj "/CN=upgate local CA" -keyout ca.key -out ca.crt
openssl req "${new_key[@]}" -subj "/CN=upgate" -keyout tls.key |
  openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial "0x$(openssl rand -hex 8)" -days 365 -out tls.crt \
    -extfile <(printf 'subjectAltName=DNS:upgate.%s.svc,DNS:localhost,IP:127.0.0.1\nextendedKeyUsage=serverAuth\n' "$namespace")
rm ca.key
echo "Wrote ca.crt, tls.crt and tls.key to $PWD"
