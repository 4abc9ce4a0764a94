#!/usr/bin/env bash
# Checks the NEON kernels against the portable ones, under qemu-user unless this is an arm64 machine.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(./internal/model/bert/kernel ./internal/model/vec)
if [[ $(go env GOHOSTARCH) == arm64 ]]; then
  exec go test "${packages[@]}"
fi

if ! command -v qemu-aarch64 >/dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $(id -u) == 0 ]] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends qemu-user >/dev/null
fi

# The Cortex-A72 lacks the dot product extension, so it fails if that is used without asking.
for cpu in max cortex-a72; do
  GOARCH=arm64 CGO_ENABLED=0 go test -exec "qemu-aarch64 -cpu $cpu" "${packages[@]}"
done
