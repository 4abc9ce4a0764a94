package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// A hookedEmbedder calls before on every batch of documents, and fails with its error.
type hookedEmbedder struct {
	memory.Embedder
	before func(ctx context.Context, texts []string) error
}

func (h hookedEmbedder) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	if err := h.before(ctx, texts); err != nil {
		return nil, err
	}
	return h.Embedder.EmbedDocuments(ctx, texts)
}

func numberedNotes(n int) []memory.Message {
	notes := make([]memory.Message, n)
	for i := range notes {
		notes[i] = memory.Message{User: "u", ID: fmt.Sprint(i), Text: fmt.Sprintf("Crate %d holds spare parts.", i)}
	}
	return notes
}

func TestScenarioSilentEmbedderFailureIsShownAndRetried(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		var broken atomic.Bool
		broken.Store(true)
		cfg.Embedder = hookedEmbedder{cfg.Embedder, func(_ context.Context, texts []string) error {
			if broken.Load() && strings.Contains(strings.Join(texts, " "), "Crate 1") {
				return errors.New("refused")
			}
			return nil
		}}
		e, ctx := enginetest.Open(t, cfg), t.Context()

		receipt := must(e.Remember(ctx, numberedNotes(3)...))(t)
		if receipt.Added != 3 || receipt.Pending != 1 || len(receipt.Warnings) != 1 {
			t.Errorf("receipt = %+v, want one of three pending, with a warning", receipt)
		}
		if health := e.Health(ctx); health.Pending != 1 {
			t.Errorf("health = %+v", health)
		}
		answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "crate 1"})
		if !strings.Contains(answer.Prompt, "Crate 1") || !slices.Contains(answer.Degraded, "backlog") {
			t.Errorf("degraded %q, block:\n%s", answer.Degraded, answer.Prompt)
		}

		broken.Store(false)
		if receipt = must(e.Remember(ctx, numberedNotes(3)...))(t); receipt.Duplicates != 3 || receipt.Pending != 0 {
			t.Errorf("receipt of the retry = %+v", receipt)
		}
		awakeAndSlept(t, e, func() {
			if health := e.Health(ctx); health.Pending != 0 || health.Status != "ok" || statsOf(t, e).Messages != 3 {
				t.Errorf("health after the retry = %+v", health)
			}
		})
	})
}

func TestBatchesThatAreEmbeddedAheadFareLikeTheFirst(t *testing.T) {
	const notes = 2*encoder.BatchSize + 10
	last := numberedNotes(notes)[notes-1].Text
	for name, c := range map[string]struct {
		atLast  func() error
		pending int
	}{
		"well":    {func() error { return nil }, 0},
		"refused": {func() error { return errors.New("refused") }, 1},
		"panic":   {func() error { panic("at the last note") }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, embedded := enginetest.Config(t), map[string]int{}
			cfg.Reader = "plain"
			cfg.Embedder = hookedEmbedder{cfg.Embedder, func(_ context.Context, texts []string) error {
				if slices.Contains(texts, last) {
					if err := c.atLast(); err != nil {
						return err
					}
				}
				for _, text := range texts {
					embedded[text]++
				}
				return nil
			}}
			receipt := must(enginetest.Open(t, cfg).Remember(t.Context(), numberedNotes(notes)...))(t)
			if receipt.Added != notes || receipt.Pending != c.pending {
				t.Errorf("added %d with %d pending, want %d with %d", receipt.Added, receipt.Pending, notes, c.pending)
			}
			for _, note := range numberedNotes(notes - c.pending) {
				if n := embedded[note.Text]; n != 1 {
					t.Fatalf("%q was embedded %d times", note.Text, n)
				}
			}
		})
	}
}

