package cli_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// runHook runs `remrag hook` with a prompt on a stdin that stays open, and returns its stdout.
func runHook(t *testing.T, prompt string, flags ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "remrag", append([]string{"hook"}, flags...)...)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	cmd.Stdin, cmd.Stderr = r, t.Output()
	_, err = io.WriteString(w, prompt)
	out, failure := cmd.Output()
	if err := errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestAHookOutlastsAnEmbedderThatNeverAnswers(t *testing.T) {
	const event = `{"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": "/srv/shop", "prompt": "Never use tabs."}`
	stuck := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-stuck
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer server.Close()
	defer close(stuck)
	// The process that catches up may still be closing the store when the test ends.
	dir, err := os.MkdirTemp("", "hook")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)

	runHook(t, event, "--data", dir, "--embedder", "none", "--timeout", "1m")
	block := runHook(t, event, "--data", dir, "--embedder", "openai", "--embedder-url", server.URL, "--timeout", "6s")
	if !strings.Contains(block, "Never use tabs.") {
		t.Errorf("the rule is not in %q", block)
	}
	if out := runHook(t, `{"hook_event_name":`, "--data", dir, "--timeout", "10ms"); out != "" {
		t.Errorf("an event that never ends gave %q", out)
	}
}
