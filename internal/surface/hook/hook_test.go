package hook_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/hook"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// fire handles an event of the session s in the project shop, unless fields say otherwise, and returns its block.
func fire(t *testing.T, e *engine.Engine, name, fields string) string {
	t.Helper()
	event, err := hook.Read(strings.NewReader(`{"session_id": "s", "cwd": "/srv/code/shop", "hook_event_name": "` + name + `", ` + fields + `}`))
	if err != nil {
		t.Fatal(err)
	}
	if !event.Wanted() {
		return ""
	}
	h := hook.Handler{Engine: e, User: "u"}
	block, err := h.Recall(t.Context(), event)
	if err == nil {
		err = h.Store(t.Context(), event)
	}
	if err != nil {
		t.Fatal(err)
	}
	return block
}

// stored counts the messages by all that a hook gives them.
func stored(t *testing.T, e *engine.Engine) map[string]int {
	page, err := e.List(t.Context(), memory.Listing{User: "u"})
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, m := range page.Items {
		counts[strings.Join([]string{m.Session, m.Project, string(m.Role), m.Action, m.Outcome, m.Text}, "|")]++
	}
	return counts
}

func TestATurnIsStoredOnceInEitherOrder(t *testing.T) {
	want := map[string]int{
		"s|shop|user|||run the tests":                   2,
		"s|shop|assistant|Bash|success|Bash: pnpm test": 1,
		"s|shop|tool|||12 passed":                       1,
		"s|shop|assistant|Edit|failure|Edit: cart.ts":   1,
		"s|shop|tool|||No such file.":                   1,
		"s|shop|assistant|||All green.":                 1,
	}
	for _, ids := range [][2]string{{"", ""}, {"p1", "p2"}} {
		byHook := func(e *engine.Engine) {
			fire(t, e, "UserPromptSubmit", `"prompt": "run the tests\n", "prompt_id": "`+ids[0]+`"`)
			fire(t, e, "PostToolUse", `"tool_name": "Bash", "tool_use_id": "t1", "tool_input": {"command": "pnpm test"}, "tool_response": {"stdout": "12 passed", "stderr": ""}`)
			fire(t, e, "PostToolUseFailure", `"tool_name": "Edit", "tool_use_id": "t2", "tool_input": {"file_path": "cart.ts"}, "error": "No such file."`)
			fire(t, e, "PostToolUse", `"tool_name": "Bash", "tool_use_id": "t3", "tool_input": {"command": "ls"}, "agent_id": "helper"`)
			fire(t, e, "PostToolUse", `"tool_name": "mcp__remrag__search", "tool_use_id": "t4", "tool_input": {"text": "bees"}, "tool_response": "I keep bees."`)
			fire(t, e, "Stop", `"last_assistant_message": "All green.", "prompt_id": "`+ids[0]+`"`)
			fire(t, e, "UserPromptSubmit", `"prompt": "run the tests", "prompt_id": "`+ids[1]+`"`)
		}
		byImport := func(e *engine.Engine) {
			var transcript strings.Builder
			for _, line := range [][3]string{
				{"user", ids[0], `"run the tests<system-reminder>Be good.</system-reminder>"`},
				{"assistant", "", `[{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "pnpm test"}}, {"type": "tool_use", "id": "t2", "name": "Edit", "input": {"file_path": "cart.ts"}}]`},
				{"user", "", `[{"type": "tool_result", "tool_use_id": "t1", "content": "12 passed"}, {"type": "tool_result", "tool_use_id": "t2", "content": "No such file.", "is_error": true}]`},
				{"assistant", "", `[{"type": "tool_use", "id": "t4", "name": "mcp__remrag__search", "input": {"text": "bees"}}]`},
				{"user", "", `[{"type": "tool_result", "tool_use_id": "t4", "content": "I keep bees."}]`},
				{"assistant", "", `[{"type": "text", "text": "All green."}]`},
				{"user", ids[1], `"run the tests"`},
			} {
				transcript.WriteString(`{"sessionId": "s", "cwd": "/srv/code/shop", "type": "` + line[0] + `", "promptId": "` + line[1] + `", "message": {"content": ` + line[2] + "}}\n")
			}
			if _, err := e.Import(t.Context(), strings.NewReader(transcript.String()), memory.Import{User: "u"}); err != nil {
				t.Fatal(err)
			}
		}
		for first, order := range map[string][]func(*engine.Engine){"hook": {byHook, byImport}, "import": {byImport, byHook}} {
			e := enginetest.New(t)
			for step, bring := range order {
				bring(e)
				if diff := cmp.Diff(want, stored(t, e)); diff != "" {
					t.Errorf("%s first, ids %q, step %d: %s", first, ids, step, diff)
				}
			}
		}
	}
}

func TestBlocksKeepToTheirProject(t *testing.T) {
	e := enginetest.New(t)
	if block := fire(t, e, "UserPromptSubmit", `"prompt": "Always use pnpm. Staging runs in Oslo."`); block != "" {
		t.Errorf("the first prompt recalled %q", block)
	}
	fire(t, e, "UserPromptSubmit", `"prompt": "Rename the basket module."`)
	for _, c := range []struct{ name, fields, want, absent string }{
		{"SessionStart", `"session_id": "next", "source": "startup"`, "Rename the basket module.", "\x00"},
		{"SessionStart", `"session_id": "next", "source": "clear"`, "Always use pnpm.", "This session"},
		{"UserPromptSubmit", `"session_id": "next", "prompt": "Where does staging run?"`, "Oslo", "Where does"},
		{"UserPromptSubmit", `"cwd": "/srv/code/blog", "prompt": "Does staging use pnpm?"`, "", "pnpm"},
		{"SessionStart", `"session_id": "other", "cwd": "/srv/code/wiki"`, "", "pnpm"},
		{"Stop", `"last_assistant_message": "pnpm"`, "", "pnpm"},
	} {
		if block := fire(t, e, c.name, c.fields); !strings.Contains(block, c.want) || strings.Contains(block, c.absent) {
			t.Errorf("%s %s: got\n%s", c.name, c.fields, block)
		}
	}
}

func TestOnlyASessionsStartHasTheProfile(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Reader = "plain"
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, memory.Message{User: "u", Text: "I live in Tartu."})
	if block := fire(t, e, "SessionStart", `"source": "startup"`); !strings.HasPrefix(block, "<memory>\n# About the user\n- home: Tartu") {
		t.Errorf("the session starts with:\n%s", block)
	}
	if block := fire(t, e, "UserPromptSubmit", `"prompt": "ok thanks"`); block != "" {
		t.Errorf("small talk recalled:\n%s", block)
	}
}

func TestAPromptOverTheLimitIsKeptInParts(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.ShortLived = false // so that nothing waits for the encoding
	e := enginetest.Open(t, cfg)
	fire(t, e, "UserPromptSubmit", `"prompt": "`+strings.Repeat(strings.Repeat("x", 999)+" ", 1100)+`"`)
	if stats, err := e.Stats(t.Context(), memory.Scope{}); err != nil || stats.Messages != 3 {
		t.Errorf("got %+v, %v", stats, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"hook_event_name": "SessionStart", "tool_response": [1]}`, "<memory>\n\"}")
	f.Fuzz(func(t *testing.T, input, block string) {
		event, err := hook.Read(strings.NewReader(input))
		if err != nil || block == "" {
			return
		}
		var reply bytes.Buffer
		if err := event.WriteReply(&reply, block, block); err != nil || !json.Valid(reply.Bytes()) {
			t.Errorf("wrote %q, %v", reply.String(), err)
		}
	})
}
