package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// recordOf opens the record of an engine's settings, as another process would.
func recordOf(t *testing.T, cfg engine.Config) (db *sqldb.DB) {
	t.Helper()
	if r := cfg.Record; r != nil {
		db = must(sqldb.OpenPostgres(t.Context(), r, r.Schema(), 2))(t)
	} else {
		db = must(sqldb.OpenSQLite(t.Context(), cfg.Dir))(t)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestAMessageThatPanicsTheEncoderIsSetAside(t *testing.T) {
	cfg, ctx, clock := enginetest.Config(t), t.Context(), enginetest.NewClock(time.Now())
	var mended atomic.Bool
	encoded := make(chan struct{}, 1)
	cfg.Clock, cfg.Reader = clock.Now, "plain"
	cfg.Embedder = hookedEmbedder{cfg.Embedder, func(_ context.Context, texts []string) error {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "hemlock") }) {
			if !mended.Load() {
				panic("a bug")
			}
			encoded <- struct{}{}
		}
		return nil
	}}
	e := enginetest.Open(t, cfg)
	batch := slices.Insert(numberedNotes(20), 7, memory.Message{User: "u", Text: "The hemlock is by the gate."}, memory.Message{User: "v", Text: "Hello there."})
	receipt := must(e.Remember(ctx, batch...))(t)
	if receipt.Pending != 1 || len(receipt.Warnings) != 1 || !strings.Contains(receipt.Warnings[0], receipt.IDs[7]) {
		t.Errorf("receipt = %+v", receipt)
	}
	if stats, h := statsOf(t, e), e.Health(ctx); stats.Pending != 0 || stats.SetAside != 1 || h.Status != "degraded" || !strings.Contains(h.Parts["encoder"], "set aside") {
		t.Errorf("stats = %+v, health = %+v", stats, h)
	}
	if checkup := must(e.Check(ctx))(t); len(checkup.Problems) != 1 || !strings.Contains(checkup.Problems[0], receipt.IDs[7]) {
		t.Errorf("check = %+v", checkup)
	}
	if got := enginetest.Ask(t, e, memory.Query{User: "u", Text: "Where is the hemlock?", Fill: true}); !strings.Contains(got.Prompt, "gate") || len(got.Degraded) > 0 {
		t.Errorf("answer = %+v", got)
	}

	// A worker tries it again after an hour.
	mended.Store(true)
	clock.Advance(time.Hour)
	cfg.ShortLived = false
	server := enginetest.Open(t, cfg)
	<-encoded
	if stats := statsOf(t, server); stats.SetAside != 0 {
		t.Errorf("stats = %+v", stats)
	}
}

func TestOneUsersFailingSaveSparesTheOthers(t *testing.T) {
	cfg, ctx := enginetest.Config(t), t.Context()
	cfg.Reader = "plain"
	e, db, home := enginetest.Open(t, cfg), recordOf(t, cfg), "I live in Tartu."
	run := func(statement string) {
		if err := db.Write(ctx, func(tx *sqldb.Tx) error { return tx.Exec(statement) }); err != nil {
			t.Fatal(err)
		}
	}
	enginetest.Remember(t, e, memory.Message{User: "ben", Text: "Hello there."})
	run(`CREATE UNIQUE INDEX obstacle ON encodings (user_id)`) // so no second message of Ben's can be saved
	receipt := must(e.Remember(ctx, memory.Message{User: "ana", Text: home}, memory.Message{User: "ben", Text: home}, memory.Message{User: "cy", Text: home}))(t)
	if stats := statsOf(t, e); receipt.Pending != 1 || stats.Facts != 2 || stats.SetAside != 1 {
		t.Errorf("receipt = %+v, stats = %+v", receipt, stats)
	}
	run(`DROP INDEX obstacle`)
	if err := e.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	if stats := statsOf(t, e); stats.Facts != 3 || stats.SetAside != 0 {
		t.Errorf("after a flush, stats = %+v", stats)
	}
}

func TestAFailureToWeighLeavesMessagesToBeReadAgain(t *testing.T) {
	cfg, clock := enginetest.Config(t), enginetest.NewClock(time.Now())
	cfg.Clock = clock.Now
	e, models := openSlow(t, cfg, &stall{})
	enginetest.Remember(t, e, movedTo("Tartu"))
	models.weighed = errors.New("out of order")
	clock.Advance(time.Second)
	enginetest.Remember(t, e, movedTo("Ghent"))
	if stats, h := statsOf(t, e), e.Health(t.Context()); stats.Rereading != 1 || !strings.Contains(h.Parts["reader"], "out of order") {
		t.Errorf("stats = %+v, health = %+v", stats, h)
	}
	models.weighed = nil
	clock.Advance(time.Minute)
	if err := e.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	if stats := statsOf(t, e); stats.Rereading != 0 {
		t.Errorf("stats = %+v", stats)
	}
	wantHome(t, e, "Ghent")
}

func TestTracesOutlastAFailureToSaveThem(t *testing.T) {
	cfg := enginetest.Config(t)
	var blocked atomic.Bool
	ctx := sqldb.WithFault(t.Context(), func(query string) error {
		if blocked.Load() && strings.HasPrefix(query, "INSERT INTO traces") {
			return context.DeadlineExceeded // as behind a long write
		}
		return nil
	})
	e, other := must(engine.Open(ctx, cfg))(t), enginetest.Open(t, cfg)
	defer e.Close()
	enginetest.Remember(t, e, numberedNotes(3)...)
	blocked.Store(true)
	var ids []string
	for _, text := range []string{"crate 1", "crate 2"} {
		ids = slices.Insert(ids, 0, enginetest.Ask(t, e, memory.Query{User: "u", Text: text}).TraceID)
		must(e.Trace(ctx, memory.Item{User: "u", ID: ids[0]}))(t)
	}
	want := func(e *engine.Engine, ids ...string) {
		t.Helper()
		got := must(e.Traces(ctx, memory.Owner{User: "u"}))(t).Items
		if !slices.EqualFunc(got, ids, func(trace memory.Trace, id string) bool { return trace.ID == id }) {
			t.Errorf("got %d traces, want %q", len(got), ids)
		}
	}
	want(e, ids...)
	want(other)
	blocked.Store(false)
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	want(other, ids...)
}

func TestHealthSaysThatTheRecordCannotBeWritten(t *testing.T) {
	e := enginetest.NewPlain(t)
	full := sqldb.WithFault(t.Context(), func(query string) error {
		if strings.HasPrefix(query, "INSERT") {
			return memory.Errorf(memory.ErrUnavailable, "store", "the disk is full")
		}
		return nil
	})
	if h := e.Health(t.Context()); h.Status != "ok" {
		t.Errorf("at first, health = %+v", h)
	}
	if _, err := e.Remember(full, numberedNotes(1)...); !errors.Is(err, memory.ErrUnavailable) {
		t.Errorf("a write gives %v", err)
	}
	if h := e.Health(full); h.Status != "degraded" || !strings.Contains(h.Parts["record"], "the disk is full") {
		t.Errorf("health = %+v", h)
	}
	if h := e.Health(t.Context()); h.Status != "ok" {
		t.Errorf("with room again, health = %+v", h)
	}
}
