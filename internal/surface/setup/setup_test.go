package setup_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/surface/setup"
)

var launch = setup.Launch{Program: "/opt/my tools/remrag", Env: map[string]string{"REMRAG_DATA": `/srv/it's "here"`}}

// client returns one whose home is new, and whose file for servers holds text.
func client(t *testing.T, name, text string) setup.Client {
	home := t.TempDir()
	for _, variable := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(variable, home)
	}
	c := setup.Clients()[slices.Index(setup.Names(), name)]
	if err := os.MkdirAll(filepath.Dir(c.ServerFile), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(c.ServerFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func install(c setup.Client) ([]setup.Saved, error) {
	server, _ := c.Server(launch)
	return c.Apply(setup.Change{Server: server, Hook: launch.HookCommand()})
}

func textOf(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func TestRemovingUndoesInstalling(t *testing.T) {
	const theirs = "{\n\t\"z\": 12345678901234567890,\n\t\"hooks\": {\n\t\t\"AfterTool\": [\n\t\t\t{\n\t\t\t\t\"hooks\": [\n\t\t\t\t\t{\n" +
		"\t\t\t\t\t\t\"command\": \"~/remrag/tell hook && true\"\n\t\t\t\t\t}\n\t\t\t\t]\n\t\t\t}\n\t\t]\n\t}\n}\n"
	for _, c := range [][2]string{
		{setup.Gemini, theirs},
		{setup.Gemini, "\uFEFF" + strings.ReplaceAll(theirs, "\n", "\r\n")},
		{setup.Gemini, "{\n  // mine\n  \"ui\": {\"theme\": \"x\"}\n}\n"},
		{setup.ClaudeCode, "{}\n"},
		{setup.Codex, ""},
		{setup.Codex, "# mine\r\nmodel = \"x\"\r\n\r\n[mcp_servers.remrag2]\r\ncommand = \"y\" # too\r\n"},
	} {
		client, before := client(t, c[0], c[1]), c[1]
		saved, err := install(client)
		if err != nil || !slices.ContainsFunc(saved, func(s setup.Saved) bool { return s.Backup != "" && textOf(s.Backup) == before }) {
			t.Errorf("%q: got %+v, %v", before, saved, err)
		}
		found, err := client.Find()
		if err != nil || found.Server["command"] != launch.Program || found.Missing != nil || !slices.Equal(found.Commands, []string{launch.HookCommand()}) {
			t.Errorf("%q: found %+v, %v", before, found, err)
		}
		if again, err := install(client); err != nil || slices.ContainsFunc(again, func(s setup.Saved) bool { return s.Changed }) {
			t.Errorf("%q: a second time gave %+v, %v", before, again, err)
		}
		if _, err := client.Apply(setup.Change{Remove: true}); err != nil || textOf(client.ServerFile) != before || strings.Contains(textOf(client.HookFile), "REMRAG") {
			t.Errorf("%q became %q, %v", before, textOf(client.ServerFile), err)
		}
	}
}

func TestAnEarlierEntryKeepsWhatWasAddedToIt(t *testing.T) {
	c := client(t, setup.Codex, `[mcp_servers.remrag]
command = "old"
tool_timeout_sec = 90
env = { REMRAG_RULES = "none", REMRAG_LLM_KEY = "k" }

[mcp_servers.remrag.tools."a b"]
approval_mode = "approve"

# On the next.
[tui]
theme = "x"
`)
	_, err := install(c)
	text := textOf(c.ServerFile)
	for part, want := range map[string]bool{"= 90": true, `LLM_KEY = "k"`: true, `tools."a b"]`: true, "# On the next.": true, "RULES": false, "old": false} {
		if err != nil || strings.Contains(text, part) != want {
			t.Errorf("%s in %s, %v", part, text, err)
		}
	}
}

func TestAFileThatCannotBeEditedIsLeftAlone(t *testing.T) {
	for _, c := range [][2]string{
		{setup.Gemini, `{"ui": `}, {setup.Gemini, `[]`}, {setup.Gemini, `{"hooks": {"AfterTool": "x"}}`}, {setup.Gemini, "\xff\xfe{\x00}\x00"},
		{setup.Codex, `model = `}, {setup.Codex, `mcp_servers = { remrag = { command = "x" } }`},
	} {
		client := client(t, c[0], c[1])
		_, err := install(client)
		if beside, _ := os.ReadDir(filepath.Dir(client.ServerFile)); err == nil || !strings.Contains(err.Error(), client.ServerFile) || len(beside) != 1 || textOf(client.ServerFile) != c[1] {
			t.Errorf("%q: got %v, and the files %v", c[1], err, beside)
		}
	}
}
