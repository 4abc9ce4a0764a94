package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// A machine runs commands that share one store, each from a new folder.
type machine struct {
	t   *testing.T
	env []string
}

func newMachine(t *testing.T, env ...string) machine {
	home := t.TempDir()
	return machine{t, append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "XDG_DATA_HOME=" + filepath.Join(home, "data"),
		"REMRAG_EMBEDDER=none", "GORACE=atexit_sleep_ms=0",
	}, env...)}
}

func (m machine) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), "remrag", args...)
	cmd.Env, cmd.Dir = m.env, m.t.TempDir()
	return cmd
}

func (m machine) run(args ...string) string {
	m.t.Helper()
	return m.feed("", args...)
}

func (m machine) feed(stdin string, args ...string) string {
	m.t.Helper()
	var stderr bytes.Buffer
	cmd := m.command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		m.t.Errorf("remrag %s: %v\n%s", args[0], err, &stderr)
	}
	return string(out)
}

// An mcpProcess is spoken to by hand, so that every byte of its stdout is checked.
type mcpProcess struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
	sent   int
}

func (m machine) startMCP(args ...string) *mcpProcess {
	m.t.Helper()
	p := &mcpProcess{Cmd: m.command(append([]string{"mcp"}, args...)...)}
	p.Stderr = &p.stderr
	stdin, inErr := p.StdinPipe()
	stdout, outErr := p.StdoutPipe()
	if err := errors.Join(inErr, outErr, p.Start()); err != nil {
		m.t.Fatal(err)
	}
	p.stdin, p.stdout = stdin, bufio.NewReader(stdout)
	_, err := p.request("initialize", map[string]any{"protocolVersion": "2025-06-18", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "test", "version": "1"}})
	if err == nil {
		_, err = fmt.Fprintln(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	}
	if err != nil {
		m.t.Fatal(err)
	}
	return p
}

func (p *mcpProcess) send(method string, params any) error {
	p.sent++
	return json.NewEncoder(p.stdin).Encode(map[string]any{"jsonrpc": "2.0", "id": p.sent, "method": method, "params": params})
}

// request returns the first text of the answer.
func (p *mcpProcess) request(method string, params any) (string, error) {
	if err := p.send(method, params); err != nil {
		return "", err
	}
	line, err := p.stdout.ReadBytes('\n')
	if err != nil {
		return "", err
	}
	var answer struct {
		JSONRPC string
		Result  *struct {
			IsError bool
			Content []struct{ Text string }
		}
	}
	if json.Unmarshal(line, &answer) != nil || answer.JSONRPC != "2.0" || answer.Result == nil || answer.Result.IsError {
		return "", fmt.Errorf("%s was answered with %.300s", method, line)
	}
	if len(answer.Result.Content) == 0 {
		return "", nil
	}
	return answer.Result.Content[0].Text, nil
}

func toolCall(tool string, arguments map[string]any) map[string]any {
	return map[string]any{"name": tool, "arguments": arguments}
}

func (p *mcpProcess) call(tool, text string) (string, error) {
	return p.request("tools/call", toolCall(tool, map[string]any{"text": text}))
}

// end closes stdin, and returns what else the process printed before it exited.
func (p *mcpProcess) end(t *testing.T) string {
	t.Helper()
	p.stdin.Close()
	// Far above the two seconds that are promised: this catches a hang, not a busy machine.
	hung := time.AfterFunc(20*time.Second, func() { _ = p.Process.Kill() })
	defer hung.Stop()
	rest, err := io.ReadAll(p.stdout)
	if err = errors.Join(err, p.Wait()); err != nil {
		t.Errorf("after stdin was closed: %v\n%s", err, &p.stderr)
	}
	return string(rest)
}

