package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// A witness is an embedder and a log that keeps all it is given.
type witness struct {
	memory.Embedder
	mu   sync.Mutex
	seen strings.Builder
}

func (w *witness) Write(b []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen.Write(b)
}

func (w *witness) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	fmt.Fprintln(w, texts)
	return w.Embedder.EmbedDocuments(ctx, texts)
}

func (w *witness) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	fmt.Fprintln(w, text)
	return w.Embedder.EmbedQuery(ctx, text)
}

// witnessed opens an engine. left closes it, and returns all that reached its
// embedder, its log or its folder.
func witnessed(t *testing.T, cfg engine.Config) (e *engine.Engine, left func() string) {
	w := &witness{Embedder: cfg.Embedder}
	cfg.Embedder, cfg.Logger = w, slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))
	e = enginetest.Open(t, cfg)
	return e, func() string {
		err := errors.Join(e.Close(), filepath.WalkDir(cfg.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			fmt.Fprintf(w, "%s", data)
			return err
		}))
		if err != nil {
			t.Fatal(err)
		}
		return w.seen.String()
	}
}

func TestScenarioSecrets(t *testing.T) {
	const (
		noise   = "q7Zk2Lw9Xb4Nf8Rt1Vc6Hm3Jd5Ps0Gy7Ua2E"
		harmful = "ghp_" + noise + " and postgres://app:wr3nfield@db.example/main for EMP-4471"
		benign  = "I forgot my password after 9fceb02d0ae598e95dc970b74767f19372d61af8."
	)
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		cfg.Redaction.Patterns = []string{`EMP-\d+`}
		e, left := witnessed(t, cfg)
		ctx := t.Context()
		reports := func(call string, redacted memory.Redacted, n int, err error) {
			t.Helper()
			if want := fmt.Sprintf("map[custom:%d password:%d token:%d]", n, n, n); err != nil || fmt.Sprint(redacted) != want {
				t.Errorf("%s reports %v, error %v; want %s", call, redacted, err, want)
			}
		}

		m := memory.Message{
			User: "u", ID: "m", Session: "s", Text: "Use " + harmful + "; staging runs in Oslo. " + benign,
			Outcome: harmful, Metadata: map[string]any{"env": []any{harmful}},
		}
		receipt, err := e.Remember(ctx, m)
		reports("ingest", receipt.Redacted, 3, err)
		if receipt, err = e.Remember(ctx, m); err != nil || receipt.Duplicates != 1 {
			t.Errorf("sending it again gives %+v, error %v", receipt, err)
		}
		answer, err := e.Query(ctx, memory.Query{User: "u", Text: "where is staging? " + harmful})
		reports("query", answer.Redacted, 1, err)
		if !strings.Contains(answer.Prompt, "staging runs in Oslo") {
			t.Errorf("the block is\n%s", answer.Prompt)
		}
		if stored, err := e.Get(ctx, memory.Item{User: "u", ID: "m"}); err != nil || !strings.HasSuffix(stored.Text, benign) {
			t.Errorf("stored %q, error %v", stored.Text, err)
		}
		found, err := e.Search(ctx, memory.Search{User: "u", Text: harmful})
		reports("search", found.Redacted, 1, err)
		session, err := e.UpdateSession(ctx, memory.SessionChange{
			SessionRef: memory.SessionRef{User: "u", Session: "s"}, Goal: new(harmful), Scratchpad: new(harmful), Note: harmful, Paths: []string{harmful},
		})
		reports("a session change", session.Redacted, 4, err)
		corrected, err := e.Correct(ctx, memory.Correction{Item: memory.Item{User: "u", ID: "m"}, Text: "Oslo: " + harmful, Tags: []string{harmful}})
		reports("a correction", corrected.Redacted, 2, err)
		if _, err := e.Remember(ctx, memory.Message{User: "u", Text: "hello", Session: "ghp_" + noise}); !errors.Is(err, memory.ErrInvalid) {
			t.Errorf("a token as a session's name gives %v", err)
		}

		sleepLongAfter(t, e)
		all := left()
		for text, want := range map[string]bool{noise: false, strings.ToLower(noise): false, "wr3nfield": false, "EMP-4471": false, "Oslo": true} {
			if strings.Contains(all, text) != want || storeHolds(t, cfg, text) != want {
				t.Errorf("%q reached the store, the log or the embedder: %v", text, !want)
			}
		}
	})
}

