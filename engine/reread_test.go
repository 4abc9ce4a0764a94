package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// learnedConfig skips the test if the learned reader's model cannot be had.
func learnedConfig(t *testing.T) engine.Config {
	embedtest.Local(t)
	return enginetest.Config(t)
}

func openPlain(t *testing.T, cfg engine.Config) *engine.Engine {
	cfg.Reader = "plain"
	return enginetest.Open(t, cfg)
}

func tellInTurn(t *testing.T, e *engine.Engine, texts ...string) {
	for _, text := range texts {
		enginetest.Remember(t, e, memory.Message{User: "u", Text: text})
	}
}

func wantRereading(t *testing.T, e *engine.Engine, want int) {
	t.Helper()
	if stats, health := userStats(t, e, "u"), e.Health(t.Context()); stats.Rereading != want || health.Backlogs["rereading"] != want {
		t.Errorf("stats has %d to read again and health %d, want %d", stats.Rereading, health.Backlogs["rereading"], want)
	}
}

// inRecord writes to the record behind the engines' backs.
func inRecord(t *testing.T, cfg engine.Config, fn func(*sqldb.Tx) error) {
	t.Helper()
	var db *sqldb.DB
	if r := cfg.Record; r != nil {
		db = must(sqldb.OpenPostgres(t.Context(), r, r.Schema(), r.Connections()))(t)
	} else {
		db = must(sqldb.OpenSQLite(t.Context(), cfg.Dir))(t)
	}
	defer db.Close()
	succeeds(t)(nil, db.Write(t.Context(), fn))
}

func countingEmbedder(cfg *engine.Config) *atomic.Int64 {
	var n atomic.Int64
	cfg.Embedder = hookedEmbedder{cfg.Embedder, func(_ context.Context, texts []string) error {
		n.Add(int64(len(texts)))
		return nil
	}}
	return &n
}

func TestThePlainReaderFollowsChanges(t *testing.T) {
	for _, c := range []struct {
		old, later string
		want       memory.FactStatus
	}{
		{"I live in Porto.", "I moved to Ghent.", memory.FactReplaced},
		{"I work at Acme.", "I quit Acme.", memory.FactReplaced},
		{"I'm vegan.", "I'm not vegan any more.", memory.FactReplaced},
		{"I love jazz.", "I hate jazz now.", memory.FactReplaced},
		{"We use npm.", "We switched from npm to pnpm.", memory.FactReplaced},
		{"My locker number is 12.", "My locker number is 40.", memory.FactReplaced},
		{"I love jazz.", "I love opera.", memory.FactCurrent},
		{"I love red wine.", "I sold my red car.", memory.FactCurrent},
		{"I'm allergic to peanuts.", "I'm allergic to cats now.", memory.FactCurrent},
		{"Always use pnpm.", "Never use npm.", memory.FactCurrent},
		{"My locker number is 12.", "My room number is 40.", memory.FactCurrent},
	} {
		e := openPlain(t, enginetest.Config(t))
		tellInTurn(t, e, c.old, c.later)
		if got := factSaying(t, e, "u", c.old).Status; got != c.want {
			t.Errorf("after %q, %q is %s, want %s", c.later, c.old, got, c.want)
		}
	}
}

