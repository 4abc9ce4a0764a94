#!/usr/bin/env bash
# Runs the tests that use PostgreSQL, PgBouncer, Redis, the Qdrant stand-in or Neo4j. None may skip.
# `servers.sh install` only installs the servers, and can run beside other steps.
set -euo pipefail
cd "$(dirname "$0")/../.."
[[ $# == 0 || $* == install ]] || { echo "usage: $0 [install]" >&2; exit 2; }

# The servers get a folder and ports of their own, apart from any that a developer runs.
REMRAG_SERVICES_DATA=$(mktemp -d)
chmod 755 "$REMRAG_SERVICES_DATA"
export REMRAG_SERVICES_DATA REMRAG_SERVICES_PORT=${REMRAG_SERVICES_PORT:-24710}
trap 'tools/services/services down; rm -rf "$REMRAG_SERVICES_DATA"' EXIT

# The lock makes a run wait for an installation that is under way.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/remrag-services
mkdir -p "$cache"
(
  flock 8
  missing=()
  command -v java >/dev/null && command -v mvn >/dev/null || missing+=(default-jre-headless maven)
  PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null || missing+=(pgbouncer)
  if ((${#missing[@]})); then
    apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    [[ $(id -u) == 0 ]] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
  fi
  tools/services/services install
) 8>"$cache/install.lock"
echo "installed after $SECONDS s"
[[ $# == 0 ]] || exit 0

bash .ci/steps/browser.sh install
tools/services/services up
eval "$(tools/services/services env)"
echo "started after $SECONDS s"

# With this set, every test's store is on the servers, and a missing server is a failure.
export REMRAG_TEST_SERVERS=all
jobs=()
start() {
  go test -count=1 -timeout 20m -skip '/^(embedded|sqlite)$' "$@" &
  jobs+=($!)
}
# The engine's tests run one at a time, and mostly wait for a server, so several parts run side by side.
for initials in A B-L M-R S T-Z; do
  start -run "^Test[$initials]" ./engine
done
start ./episodic/... ./graphmem/... ./semantic ./working/... ./internal/store/sqldb
# The surfaces reach a store only through the engine, so only their tests of the servers, and those in a browser, run again.
start -run '^(TestServerScripts|TestKillsDuringMigrate)$' ./internal/surface/cli ./internal/testkit/reliability
start -run '^TestBrowser' ./dashboard -browser
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
exit "$status"