func TestScenarioMCP(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "REMRAG_LOG_LEVEL=debug")
	m.run("ingest", "--user", "ana", "--text", "My boat is called Petrel.")
	p := m.startMCP("--user", "ana")

	const ending = "The spare key is with Odalys."
	if _, err := p.call("remember", strings.Repeat("z", 1<<20-len(ending)-2)+". "+ending); err != nil {
		t.Fatal(err)
	}
	for question, want := range map[string]string{"what is my boat called?": "Petrel", "who has the spare key?": ending} {
		if block, err := p.call("recall", question); err != nil || !strings.Contains(block, want) {
			t.Errorf("recall %q = %.300q, %v", question, block, err)
		}
	}
	if rest := p.end(t); rest != "" {
		t.Errorf("stdout also holds %.300q", rest)
	}
	if log := p.stderr.String(); !strings.Contains(log, "level=DEBUG") || strings.Contains(log, "Odalys") {
		t.Errorf("want debug lines without the user's text, got\n%.1000s", log)
	}
	if stats := m.run("stats", "--json"); !strings.Contains(stats, `"messages": 2`) {
		t.Errorf("the CLI sees another store: %s", stats)
	}
	if left, err := os.ReadDir(p.Dir); err != nil || len(left) > 0 {
		t.Errorf("the working folder holds %v, %v", left, err)
	}
}

func TestScenarioConcurrency(t *testing.T) {
	t.Parallel()
	notes := 200
	if testing.Short() {
		notes = 20
	}
	m := newMachine(t, "REMRAG_SLEEP_EVERY=50")
	killed, survivor := m.startMCP("--user", "ana", "--project="), m.startMCP("--user", "ana", "--project=")
	note := func(writer, i int) string { return fmt.Sprintf("Parcel w%dn%d went to the depot.", writer, i) }

	var writers, sleeper sync.WaitGroup
	tired := make(chan struct{}, 1)
	sleeper.Go(func() {
		for range tired {
			m.run("consolidate", "--user", "ana")
		}
	})
	// A sleep starts as the next note does, or else follows the one that is under way.
	yawn := func() {
		select {
		case tired <- struct{}{}:
		default:
		}
	}
	acknowledged := []int{notes / 2, notes, notes / 2, notes / 2}
	for writer, p := range []*mcpProcess{killed, survivor} {
		writers.Go(func() {
			for i := range acknowledged[writer] {
				if i%(notes/5) == 1 {
					yawn()
				}
				if _, err := p.call("remember", note(writer, i)); err != nil {
					t.Error(err)
				}
			}
			if p == killed {
				unanswered := toolCall("remember", map[string]any{"text": note(writer, notes)})
				if err := errors.Join(p.send("tools/call", unanswered), p.Process.Kill()); err != nil || p.Wait() == nil {
					t.Errorf("the process was not killed: %v", err)
				}
			}
		})
	}
	// The CLI's notes come from two shells, which ingest one and import nine by turns.
	for _, writer := range []int{2, 3} {
		writers.Go(func() {
			for i := 0; i < acknowledged[writer]; i += 10 {
				if i%(notes/5) == 0 {
					yawn()
				}
				m.run("ingest", "--user", "ana", "--text", note(writer, i))
				var lines strings.Builder
				for j := i + 1; j < i+10; j++ {
					fmt.Fprintf(&lines, "{\"text\": %q}\n", note(writer, j))
				}
				m.feed(lines.String(), "import", "-", "--user", "ana")
			}
		})
	}
	writers.Wait()
	close(tired)
	sleeper.Wait()

	stored := m.run("list", "--user", "ana", "--limit", "1000", "--json")
	for writer, n := range acknowledged {
		for i := range n {
			if times := strings.Count(stored, note(writer, i)); times != 1 {
				t.Errorf("%q is stored %d times", note(writer, i), times)
			}
		}
		last := note(writer, n-1)
		if block, err := survivor.call("recall", last); err != nil || !strings.Contains(block, last) {
			t.Errorf("the surviving process does not recall %q: %q, %v", last, block, err)
		}
	}
	survivor.end(t)
	m.run("consolidate", "--user", "ana") // it would wait for a lock that was left
	m.run("check")
}
