#!/usr/bin/env bash
# Fails if the Go API, a command, a flag, a variable, a route or a tool of a release has gone or changed.
# v1.txt was recorded from commit b5ff5f3. Never edit a release's file: add one.
set -euo pipefail
cd "$(dirname "$0")/../.."

binary=$(mktemp -d)/remrag
trap 'rm -r "${binary%/*}"' EXIT
go build -o "$binary" .
go run ./tools/surface "$binary" tools/surface/testdata/*.txt