func TestANewerReaderReadsAgainQuietly(t *testing.T) {
	cfg, ctx := learnedConfig(t), t.Context()
	tellInTurn(t, openPlain(t, cfg), "I live in Porto.", "I moved to Ghent.", "I'm a beekeeper.", "I relocated to Oslo last week.")

	embedded := countingEmbedder(&cfg)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	cfg.Webhooks = engine.Webhooks{URLs: []string{receiver.URL}, Secret: "a secret that is long enough"}
	e := enginetest.Open(t, cfg)
	if answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "Where do I live?"}); len(answer.Degraded) != 0 {
		t.Errorf("a query is degraded by %q", answer.Degraded)
	}
	embedded.Store(0) // the first query measures the embedder
	wantRereading(t, e, 4)
	if !must(e.Behind(ctx, memory.Owner{User: "u"}))(t) {
		t.Error("there is nothing to catch up on")
	}
	// Without its links, each replacement is found for the first time.
	inRecord(t, cfg, func(tx *sqldb.Tx) error { return tx.Exec(`DELETE FROM claim_links`) })
	e = enginetest.Open(t, cfg)

	succeeds(t)(nil, e.Flush(ctx))
	wantRereading(t, e, 0)
	factSaying(t, e, "u", "beekeeper") // which the plain reader misses
	if factSaying(t, e, "u", "Porto").Status != memory.FactReplaced {
		t.Errorf("facts: %q", ledgerOf(t, e, "u"))
	}
	if n, told := embedded.Load(), e.Health(ctx).Backlogs["webhooks"]; n != 0 || told != 0 {
		t.Errorf("it embedded %d texts and queued %d webhooks", n, told)
	}
	wantHealthy(t, e)

	inRecord(t, cfg, func(tx *sqldb.Tx) error {
		return tx.Exec(`UPDATE readings SET version = ?`, int(reader.LearnedVersion-1))
	})
	wantRereading(t, e, 4)
	wantRereading(t, openPlain(t, cfg), 0)
	inRecord(t, cfg, func(tx *sqldb.Tx) error {
		return tx.Exec(`UPDATE readings SET version = ?`, int(reader.LearnedVersion+1))
	})
	wantRereading(t, e, 0)
}

func TestWhoReadsAgain(t *testing.T) {
	const notes = 40
	filled := func(t *testing.T) engine.Config {
		cfg := learnedConfig(t)
		enginetest.Remember(t, openPlain(t, cfg), numberedNotes(notes)...)
		return cfg
	}
	t.Run("a short-lived writer, a little", func(t *testing.T) {
		e := enginetest.Open(t, filled(t))
		tellInTurn(t, e, "Hello.")
		if n := userStats(t, e, "u").Rereading; n == 0 {
			t.Error("one write read them all")
		}
		// A busy machine may run out of patience with a batch.
		for i := 0; userStats(t, e, "u").Rereading == notes; i++ {
			if tellInTurn(t, e, fmt.Sprint("Hello ", i)); i == 50 {
				t.Fatal("writes read none")
			}
		}
	})
	t.Run("a worker", func(t *testing.T) {
		cfg := filled(t)
		cfg.ShortLived = false
		e := enginetest.Open(t, cfg)
		for poll, patience := time.Tick(20*time.Millisecond), time.After(time.Minute); userStats(t, e, "u").Rereading > 0; {
			select {
			case <-poll:
			case <-patience:
				t.Fatal("some are still to be read again")
			}
		}
	})
	t.Run("reindex", func(t *testing.T) {
		cfg := filled(t)
		succeeds(t)(nil, engine.Reindex(t.Context(), cfg))
		wantRereading(t, enginetest.Open(t, cfg), 0)
	})
}

func TestNewVectorsLeaveAReadingAlone(t *testing.T) {
	cfg := learnedConfig(t)
	e := enginetest.Open(t, cfg)
	tellInTurn(t, e, "I'm a beekeeper.")
	want := ledgerOf(t, e, "u")

	plain := cfg
	plain.Reader = "plain"
	succeeds(t)(nil, engine.Reindex(t.Context(), plain))
	if got := ledgerOf(t, e, "u"); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	wantRereading(t, e, 0)

	// Not even the same reader reads it again: its claim would come back.
	inRecord(t, cfg, func(tx *sqldb.Tx) error {
		if err := tx.Exec(`DELETE FROM claims`); err != nil {
			return err
		}
		return episodic.EnqueueAll(tx)
	})
	e = enginetest.Open(t, cfg)
	succeeds(t)(nil, e.Flush(t.Context()))
	if stats := userStats(t, e, "u"); stats.Facts != 0 || stats.Pending != 0 {
		t.Errorf("stats = %+v", stats)
	}
}

