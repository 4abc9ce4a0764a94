#!/usr/bin/env bash
# Runs the real Claude Code, Codex and Gemini CLI with remrag's hooks, against a stand-in model
# on loopback. It needs Node and downloads several hundred megabytes, so .ci/run leaves it out.
set -euo pipefail
cd "$(dirname "$0")/.."

agents=${XDG_CACHE_HOME:-$HOME/.cache}/remrag-ci/agents
mkdir -p "$agents"
npm install --prefix "$agents" --ignore-scripts --no-audit --no-fund --loglevel=error \
  @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0
REMRAG_TEST_AGENTS=$agents/node_modules go test -count=1 -v -run RealAgents ./internal/surface/cli
