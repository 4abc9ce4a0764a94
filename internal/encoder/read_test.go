package encoder

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// An answerReader takes every user's turn for a home that answers the turn before. It first calls its hook.
type answerReader func() error

func (hook answerReader) Read(_ context.Context, turns []reader.Turn) ([]reader.Reading, error) {
	if err := hook(); err != nil {
		return nil, err
	}
	readings := make([]reader.Reading, len(turns))
	for i, turn := range turns {
		_, readings[i] = readertest.User("{{home: [[" + turn.Text + "]]}}")
		if s := &readings[i].Statements[0]; len(turn.Before) > 0 {
			s.Leans, s.Asked, s.Source = true, turn.Before[0].Text, turn.Before[0].Key
		}
	}
	return readings, nil
}

type fixture struct {
	*testing.T
	*Encoder
	now time.Time
}

func newFixture(t *testing.T) *fixture {
	db, err := sqldb.OpenSQLite(t.Context(), t.TempDir())
	f := &fixture{T: t, now: time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC)}
	f.ok(err)
	t.Cleanup(func() { f.ok(db.Close()) })
	f.Encoder = &Encoder{
		DB: db, Minds: mind.NewCache(db, 1<<20), Tasks: background.New(t.Context(), slog.New(slog.DiscardHandler)),
		Clock: func() time.Time { return f.now },
	}
	return f
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(fn func(*journal.Write) error) {
	f.ok(f.DB.Write(f.Context(), func(tx *sqldb.Tx) error {
		w, err := journal.BeginNamed(tx, "", "u")
		if err != nil {
			return err
		}
		return fn(w)
	}))
}

// store puts a turn in the backlog, said some seconds after the clock's time.
func (f *fixture) store(role memory.Role, text string, seconds time.Duration) (jobs []episodic.Job) {
	f.write(func(w *journal.Write) error {
		e, _, err := episodic.Append(w, memory.Message{User: "u", Session: "s", Role: role, Text: text, Time: f.now.Add(seconds * time.Second)}, f.now)
		jobs = []episodic.Job{{User: w.User.ID, Key: e.Key}}
		return errors.Join(err, episodic.Enqueue(w, f.now, e.Key))
	})
	return jobs
}

// wantClaim checks that the store has one claim, with this question.
func (f *fixture) wantClaim(asked string) {
	f.Helper()
	f.ok(f.DB.Read(f.Context(), func(tx *sqldb.Tx) error {
		got, err := sqldb.Column[string](tx, `SELECT asked FROM claims`)
		if len(got) != 1 || got[0] != asked {
			f.Errorf("the claims answer %q, want %q", got, asked)
		}
		return err
	}))
}

// once returns a reader that calls meanwhile in the midst of its first reading.
func once(meanwhile func()) reader.Reader {
	called := false
	return answerReader(func() error {
		if !called {
			called = true
			meanwhile()
		}
		return nil
	})
}

func TestATurnErasedWhileTheNextIsReadLeavesNoCopy(t *testing.T) {
	f := newFixture(t)
	question := f.store(memory.RoleAssistant, "Where do you live?", 0)
	f.Reader = once(func() {
		f.write(func(w *journal.Write) error { return episodic.Erase(w, []memory.Key{question[0].Key}) })
	})
	f.ok(f.Encode(t.Context(), f.store(memory.RoleUser, "Porto", 1)))
	f.wantClaim("")
}

func TestATurnThatComesWhileTheNextIsReadIsNotMissed(t *testing.T) {
	f := newFixture(t)
	f.Reader = once(func() { f.ok(f.Encode(t.Context(), f.store(memory.RoleAssistant, "Where do you live?", 0))) })
	f.ok(f.Encode(t.Context(), f.store(memory.RoleUser, "Porto", 1)))
	f.wantClaim("Where do you live?")
}

func TestAFailedReaderRestsAndNeverWorsensAReading(t *testing.T) {
	f := newFixture(t)
	var failure error
	calls := 0
	f.Reader = answerReader(func() error { calls++; return failure })
	f.ok(f.Encode(t.Context(), f.store(memory.RoleUser, "Porto", 1)))

	failure, calls = errors.New("offline"), 0
	f.ok(f.Encode(t.Context(), f.store(memory.RoleAssistant, "Where do you live?", 0)))
	f.ok(f.Encode(t.Context(), f.store(memory.RoleAssistant, "Lovely.", 2)))
	f.RereadSome(t.Context())
	if f.wantClaim(""); calls != 1 {
		t.Errorf("the reader was tried %d times", calls)
	}

	failure, f.now = nil, f.now.Add(readerRest)
	f.Progress = func(string, int64, int64) {}
	f.ok(f.rereadAll(t.Context()))
	f.wantClaim("Where do you live?")
}
