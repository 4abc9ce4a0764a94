#!/usr/bin/env bash
# Runs the tests that need a store on PostgreSQL, Redis, the Qdrant stand-in and Neo4j. None may skip.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The servers get a folder and ports of their own, apart from any that a developer runs.
REMRAG_SERVICES_DATA=$(mktemp -d)
chmod 755 "$REMRAG_SERVICES_DATA"
export REMRAG_SERVICES_DATA REMRAG_SERVICES_PORT=${REMRAG_SERVICES_PORT:-24710}
trap 'tools/services/services down; rm -rf "$REMRAG_SERVICES_DATA"' EXIT

if ! command -v java >/dev/null || ! command -v mvn >/dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $(id -u) == 0 ]] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends default-jre-headless maven >/dev/null
fi
tools/services/services up
eval "$(tools/services/services env)"

# With this set, a test fails instead of skipping if its server is missing.
export REMRAG_TEST_SERVERS=all
mapfile -t packages < <(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | awk '/servertest|sqltest|enginetest/ { print $1 }')
go test -count=1 "${packages[@]}"