func TestScenarioEmbeddingAnotherModelIsRefusedUntilReindexed(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		ctx := t.Context()
		cfg.Embedder = embedtest.Hashed("first-model")
		const notes = 300
		old := enginetest.Open(t, cfg)
		enginetest.Remember(t, old, numberedNotes(notes)...)

		var embedded atomic.Int64
		interrupted, interrupt := context.WithCancel(ctx)
		defer interrupt()
		cfg.Embedder = hookedEmbedder{embedtest.Hashed("second-model"), func(ctx context.Context, texts []string) error {
			if embedded.Load() > 200 {
				interrupt()
			}
			if ctx.Err() == nil {
				embedded.Add(int64(len(texts)))
			}
			return ctx.Err()
		}}
		_, err := engine.Open(ctx, cfg)
		for _, want := range []string{"first-model", "second-model", "reindex"} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want a refusal that names %s", err, want)
			}
		}

		if err := engine.Reindex(interrupted, cfg); !errors.Is(err, context.Canceled) {
			t.Fatalf("interrupted reindex: %v", err)
		}
		if err := engine.Reindex(ctx, cfg); err != nil {
			t.Fatal(err)
		}
		if n := embedded.Load(); n > notes+10+encoder.BatchSize { // the batch that was being saved may be lost
			t.Errorf("embedded %d texts for %d notes, so it started over", n, notes)
		}
		e := enginetest.Open(t, cfg)
		if answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "spare parts", Without: []memory.Signal{memory.SignalKeywords}}); len(answer.Evidence) == 0 {
			t.Error("the new vectors find nothing")
		}
		if n := statsOf(t, e).Pending; n != 0 {
			t.Errorf("%d are pending", n)
		}

		// A process that still runs the old model must not mix its vectors in.
		if receipt := must(old.Remember(ctx, memory.Message{User: "u", Text: "Late arrival."}))(t); receipt.Pending != 1 {
			t.Errorf("receipt from the old process = %+v", receipt)
		}
		wantHealthy(t, e)

		sleepLongAfter(t, e)
		cfg.Embedder = embedtest.Hashed("first-model")
		if _, err := engine.Open(ctx, cfg); err == nil || !strings.Contains(err.Error(), "reindex") {
			t.Errorf("after sleep, the first model gets %v", err)
		}
	})
}

func TestAStoreRemembersASmallServersURLButNoKey(t *testing.T) {
	var query atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Input []string }
		query.Store(r.URL.RawQuery)
		if json.NewDecoder(r.Body).Decode(&in) != nil || len(in.Input) > 32 || len(in.Input[0]) > 2000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		fmt.Fprintf(w, `{"data": [%s]}`, strings.Repeat(`,{"embedding": [1, 2]}`, len(in.Input))[1:])
	}))
	defer server.Close()
	cfg := enginetest.Config(t)
	cfg.Embedder, cfg.Reader = nil, "plain"
	cfg.Embedding = engine.Embedding{Provider: "openai", URL: server.URL + "/v1?api-version=2024-02-01&api-key=hush&k=q7Zk2Lw9Xb4Nf8Rt1Vc6"}
	long := strings.Repeat("The ferry to the island leaves the harbour at noon on every day of the week. ", 300)
	enginetest.Remember(t, enginetest.Open(t, cfg), memory.Message{User: "u", Text: long})

	cfg.Embedding = engine.Embedding{}
	answer := enginetest.Ask(t, enginetest.Open(t, cfg), memory.Query{User: "u", Text: long})
	if len(answer.Degraded) > 0 || query.Load() != "api-version=2024-02-01" {
		t.Errorf("degraded %q, after a request with the query %q", answer.Degraded, query.Load())
	}
}

func TestKeywordOnlyMessagesGetVectorsLater(t *testing.T) {
	cfg := enginetest.Config(t)
	keywords := cfg
	keywords.Embedder, keywords.Embedding.Provider = nil, "none"
	enginetest.Remember(t, enginetest.Open(t, keywords), numberedNotes(3)...)

	e := enginetest.Open(t, cfg)
	if n := statsOf(t, e).Pending; n != 3 {
		t.Errorf("%d are pending, want 3", n)
	}
	answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "spare parts", Without: []memory.Signal{memory.SignalKeywords}})
	if len(answer.Evidence) != 3 || len(answer.Degraded) != 0 {
		t.Errorf("answer = %+v", answer)
	}
}

func TestQueryDoesNotWaitBehindTheBacklog(t *testing.T) {
	cfg, ctx := enginetest.Config(t), t.Context()
	stuck := make(chan struct{})
	var once atomic.Bool
	cfg.ShortLived, cfg.MaxBacklog = false, 100
	cfg.Embedder = hookedEmbedder{cfg.Embedder, func(ctx context.Context, _ []string) error {
		if once.CompareAndSwap(false, true) {
			close(stuck)
			<-ctx.Done()
		}
		return ctx.Err()
	}}
	e := enginetest.Open(t, cfg)
	if receipt := must(e.Ingest(ctx, memory.Batch{Messages: numberedNotes(200)}))(t); receipt.Pending != 200 {
		t.Fatalf("receipt = %+v", receipt)
	}
	<-stuck
	answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "crate 7"})
	if !strings.Contains(answer.Prompt, "Crate 7 ") || !slices.Contains(answer.Degraded, "backlog") {
		t.Errorf("degraded %q, block:\n%s", answer.Degraded, answer.Prompt)
	}
	// The backlog is full, so a writer does its own encoding.
	if receipt := must(e.Ingest(ctx, memory.Batch{Messages: []memory.Message{{User: "v", Text: "Hello there."}}}))(t); receipt.Pending != 0 {
		t.Errorf("receipt with a full backlog = %+v", receipt)
	}
}
