#!/usr/bin/env bash
# Runs the official MCP and mem0 clients against the binary. It needs Python 3.11
# and Node.js 20, or later ones. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/remrag-ci/clients
python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check --no-compile -r tests/clients/requirements.txt &
python_packages=$!
(cd tests/clients && npm ci --silent --no-audit --no-fund) &
node_packages=$!

export REMRAG=$tools/remrag
go build -o "$REMRAG" .
wait "$python_packages"
wait "$node_packages"
"$tools/bin/pytest" --quiet -p no:cacheprovider tests/clients "$@"
