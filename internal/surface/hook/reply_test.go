package hook_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/hook"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

const coneError = "KeyError: 'cone size is unknown'"

func call(t *testing.T, e *engine.Engine, session, tool, input, output string) string {
	t.Helper()
	name, fields := "PostToolUse", fmt.Sprintf(`"tool_response": {"stdout": %q}`, output)
	if strings.HasPrefix(output, "Exit code") {
		name, fields = "PostToolUseFailure", fmt.Sprintf(`"error": %q`, output)
	}
	return fire(t, e, name, fmt.Sprintf(`"session_id": %q, "tool_name": %q, "tool_input": %s, %s`, session, tool, input, fields))
}

// workASession mends a test whose error comes at the end of a long output.
func workASession(t *testing.T, e *engine.Engine) {
	fire(t, e, "UserPromptSubmit", `"prompt": "Can you add the firing schedule?"`)
	call(t, e, "s", "Bash", `{"command": "git switch -c firing"}`, "Switched to a new branch 'firing'")
	call(t, e, "s", "Read", `{"file_path": "/srv/code/shop/kiln/cones.py"}`, "")
	call(t, e, "s", "Bash", `{"command": "uv run pytest -v"}`, "Exit code 1\n"+strings.Repeat("tests/test_kiln.py::test_heat PASSED\n", 80)+coneError)
	call(t, e, "s", "Edit", `{"file_path": "/srv/code/shop/kiln/cones.py"}`, "")
	call(t, e, "s", "Bash", `{"command": "uv run ruff check . && uv run pytest -v 2>&1 | tail"}`, "81 passed")
	call(t, e, "s", "TodoWrite", `{"todos": [`+strings.Repeat(`{"content": "A step that is over", "status": "completed"}, `, 30)+`{"content": "Chart the schedule", "status": "pending"}]}`, "")
	fire(t, e, "Stop", `"last_assistant_message": "The schedule is in. The table lacked half sizes, so I added them."`)
}

func wantIn(t *testing.T, block string, want ...string) {
	t.Helper()
	for _, part := range append(want, "-Bash:", "-Read:", "-Edit:", "-tool output") {
		if absent, unwanted := strings.CutPrefix(part, "-"); strings.Contains(block, absent) == unwanted {
			t.Errorf("want %q of\n%s", part, block)
		}
	}
}