func TestWithoutItsModelTheReaderIsPlainUntilItIsBack(t *testing.T) {
	cfg, ctx, clock := learnedConfig(t), t.Context(), enginetest.NewClock(exportDay)
	var log bytes.Buffer
	cfg.Clock, cfg.Logger, cfg.Embedding.ModelDir = clock.Now, slog.New(slog.NewTextHandler(&log, nil)), t.TempDir()
	e := enginetest.Open(t, cfg)
	tellInTurn(t, e, "I'm allergic to peanuts.", "I'm a beekeeper.")
	clock.Advance(time.Hour)
	succeeds(t)(nil, e.Flush(ctx))
	if h := e.Health(ctx); h.Status != "degraded" || !h.Ready || !strings.HasPrefix(h.Parts["reader"], "failing") {
		t.Errorf("health = %+v", h)
	}
	if n := strings.Count(log.String(), "reader's model"); n != 1 {
		t.Errorf("%d warnings:\n%s", n, &log)
	}
	if f := factSaying(t, e, "u", "peanuts"); f.Rule != memory.RuleSafety || userStats(t, e, "u").Facts != 1 {
		t.Errorf("facts: %q", ledgerOf(t, e, "u"))
	}

	cfg.Embedding.ModelDir = ""
	e = enginetest.Open(t, cfg)
	wantRereading(t, e, 2)
	succeeds(t)(nil, e.Flush(ctx))
	if h := e.Health(ctx); h.Status != "ok" || h.Parts["reader"] != "ok" || userStats(t, e, "u").Facts != 2 {
		t.Errorf("health = %+v, facts %q", h, ledgerOf(t, e, "u"))
	}
}

func questionAndAnswer() (question, answer memory.Message) {
	question = memory.Message{User: "u", ID: "q", Session: "s", Role: memory.RoleAssistant, Text: "Which city do you live in?", Time: exportDay}
	return question, memory.Message{User: "u", ID: "a", Session: "s", Text: "Porto", Time: exportDay.Add(time.Minute)}
}

func askedInClaims(t *testing.T, cfg engine.Config) (asked []string) {
	inRecord(t, cfg, func(tx *sqldb.Tx) (err error) {
		asked, err = sqldb.Column[string](tx, `SELECT asked FROM claims WHERE asked <> ''`)
		return err
	})
	return asked
}

func TestAShortAnswerIsReadAgainWhenItsQuestionComesLate(t *testing.T) {
	cfg := learnedConfig(t)
	embedded := countingEmbedder(&cfg)
	e := enginetest.Open(t, cfg)
	question, answer := questionAndAnswer()
	enginetest.Remember(t, e, answer)
	enginetest.Remember(t, e, question)
	if asked := askedInClaims(t, cfg); !slices.Equal(asked, []string{question.Text}) || embedded.Load() != 2 {
		t.Errorf("it answers %q, and %d texts were embedded", asked, embedded.Load())
	}
	wantHealthy(t, e)
}

func TestADeferredImportEndsWithTheSameFacts(t *testing.T) {
	var lines strings.Builder
	for i, turn := range slices.Backward([][2]string{
		{"assistant", "Which city do you live in?"}, {"user", "Porto"}, {"user", "I'm allergic to peanuts."}, {"user", "I moved to Ghent last week."},
	}) {
		fmt.Fprintf(&lines, `{"user": "u", "id": "m%d", "session": "s", "role": %q, "text": %q, "time": "2025-01-01T10:0%d:00Z"}`+"\n", i, turn[0], turn[1], i)
	}
	direct, deferred := enginetest.Open(t, learnedConfig(t)), enginetest.Open(t, learnedConfig(t))
	importText(t, direct, lines.String(), memory.Import{})
	if got := importText(t, deferred, lines.String(), memory.Import{Defer: true}); got.Pending != 4 {
		t.Fatalf("got %+v", got)
	}
	succeeds(t)(nil, deferred.Flush(t.Context()))
	if got, want := ledgerOf(t, deferred, "u"), ledgerOf(t, direct, "u"); !strings.Contains(fmt.Sprint(want), "Which city") || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
