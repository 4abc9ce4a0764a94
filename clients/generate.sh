#!/usr/bin/env bash
# Writes both clients' types from the server's OpenAPI document. With --check it only fails if they differ.
# $REMRAG may name a binary that is already built.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/remrag-ci/clients
bash .ci/steps/clients.sh tools
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

binary=${REMRAG:-$scratch/remrag}
[[ -x $binary ]] || go build -o "$binary" .
exec 3< <(exec env -i HOME="$scratch" REMRAG_DATA="$scratch/store" REMRAG_EMBEDDER=none "$binary" serve --port 0 2>&1)
server=$!
trap 'kill $server; cat <&3 >/dev/null; rm -r "$scratch"' EXIT
curl -fsS -o "$scratch/openapi.json" "$(grep -m1 -oE 'http://127\.0\.0\.1:[0-9]+' <&3 | head -1)/openapi.json"

tests/clients/node_modules/.bin/openapi-typescript "$scratch/openapi.json" --root-types --root-types-no-schema-prefix >"$scratch/schema.ts" &
"$tools/bin/datamodel-codegen" --input "$scratch/openapi.json" --input-file-type openapi --output "$scratch/schema.py" \
  --output-model-type typing.TypedDict --no-use-closed-typed-dict --target-python-version 3.11 --formatters builtin \
  --openapi-scopes schemas paths parameters --include-path-parameters --use-operation-id-as-name \
  --use-field-description --use-single-line-docstring --strict-nullable \
  --custom-file-header '# Generated from the OpenAPI document by clients/generate.sh. Do not edit.'
wait $!

for file in clients/python/src/remrag/schema.py clients/typescript/src/schema.ts; do
  if [[ ${1:-} != --check ]]; then
    cp "$scratch/${file##*/}" "$file"
  elif ! diff -u "$file" "$scratch/${file##*/}"; then
    echo "$file differs from the OpenAPI document; run clients/generate.sh" >&2
    exit 1
  fi
done
