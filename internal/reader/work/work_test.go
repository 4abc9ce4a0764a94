package work_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

// session reads lines that start with "U " for a prompt, "> " for an output and "! " for a call that failed. The rest is the assistant's.
func session(lines ...string) *work.Session {
	var messages []memory.Episode
	for i, line := range lines {
		m := memory.Message{ID: fmt.Sprint(i), Project: "kiln", Role: memory.RoleAssistant, Text: line, Time: time.Unix(int64(i), 0)}
		switch line[:2] {
		case "U ":
			m.Role, m.Text = memory.RoleUser, line[2:]
		case "> ":
			m.Role, m.Text = memory.RoleTool, line[2:]
		case "! ":
			m.Outcome, m.Text = "failure", line[2:]
		}
		messages = append(messages, memory.Episode{Message: m})
	}
	return work.Read(messages)
}

func TestCommands(t *testing.T) {
	for line, want := range map[string]string{
		`make fmt && make lint 2>&1 | tail -20`:                 "make fmt=format, make lint=lint",
		`CI=1 timeout 60 npm run test:unit -- --watch=false`:    "npm run test:unit=test",
		`cd web && pnpm --filter shop build`:                    "pnpm build=build",
		`uv run pytest -q tests/test_kiln.py; echo done`:        "uv run pytest=test",
		`python -m unittest discover`:                           "python -m unittest=test",
		`ruff check . && ruff format .`:                         "ruff check=lint, ruff format=format",
		`cargo +nightly clippy --all-targets`:                   "cargo clippy=lint",
		`bash -lc 'go vet ./...'`:                               "go vet=lint",
		`bash scripts/lint.sh`:                                  "bash scripts/lint.sh=lint",
		`./gradlew test`:                                        "./gradlew test=test",
		`yarn workspace shop test`:                              "yarn workspace shop test=test",
		`npm ci && pip install pytest`:                          "npm ci=, pip install=",
		`git -C /srv/kiln checkout test && rm -rf build`:        "git checkout=, rm=",
		`git add . && git commit -m "$(cat <<'EOF'` + "\ncut …": "git add=, git commit=",
		`gh pr create --draft`:                                  "gh pr create=",
		`git status; git log -3; gh pr view 4 | jq .; ls test`:  "",
		`grep -rn "go test" . | xargs cat; go test --help`:      "",
		`) (`: "",
	} {
		got := each.Map(work.Commands(line), func(c work.Command) string { return c.Name + "=" + string(c.Purpose) })
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for output, want := range map[string]string{
		"ok a\n--- FAIL: TestGlaze (0.1s)\nFAIL":                                         "--- FAIL: TestGlaze (0.1s)",
		"[lint:go] oven.go:3:1: func heat is unused (unused)\n[lint] ERROR task failed":  "oven.go:3:1: func heat is unused (unused)",
		"Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'no cone size'":  "KeyError: 'no cone size'",
		"\x1b[31merror[E0502]\x1b[0m: cannot borrow `shelf` as mutable":                  "error[E0502]: cannot borrow `shelf` as mutable",
		"src/a.ts(3,9): error TS2304: Cannot find name 'Kiln'.":                          "src/a.ts(3,9): error TS2304: Cannot find name 'Kiln'.",
		"Exit code 2\nconnecting\nthe database on port 5433 refused the connection":      "the database on port 5433 refused the connection",
		"./oven.go:4:2: undefined: heatUp\nFAIL":                                         "./oven.go:4:2: undefined: heatUp",
		"(failed)\nthe database refused the connection":                                  "the database refused the connection",
		"sh: 1: vitest: not found":                                                       "sh: 1: vitest: not found",
		"--- PASS: TestErrorPage\n    page_test.go:9: served it\n0 failed, 12 passed":    "",
		"+\treturn fmt.Errorf(\"error: %w\", err)\nI get an error when the build fails.": "",
	} {
		if got := work.Errors(output); want == "" && got != nil || want != "" && !slices.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func TestAnErrorIsKnownAgainByItsWords(t *testing.T) {
	known := work.SymptomIn("kiln/oven.go:31:2: missing cases in switch of type Cone (exhaustive)\n--- FAIL: TestGlazeDries/slowly (0.2s)\nERROR task failed")
	for said, want := range map[string]bool{
		"shelf/stack.go:7:9: missing cases in switch of type Cone (exhaustive)": true,
		"why does TestGlazeDries fail?":                                         true,
		"kiln/oven.go:31:2: func heat is unused (unused)\nERROR task failed":    false,
		"--- FAIL: TestGlazeCracks (0.2s)":                                      false,
		"switch to main":                                                        false,
	} {
		if got := work.SymptomIn(said).Likeness(known) > 0; got != want {
			t.Errorf("%q: got %v", said, got)
		}
	}
}

func TestFixes(t *testing.T) {
	const failure = "> --- FAIL: TestGlaze (0.1s)"
	errors := []string{failure[2:]}
	for name, c := range map[string]struct {
		lines, next []string
		want        []memory.Fix
	}{
		"by an edit, though a pipe hides the exit code": {
			lines: []string{"Bash: go test ./glaze | tail", failure, "Read: /srv/kiln/a.go", "Edit: /srv/kiln/glaze/mix.go", "Bash: go test ./...", "> ok", "The ratio was inverted."},
			want:  []memory.Fix{{Command: "go test ./glaze", Errors: errors, Files: []string{"glaze/mix.go"}, Passed: "go test ./...", Explanation: "The ratio was inverted."}},
		},
		"by a command, in the next session": {
			lines: []string{"Bash: make test", failure}, next: []string{"Bash: make seed", "Bash: make test"},
			want: []memory.Fix{{Command: "make test", Errors: errors, Ran: []string{"make seed"}}},
		},
		"by another way to run it": {
			lines: []string{"Bash: rspec", "> zsh: command not found: rspec", "Bash: bundle exec rspec"},
			want:  []memory.Fix{{Command: "rspec", Errors: []string{"zsh: command not found: rspec"}, Passed: "bundle exec rspec"}},
		},
		"pasted": {
			lines: []string{"U " + errors[0], "Bash: go build ./...", "Edit: mix.go", "Bash: make test", "U thanks", "Other words."},
			want:  []memory.Fix{{Errors: errors, Files: []string{"mix.go"}, Passed: "make test"}},
		},
		"not by other tests":         {lines: []string{"Bash: go test ./glaze", failure, "Edit: a.go", "Bash: go test ./oven", "Bash: go test ./glaze -run Other --help"}},
		"not by part of a chain":     {lines: []string{"Bash: make lint && make test", failure, "Edit: a.go", "Bash: make lint"}},
		"not by a call not made":     {lines: []string{"Bash: make test", failure, "Edit: a.go", "Bash: make test", "> The user doesn't want to proceed."}},
		"pasted, and never checked":  {lines: []string{"U " + errors[0], "Edit: a.go", "That should do it."}},
		"no failure, but a log read": {lines: []string{"Bash: cat old.log", failure, "Bash: cat old.log"}},
	} {
		got := session(c.lines...).Fixes(func(time.Time) *work.Session { return session(c.next...) })
		if diff := cmp.Diff(c.want, got, cmpopts.IgnoreFields(memory.Fix{}, "Failure", "Failed", "Resolved", "Sources")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestUsualCommandsFollowTheLatestWay(t *testing.T) {
	now := session("U go on", "Bash: pnpm test 2>&1 | tail", "Bash: pnpm lint", "Bash: pnpm migrate", "! Bash: pnpm build", "Bash: git push")
	old := session("Bash: npm test", "Bash: node once.js")
	got := each.Map(work.UsualCommands(append(slices.Repeat([]*work.Session{now}, 8), old)), func(c memory.Command) string { return c.Line })
	if diff := cmp.Diff([]string{"pnpm test", "pnpm lint", "pnpm migrate"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestHandoff(t *testing.T) {
	got, _ := session(
		"U # Cooling\nAdd a **cooling** curve.", `TaskCreate: {"subject":"Plot it","description":"cut …`, `TaskCreate: {"subject":"Test it"}`,
		"Write: /srv/kiln/cool.go", "Edit: /srv/kiln/oven.go", "Write: /tmp/scratch.md", "! Edit: /srv/kiln/missing.go", `TaskUpdate: {"taskId":"1","status":"completed"}`,
		"Bash: git commit -am Cool", "> [cooling 1a2b3c4] Cool", "The curve is in.\n```go\ncode()\n```\nShall I test it?",
		"U yes", "Running them.", "Bash: make test", "> --- FAIL: TestCooling (0s)",
	).Handoff()
	want := memory.Handoff{
		Project: "kiln", Branch: "cooling", Asked: []string{"Cooling: Add a cooling curve.", "yes"}, Outcome: "The curve is in. Shall I test it?", LastWord: "Running them.",
		Unfinished: true, Files: []string{"oven.go", "cool.go"}, Commits: []string{"1a2b3c4 Cool"}, Failing: "make test: --- FAIL: TestCooling (0s)", Todos: []string{"Test it"},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(memory.Handoff{}, "Started", "Ended", "Sources")); diff != "" {
		t.Error(diff)
	}
	got, _ = session(`TodoWrite: {"todos":[{"content":"Old","status":"pending"}]}`,
		`update_plan: {"plan":[{"step":"Mix","status":"completed"},{"step":"Fire {it}","status":"in_progress"},{"step":"cut …`).Handoff()
	if !slices.Equal(got.Todos, []string{"Fire {it}"}) {
		t.Errorf("the open to-dos are %q", got.Todos)
	}
	if _, found := session("U Use tabs.", "U Write tests.").Handoff(); found {
		t.Error("the lines of a file make a handoff")
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Bash: cd a && sh -c '' | x", "> error: a b c")
	f.Add("Bash: FOO=1 time", "U | a |\n```")
	f.Fuzz(func(t *testing.T, a, b string) {
		s := session(a+"  ", b+"  ", "Edit: "+b, a+"  ")
		work.UsualCommands([]*work.Session{s})
		s.Handoff()
		for _, fix := range s.Fixes(func(time.Time) *work.Session { return s }) {
			if len(fix.Errors) == 0 {
				t.Errorf("%+v has no error", fix)
			}
		}
	})
}

func TestProposal(t *testing.T) {
	const offer = "Two ways:\n\nA. Gas.\n**B)** Wood, from the yard.\n\nI lean to gas. Shall I order it?"
	for answer, want := range map[string]string{"go with b": "B) Wood, from the yard.", "A": "A. Gas.", "yes, a good idea": "I lean to gas. Shall I order it?"} {
		if got := session(offer, "U "+answer).Proposal("1"); got != want {
			t.Errorf("%q answers %q", answer, got)
		}
	}
}

func TestOnlyACodingAgentsToolMakesACall(t *testing.T) {
	for m, want := range map[[2]string]work.Kind{
		{"", "Bash: make"}: work.Runs, {"Bash", "make test"}: work.Runs, {"Edit", "src/a.go"}: work.Edits, {"Read", ""}: work.Looks, {"mcp__db__query", "mcp__db__query: {}"}: work.Looks,
		{"", "Edit: I meant Tuesday."}: work.NoCall, {"replace", "replace"}: work.NoCall, {"replace", "Fitted a new valve."}: work.NoCall, {"refund", "refund: 12"}: work.NoCall,
	} {
		if got := work.CallOf(memory.Message{Role: memory.RoleAssistant, Action: m[0], Text: m[1]}).Kind; got != want {
			t.Errorf("%q is of kind %d", m, got)
		}
	}
}