func TestWorkComesBackEvenAfterItHasFaded(t *testing.T) {
	cfg, clock := enginetest.Config(t), enginetest.NewClock(time.Date(2026, 4, 6, 9, 0, 0, 0, time.UTC))
	cfg.Reader, cfg.Clock = "plain", clock.Now
	e := enginetest.Open(t, cfg)
	workASession(t, e)
	for _, session := range []string{"next day", "next year"} {
		clock.Advance(time.Hour)
		start := fire(t, e, "SessionStart", `"session_id": "new", "source": "startup"`)
		wantIn(t, start, "# Previous session", "on branch firing", "add the firing schedule", "files changed: kiln/cones.py", "half sizes", "to do: Chart the schedule",
			"lint: `uv run ruff check .`\n- test: `uv run pytest -v`", "-KeyError", "-failing")
		if session == "next year" { // a call would make a later handoff
			wantIn(t, call(t, e, session, "Bash", `{"command": "pytest"}`, "Exit code 1\n"+coneError), "resolved: changed kiln/cones.py", "half sizes", "-# Commands")
		}
		for text, want := range map[string]string{
			"I get " + coneError + " again": "resolved: changed kiln/cones.py", "Tidy up cones.py": "add the firing schedule", "How do I run the tests?": "`uv run pytest -v`",
		} {
			wantIn(t, enginetest.Ask(t, e, memory.Query{User: "u", Project: "shop", Text: text}).Prompt, want)
			wantIn(t, enginetest.Ask(t, e, memory.Query{User: "u", Project: "blog", Text: text}).Prompt, "-"+want)
		}
		clock.Advance(365 * 24 * time.Hour)
		if _, err := e.Consolidate(t.Context(), memory.SleepRequest{User: "u"}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyAKnownErrorOfACommandGetsABlock(t *testing.T) {
	e := enginetest.NewPlain(t)
	workASession(t, e)
	for command, output := range map[string]string{"cat old.log": coneError, "pytest": "Exit code 1\nValueError: the glaze ran off", "pytest -q": "81 passed"} {
		if block := call(t, e, "next", "Bash", `{"command": "`+command+`"}`, output); block != "" {
			t.Errorf("%s gave\n%s", command, block)
		}
	}
	for _, prompt := range []string{"yes", "add it", "y", "schedul"} {
		if block := fire(t, e, "UserPromptSubmit", `"session_id": "next", "prompt": "`+prompt+`"`); block != "" {
			t.Errorf("%q recalled\n%s", prompt, block)
		}
	}
}

func TestForgettingAMessageReachesWhatWasReadFromIt(t *testing.T) {
	e, q := enginetest.NewPlain(t), memory.WorkQuery{User: "u", Project: "shop"}
	workASession(t, e)
	fixes, err := e.Fixes(t.Context(), q)
	handoffs, failure := e.Handoffs(t.Context(), q)
	if err != nil || failure != nil || len(fixes.Items) != 1 || len(handoffs.Items) != 1 {
		t.Fatalf("got %+v, %v and %+v, %v", fixes, err, handoffs, failure)
	}
	if _, err := e.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{fixes.Items[0].Failure, handoffs.Items[0].Sources[0]}}); err != nil {
		t.Fatal(err)
	}
	wantIn(t, fire(t, e, "SessionStart", `"session_id": "new"`), "cones.py", "-half sizes")
	wantIn(t, call(t, e, "new", "Bash", `{"command": "pytest"}`, "Exit code 1\n"+coneError), "-resolved")
}

func TestASessionGetsItsOwnHandoffAfterACompaction(t *testing.T) {
	cfg, clock := enginetest.Config(t), enginetest.NewClock(time.Date(2026, 4, 6, 9, 0, 0, 0, time.UTC))
	cfg.Reader, cfg.Clock = "plain", clock.Now
	e := enginetest.Open(t, cfg)
	workASession(t, e)
	change := memory.SessionChange{SessionRef: memory.SessionRef{User: "u", Session: "s"}, Goal: new("Ship by Friday"), Approvals: []string{"drop the old table"}}
	if _, err := e.UpdateSession(t.Context(), change); err != nil {
		t.Fatal(err)
	}
	fire(t, e, "PreCompact", `"trigger": "auto"`)
	clock.Advance(90 * 24 * time.Hour)
	wantIn(t, fire(t, e, "SessionStart", `"source": "compact"`),
		"# This session so far", "goal: Ship by Friday", "awaiting approval: drop the old table", "cones.py", "Chart the schedule", "-Previous")
}

func TestABlockStaysWithinWhatTheClientPassesOn(t *testing.T) {
	e := enginetest.NewPlain(t)
	workASession(t, e)
	for i := range 20 {
		note := fmt.Sprint("Recipe ", i, " is ", strings.Repeat("blue🔥🔥🔥 and ", 40), "more.\n")
		if _, err := e.UpdateSession(t.Context(), memory.SessionChange{SessionRef: memory.SessionRef{User: "u", Session: "s"}, Note: note}); err != nil {
			t.Fatal(err)
		}
	}
	block, err := hook.Handler{Engine: e, User: "u", Project: "shop", MaxChars: 50_000}.Recall(t.Context(), hook.Event{Name: "SessionStart", Session: "s"})
	if units := len(utf16.Encode([]rune(block))); err != nil || units < 9000 || units > 10_000 {
		t.Errorf("the block has %d units, %v", units, err)
	}
}

func TestAProcedureIsMadeOfWhatWasRun(t *testing.T) {
	e := enginetest.NewPlain(t)
	for i, request := range []string{"Round the prices", "Why is the basket empty?", "Translate the footer", "Speed up search"} {
		session := fmt.Sprint("s", i)
		fire(t, e, "UserPromptSubmit", fmt.Sprintf(`"session_id": %q, "prompt": %q`, session, request))
		call(t, e, session, "Grep", `{"pattern": "basket"}`, "")
		call(t, e, session, "Edit", `{"file_path": "a.go"}`, "")
		call(t, e, session, "Bash", `{"command": "git status; make fmt && make test | tail && git push"}`, "")
	}
	page, err := e.Procedures(t.Context(), memory.ProcedureQuery{User: "u", Project: "shop"})
	if err != nil || len(page.Items) != 1 || fmt.Sprint(page.Items[0].Name, page.Items[0].Steps) != "fmt, test, push[{make fmt false 1} {make test false 1} {git push false 1}]" {
		t.Errorf("got %+v, %v", page.Items, err)
	}
}
