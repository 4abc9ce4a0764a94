package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// largeBatch takes two commits. Its last message has no id.
func largeBatch() memory.Batch {
	notes := numberedNotes(1002)
	notes[1001].ID, notes[1001].Session = "", "s"
	return memory.Batch{Messages: notes}
}

func openIdle(t *testing.T, cfg engine.Config) *engine.Engine { return enginetest.Open(t, idle(cfg)) }

// idle returns the settings of an engine that leaves its backlog alone.
func idle(cfg engine.Config) engine.Config {
	cfg.ShortLived, cfg.Reader = false, "plain"
	cfg.Embedder = hookedEmbedder{cfg.Embedder, func(ctx context.Context, _ []string) error {
		<-ctx.Done()
		return ctx.Err()
	}}
	return cfg
}

// atStatement calls fault before the nth statement that starts so.
func atStatement(ctx context.Context, start string, n int, fault func() error) context.Context {
	return sqldb.WithFault(ctx, func(query string) error {
		if strings.HasPrefix(query, start) {
			if n--; n == 0 {
				return fault()
			}
		}
		return nil
	})
}

func wantMessages(t *testing.T, e *engine.Engine, n int) {
	t.Helper()
	if stats, h := must(e.Stats(t.Context(), memory.Scope{User: "u"}))(t), e.Health(t.Context()); stats.Messages != n || h.Backlogs["batches"] != 0 {
		t.Errorf("%d messages, want %d; %d parts wait", stats.Messages, n, h.Backlogs["batches"])
	}
}

func TestALargeBatchIsStoredInShortCommits(t *testing.T) {
	cfg, s := enginetest.Config(t), &stall{}
	e, batch := openIdle(t, cfg), largeBatch()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var receipt memory.Receipt
	var err error
	s.during(t, "last message", func() {
		receipt, err = e.Ingest(atStatement(ctx, "INSERT INTO messages", 1002, func() error {
			s.at("last message")
			return nil
		}), batch)
	}, func() {
		cancel() // too late
		if page := must(e.List(t.Context(), memory.Listing{User: "u", Newest: true}))(t); len(page.Items) == 0 || page.Items[0].ID != "999" {
			t.Error("the first thousand are not committed, so other writers have had no turn")
		}
	})
	if err != nil || receipt.Added != 1002 || receipt.Pending != 1002 || receipt.IDs[1000] != "1000" || receipt.IDs[1001] == "" {
		t.Fatalf("added %d, pending %d, %v", receipt.Added, receipt.Pending, err)
	}
	wantMessages(t, e, 1002)
}

func TestALargeBatchWithATakenIDStoresNothing(t *testing.T) {
	e := openIdle(t, enginetest.Config(t))
	must(e.Ingest(t.Context(), memory.Batch{Messages: []memory.Message{{User: "u", ID: "taken", Text: "Hello there."}}}))(t)
	for _, id := range []string{"taken", "7"} {
		batch := largeBatch()
		batch.Messages[1001].ID = id
		_, err := e.Ingest(t.Context(), batch)
		wantFieldError(t, err, memory.ErrConflict, "messages[1001].id")
		wantMessages(t, e, 1)
	}
}

func TestAnInterruptedLargeBatchIsStoredWholeOrNotAtAll(t *testing.T) {
	for _, c := range []struct {
		statement string
		n, want   int
	}{{"INSERT INTO batch_parts", 2, 0}, {"INSERT INTO batch_parts", 3, 0}, {"INSERT INTO messages", 1, 1002}, {"INSERT INTO messages", 1002, 1002}} {
		t.Run(fmt.Sprint(c.statement, c.n), func(t *testing.T) {
			cfg, tenant, killed := enginetest.Config(t), engine.Access{Tenant: "acme"}, errors.New("killed")
			e := openIdle(t, cfg).As(tenant)
			if _, err := e.Ingest(atStatement(t.Context(), c.statement, c.n, func() error { return killed }), largeBatch()); !errors.Is(err, killed) {
				t.Fatal(err)
			}
			if err := e.Close(); err != nil {
				t.Fatal(err)
			}
			e = openIdle(t, cfg).As(tenant)
			wantMessages(t, e, c.want)
			turns := must(e.Session(t.Context(), memory.SessionRef{User: "u", Session: "s"}))(t).Turns
			if texts := each.Map(turns, func(m memory.Episode) string { return m.Text }); c.want > 0 && !slices.Equal(texts, []string{"Crate 1001 holds spare parts."}) {
				t.Errorf("the session holds %q", texts)
			}
			if c.want == 0 && storeHolds(t, cfg, "Crate 7 ") {
				t.Error("the store holds text of a batch that it did not take")
			}
		})
	}
}

func TestForgetReachesAnInterruptedBatch(t *testing.T) {
	cfg, killed := enginetest.Config(t), errors.New("killed")
	e := openIdle(t, cfg)
	if _, err := e.Ingest(atStatement(t.Context(), "INSERT INTO messages", 1, func() error { return killed }), largeBatch()); !errors.Is(err, killed) {
		t.Fatal(err)
	}
	must(e.Forget(t.Context(), memory.Erasure{User: "u", All: true}))(t)
	if wantMessages(t, e, 0); storeHolds(t, cfg, "Crate 1001 ") {
		t.Error("the store still holds the batch")
	}
}

func TestALongHistoryIsForgottenAtOnceAndDeletedInShortCommits(t *testing.T) {
	forget := memory.Erasure{User: "u", All: true}
	for name, finish := range map[string]func(*testing.T, *engine.Engine, engine.Config){
		"by a rerun":          func(t *testing.T, e *engine.Engine, _ engine.Config) { must(e.Forget(t.Context(), forget))(t) },
		"by the next process": func(t *testing.T, _ *engine.Engine, cfg engine.Config) { openIdle(t, cfg) },
		"by the user's return": func(t *testing.T, e *engine.Engine, _ engine.Config) {
			purged := false
			ctx := atStatement(t.Context(), "DELETE FROM users WHERE id", 1, func() error {
				purged = true
				return nil
			})
			if must(e.Ingest(ctx, memory.Batch{Messages: []memory.Message{{User: "u", ID: "1000", Text: "Hello again."}}}))(t); !purged {
				t.Error("the write deleted what was left in its own commit")
			}
			must(e.Erase(t.Context(), memory.Item{User: "u", ID: "1000"}))(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := enginetest.Config(t)
			// The engine's own tasks run under this context too, so that they cannot finish it first.
			killed := sqldb.WithFault(t.Context(), func(query string) error {
				if strings.HasPrefix(query, "DELETE FROM users WHERE id") {
					return errors.New("killed")
				}
				return nil
			})
			e := must(engine.Open(killed, idle(cfg)))(t)
			defer e.Close()
			must(e.Ingest(t.Context(), largeBatch()))(t)
			if erased := must(e.Forget(killed, forget))(t); erased.Erased != 1002 || !slices.Equal(erased.Pending, []string{"record"}) {
				t.Errorf("erased = %+v", erased)
			}
			if stats, h := statsOf(t, e), e.Health(t.Context()); stats.Users != 0 || stats.Messages != 0 || h.Backlogs["erasures"] != 1 || h.Pending != 2 {
				t.Errorf("stats = %+v, health = %+v", stats, h)
			}
			finish(t, e, cfg)
			if h := e.Health(t.Context()); h.Backlogs["erasures"] != 0 || storeHolds(t, cfg, "holds spare parts") {
				t.Errorf("the erasure is not finished; health = %+v", h)
			}
			wantHealthy(t, e)
		})
	}
}