func TestRedactionSettings(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Redaction.Off = true
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, daily("password=hunter2")...)
	if got, err := e.Get(t.Context(), memory.Item{User: "u", ID: "m0"}); err != nil || got.Text != "password=hunter2" {
		t.Errorf("stored %q, error %v", got.Text, err)
	}
	for _, cfg.Redaction = range []engine.Redaction{{Patterns: []string{"("}}, {Off: true, Patterns: []string{"a"}}} {
		if _, err := engine.Open(t.Context(), cfg); !errors.Is(err, memory.ErrInvalid) {
			t.Errorf("%+v gives %v", cfg.Redaction, err)
		}
	}
}

func TestOurOwnBlockIsNotStored(t *testing.T) {
	e := enginetest.New(t)
	enginetest.Remember(t, e, daily("My boat is called Petrel.")...)
	block := enginetest.Ask(t, e, memory.Query{User: "u", Text: "What is my boat called?"}).Prompt
	receipt, err := e.Remember(t.Context(), memory.Message{User: "u", Text: block}, memory.Message{User: "u", ID: "new", Text: block + "\nI keep bees."})
	if err != nil || receipt.Added != 1 || receipt.Skipped != 1 {
		t.Fatalf("got %+v, error %v", receipt, err)
	}
	if petrel, bees := searchIDs(t, e, memory.Search{Pattern: "Petrel"}), searchIDs(t, e, memory.Search{Pattern: "bees"}); fmt.Sprint(petrel, bees) != "[m0] [new]" {
		t.Errorf("the boat is in %q and the bees in %q", petrel, bees)
	}
}

func TestMemorySwitchedOff(t *testing.T) {
	cfg := enginetest.Config(t)
	e, left := witnessed(t, cfg)
	ctx := t.Context()
	set := func(e *engine.Engine, on bool) {
		t.Helper()
		if _, err := e.SwitchMemory(ctx, memory.Switch{User: "u", On: &on}); err != nil {
			t.Fatal(err)
		}
	}
	enginetest.Remember(t, e, daily("I keep bees.")...)
	set(e, false)

	secret := memory.Message{User: "u", Session: "s", Text: "I keep bees at Wrenfield."}
	receipt, err := e.Remember(ctx, secret, memory.Message{User: "v", Text: "I keep hens."}, memory.Message{User: "v", Text: secret.Text, Ephemeral: true})
	if err != nil || receipt.Added != 1 || receipt.Skipped != 2 || len(receipt.Warnings) != 1 {
		t.Errorf("got %+v, error %v", receipt, err)
	}
	if answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: secret.Text}); answer.Prompt != "" || fmt.Sprint(answer.Degraded) != "[memory_off]" {
		t.Errorf("got %+v", answer)
	}
	if found, _ := searchPage(t, e, memory.Search{Text: secret.Text}); found.Total != 0 || fmt.Sprint(found.Degraded) != "[memory_off]" {
		t.Errorf("found %+v", found)
	}
	change := memory.SessionChange{SessionRef: memory.SessionRef{User: "u", Session: "s"}, Note: secret.Text}
	if _, err := e.UpdateSession(ctx, change); !errors.Is(err, memory.ErrConflict) {
		t.Errorf("a session change gives %v", err)
	}
	if page, err := e.List(ctx, memory.Listing{User: "u"}); err != nil || len(page.Items) != 1 {
		t.Errorf("listed %+v, error %v", page, err)
	}
	if _, err := e.As(engine.Access{ReadOnly: true}).SwitchMemory(ctx, memory.Switch{User: "u", On: new(true)}); !errors.Is(err, memory.ErrForbidden) {
		t.Errorf("a read-only key gets %v", err)
	}
	enginetest.Remember(t, e.As(engine.Access{Tenant: "other"}), daily("I keep goats.")...)
	if all := left(); strings.Contains(all, "Wrenfield") || !strings.Contains(all, "goats") {
		t.Error("something was left behind, or another tenant's user was switched off too")
	}

	e = enginetest.Open(t, cfg)
	if _, err := e.Forget(ctx, memory.Erasure{User: "u", All: true}); err != nil {
		t.Fatal(err)
	}
	if state, err := e.MemorySwitch(ctx, memory.Owner{User: "u"}); err != nil || *state.On {
		t.Errorf("after forgetting all it is on, error %v", err)
	}
	set(e, true)
	if receipt, err := e.Remember(ctx, secret); err != nil || receipt.Added != 1 {
		t.Errorf("switched on again, got %+v, error %v", receipt, err)
	}
}
