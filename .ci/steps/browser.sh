#!/usr/bin/env bash
# Opens every page of the dashboard in headless Chromium, which it installs if needed.
# `browser.sh install` only installs it.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ $# == 0 || $* == install ]] || { echo "usage: $0 [install]" >&2; exit 2; }

if ! command -v chromium chromium-browser google-chrome >/dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $(id -u) == 0 ]] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
[[ $# == 0 ]] || exit 0

go test -count=1 -run '^TestBrowser' ./dashboard -browser
