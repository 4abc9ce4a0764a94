package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// An agent is a coding agent's real program, and how to stand in for its model.
type agent struct {
	client string
	// command is run in the folder of npm's packages. URL stands for the model's address, here and in settings and env.
	command        []string
	file, settings string
	env            []string
	// call is the stream in which the model runs COMMAND, and reply the one in which it is done.
	call, reply []string
}

func claudeStream(block, delta, stop string) []string {
	return []string{
		`{"type":"message_start","message":{"id":"` + stop + `","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`, `{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`, `{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`, `{"type":"message_stop"}`,
	}
}

func codexStream(item string) []string {
	return []string{`{"type":"response.output_item.done","item":` + item + `}`, `{"type":"response.completed","response":{"id":"r"}}`}
}

func geminiStream(part string) []string {
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}

// Telemetry and updates are off in each.
var agents = []agent{{
	client: "claude-code", command: []string{"@anthropic-ai/claude-code/cli-wrapper.cjs", "--allowedTools=Bash", "-p"},
	file: ".claude/settings.json", settings: `{"cleanupPeriodDays": 5}`,
	env:   []string{"ANTHROPIC_BASE_URL=URL", "ANTHROPIC_API_KEY=stand-in", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1"},
	call:  claudeStream(`{"type":"tool_use","id":"t","name":"Bash","input":{}}`, `{"type":"input_json_delta","partial_json":"{\"command\":\"COMMAND\"}"}`, "tool_use"),
	reply: claudeStream(`{"type":"text","text":""}`, `{"type":"text_delta","text":"All done."}`, "end_turn"),
}, {
	// The flag stands in for the person who would trust the test's own hooks.
	client: "codex", command: []string{"@openai/codex/bin/codex.js", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"},
	file: ".codex/config.toml", settings: "model = 'stand-in'\nmodel_provider = 's'\ncheck_for_update_on_startup = false\n" +
		"analytics.enabled = false\nfeedback.enabled = false\nfeatures.plugins = false\n[model_providers.s]\nname = 's'\nbase_url = 'URL'\n",
	call:  codexStream(`{"type":"function_call","call_id":"t","name":"exec_command","arguments":"{\"cmd\":\"COMMAND\"}"}`),
	reply: codexStream(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"All done."}]}`),
}, {
	client: "gemini", command: []string{"@google/gemini-cli/bundle/gemini.js", "--model=gemini-2.5-flash", "--yolo", "-p"},
	file: ".gemini/settings.json", settings: `{"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
		"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`,
	env:   []string{"GOOGLE_GEMINI_BASE_URL=URL", "GEMINI_API_KEY=stand-in", "GEMINI_CLI_NO_RELAUNCH=true"},
	call:  geminiStream(`{"functionCall":{"name":"run_shell_command","args":{"command":"COMMAND"}}}`),
	reply: geminiStream(`{"text":"All done."}`),
}}

// A standIn runs one command that fails, and then says that it is done.
type standIn struct {
	agent
	mu sync.Mutex
	// first is the first request that offers tools.
	first string
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	stream := s.reply
	if s.first == "" && bytes.Contains(body, []byte(`"tools":[{`)) {
		s.first, stream = string(body), s.call
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range stream {
		if rest, named := strings.CutPrefix(data, `{"type":"`); named {
			name, _, _ := strings.Cut(rest, `"`)
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(data, "COMMAND", "echo cracked; exit 3"))
	}
}

func TestRealAgentsRunTheHooksAndGetTheBlock(t *testing.T) {
	packages := os.Getenv("REMRAG_TEST_AGENTS")
	if packages == "" {
		t.Skip("run .ci/agents.sh, which installs the agents")
	}
	for _, a := range agents {
		t.Run(a.client, func(t *testing.T) {
			model, home := &standIn{agent: a}, t.TempDir()
			server := httptest.NewServer(model)
			defer server.Close()
			local, shop := strings.NewReplacer("=URL", "="+server.URL, "'URL'", "'"+server.URL+"'"), filepath.Join(home, "shop")
			for path, text := range map[string]string{a.file: local.Replace(a.settings), "shop/README": ""} {
				path = filepath.Join(home, path)
				if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
					t.Fatalf("cannot write %s", path)
				}
			}
			run := func(program string, args ...string) string {
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
				defer cancel()
				cmd := exec.CommandContext(ctx, program, args...)
				cmd.Dir, cmd.Env = shop, append(strings.Fields(local.Replace(strings.Join(a.env, " "))), "HOME="+home, "PATH="+os.Getenv("PATH"))
				if program == "remrag" {
					cmd.Env = append(cmd.Env, "REMRAG_EMBEDDER=none", "XDG_DATA_HOME="+filepath.Join(home, "elsewhere"))
				}
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s %q: %v\n%s", program, args, err, out)
				}
				return string(out)
			}
			run("remrag", "ingest", "--user=default", "--project=shop", "Never use semaphores.")
			run("remrag", "ingest", "--user=default", "--project=shop", "--role=assistant", "The glaze recipe is in the Tartu drawer.")
			run("remrag", "setup", a.client, "--write")
			said := run("node", append(append([]string{filepath.Join(packages, a.command[0])}, a.command[1:]...), "Where is the glaze recipe?<private> Hush.</private>")...)

			// The rule comes at the session's start, and again with the prompt.
			if strings.Count(model.first, "Never use semaphores.") < 2 || !strings.Contains(model.first, "Tartu drawer") {
				t.Errorf("the model did not get both blocks:\n%s", said)
			}
			stored := run("remrag", "export", "--user=default")
			for _, want := range []string{`"text":"Where is the glaze recipe?"`, `echo cracked; exit 3"`, `"outcome":"failure"`, `cracked","id"`, `"text":"All done."`} {
				if strings.Count(stored, want) != 1 {
					t.Errorf("want %s once in\n%s", want, stored)
				}
			}
			if listed := run("node", filepath.Join(packages, a.command[0]), "mcp", "list"); !strings.Contains(listed, "remrag") {
				t.Errorf("its MCP servers are:\n%s", listed)
			}
		})
	}
}
