package main

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// sample is a small release: its source, its help, its OpenAPI document and its MCP tools.
var sample = map[string]string{
	"go.mod":                  "module example\ngo 1.26",
	"internal/db/db.go":       "package db\ntype Tx int\ntype Moved struct{ Dir string }",
	"internal/mem0/routes.go": "package mem0\nvar _ = map[string]int{\"GET /v1/ping\": 1}\ntype in struct{ K int `json:\"top_k\"` }",
	"lib/lib.go": `package lib
		import "example/internal/db"
		const Limit = 5
		type Config struct{ Dir string }
		type Store interface{ Get(id string) }
		type Pool int
		func Open(c Config) {}
		func (Pool) Save(*db.Tx) {}
		// Getenv("REMRAG_KEY")`,
	"help":    "Usage:\n  remrag\n\nCommands:\n  query   Ask\n\nFlags:\n  -u, --user string   whose [$REMRAG_USER]\n",
	"openapi": `{"paths": {"/facts": {"get": {"parameters": [{"name": "kind", "schema": {"type": "string"}}], "responses": {"200": {"content": {"": {"schema": {"properties": {"count": {"type": "integer"}}}}}}}}}}}`,
	"mcp":     `[{"name": "recall", "inputSchema": {"type": "object", "properties": {"text": {}}}}]`,
}

func surfaceOf(t *testing.T, old, edit string, released surface) surface {
	files, s, dir := fstest.MapFS{}, surface{}, t.TempDir()
	for name, text := range sample {
		files[name] = &fstest.MapFile{Data: []byte(strings.Replace(text, old, edit, 1))}
	}
	var document openAPI
	var tools []offer
	if err := errors.Join(os.CopyFS(dir, files), s.addGo(dir, released), s.addLiterals(dir),
		json.Unmarshal(files["openapi"].Data, &document), json.Unmarshal(files["mcp"].Data, &tools)); err != nil {
		t.Fatal(err)
	}
	for _, below := range s.addHelp("remrag", string(files["help"].Data)) {
		s.addHelp("remrag "+below, "")
	}
	s.addOpenAPI(document)
	s.addOffers("tools", tools)
	return s
}

func TestEachSortOfBreakIsFound(t *testing.T) {
	released := surfaceOf(t, "", "", nil)
	for _, c := range []struct{ old, edit, want string }{
		{"func Open", "func open", "func example/lib.Open"},
		{"c Config", "c *Config", "func example/lib.Open"},
		{"Limit = 5", "Limit = 6", "const example/lib.Limit"},
		{"Config struct{ Dir string", "Config struct{ Dir int", "field example/lib.Config.Dir"},
		{"Config struct{", "Config struct{ Tags []string;", "comparable"},
		{"Get(id string)", "Get(id string); Put()", "is implemented by"},
		{"  query ", "  ask ", "command remrag query"},
		{"--user", "--owner", "flag remrag --user"},
		{"-u, ", "    ", "--user VALUE -u"},
		{" [$REMRAG_USER]", "", "REMRAG_USER"},
		{"REMRAG_KEY", "REMRAG_SECRET", "variable REMRAG_KEY"},
		{"/facts", "/truths", "GET /facts"},
		{`"kind"`, `"sort"`, "takes url.kind"},
		{`"kind",`, `"kind", "required": true,`, "needs url.kind"},
		{"integer", "string", "gives body.count"},
		{"/v1/ping", "/v2/ping", "mem0 GET /v1/ping"},
		{"top_k", "k", "mem0 top_k"},
		{"recall", "find", "mcp tools recall"},
		{`"object",`, `"object", "required": ["text"],`, "needs arguments.text"},

		{"c Config", "settings Config", ""},
		{"Save(*db.Tx)", "Keep(db.Tx)", ""},
		{"Config struct{ Dir string }", "Config struct{ Dir, More string }", ""},
		{"Config struct{ Dir string }", "Config = db.Moved", ""},
		{`{"text": {}}`, `{"text": {}, "more": {}}`, ""},
	} {
		got := strings.Join(breaks(released, surfaceOf(t, c.old, c.edit, released)), "\n")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("with %q for %q, got %q, want %q", c.edit, c.old, got, c.want)
		}
	}
}
