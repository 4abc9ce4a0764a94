#!/usr/bin/env bash
# Runs the README's snippets, remrag's own clients in their frameworks, and the official MCP, mem0, OpenAI and Anthropic clients against the binary.
# It needs Python 3.11 and Node.js 20, or later ones. Arguments go to pytest.
#
# `clients.sh install` only installs the clients, and `clients.sh tools` only other people's. It may run in the background:
# a later run waits for it, and installs nothing that is there already.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/remrag-ci/clients
mkdir -p "$tools"

# Each installer ends by keeping a copy of the list that it installed. npm spares only hidden files.
install_python() {
  cmp -s requirements.txt "$tools/requirements.txt" && return
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet --disable-pip-version-check --no-compile --no-deps -r requirements.txt
  cp requirements.txt "$tools"
}

install_node() {
  cmp -s package-lock.json node_modules/.installed && return
  npm ci --silent --no-audit --no-fund
  cp package-lock.json node_modules/.installed
}

# remrag's own clients are installed by path, as their users do.
install_ours() {
  local sources
  sources=$(git ls-files -z --cached --others --exclude-standard ../../clients | xargs -0 cat | cksum)
  if [[ $sources != "$(cat "$tools/ours" 2>/dev/null)" ]]; then
    "$tools/bin/pip" install --quiet --disable-pip-version-check --no-compile ../../clients/python
    echo "$sources" >"$tools/ours"
  fi
  if [[ $sources != "$(cat node_modules/.ours 2>/dev/null)" ]]; then
    rm -rf node_modules/remrag
    npm install --silent --no-audit --no-fund --ignore-scripts=false --no-save --prefer-offline --install-links ../../clients/typescript
    echo "$sources" >node_modules/.ours
  fi
}

(
  flock 9
  cd tests/clients
  install_node &
  install_python
  wait $!
  [[ ${1:-} == tools ]] || install_ours
) 9>"$tools/lock"
if [[ ${1:-} == install || ${1:-} == tools ]]; then
  exit
fi

export REMRAG=$tools/remrag
go build -o "$REMRAG" .
clients/generate.sh --check
"$tools/bin/pytest" --quiet -p no:cacheprovider tests/clients "$@"
