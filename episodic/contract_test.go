package episodic_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/memory"
)

var now = time.Date(2025, 3, 1, 9, 0, 0, 0, time.UTC)

func write(t *testing.T, db *sqldb.DB, fn func(*journal.Write) error) error {
	return db.Write(t.Context(), func(tx *sqldb.Tx) error {
		user, err := journal.Ensure(tx, "tenant", "u\x00")
		if err != nil {
			return err
		}
		w, err := journal.Begin(tx, user.ID)
		if err != nil {
			return err
		}
		return fn(w)
	})
}

func TestAMessageIsStoredOnceAndExactly(t *testing.T) {
	db := sqltest.Open(t)
	m := memory.Message{
		User: "u\x00", ID: "id\x00\x01", Text: "nul \x00 and \x01", Session: "s\x00", Role: memory.RoleUser,
		Time: now.In(time.FixedZone("", 13*3600)), Tags: []string{"\x00"}, Metadata: map[string]any{"k": "\x00"},
	}
	var senders sync.WaitGroup
	for range 6 {
		senders.Go(func() {
			err := write(t, db, func(w *journal.Write) error {
				_, _, err := episodic.Append(w, m, now)
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	senders.Wait()
	err := write(t, db, func(w *journal.Write) error {
		stored, err := episodic.After(w.Tx, w.User, 0, 10)
		if err != nil || len(stored) != 1 || !cmp.Equal(stored[0].Message, m) {
			t.Errorf("stored %+v, %v; want only %+v", stored, err, m)
		}
		m.Text += "!"
		_, _, err = episodic.Append(w, m, now)
		return err
	})
	if !errors.Is(err, memory.ErrConflict) {
		t.Errorf("another text under the id gave %v, want a conflict", err)
	}
}

func TestWorkersShareTheBacklogAndTakeOverFromTheDead(t *testing.T) {
	const messages = 40
	db := sqltest.Open(t)
	err := write(t, db, func(w *journal.Write) error {
		for i := range messages {
			e, _, err := episodic.Append(w, memory.Message{Text: fmt.Sprint(i), Time: now}, now)
			if err = errors.Join(err, episodic.Enqueue(w, now, e.Key)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		after time.Duration
		want  int
	}{{0, messages}, {time.Second, 0}, {time.Minute, messages}} {
		var (
			workers sync.WaitGroup
			mu      sync.Mutex
			leases  int
			keys    = map[memory.Key]bool{}
		)
		for range 5 {
			workers.Go(func() {
				sqltest.Write(t, db, func(tx *sqldb.Tx) error {
					at := now.Add(step.after)
					jobs, err := episodic.Lease(tx, episodic.Untouched, at, at.Add(time.Minute), 10)
					mu.Lock()
					defer mu.Unlock()
					for _, job := range jobs {
						leases, keys[job.Key] = leases+1, true
					}
					return err
				})
			})
		}
		if workers.Wait(); leases != step.want || len(keys) != step.want {
			t.Errorf("after %s: %d leases of %d messages, want %d", step.after, leases, len(keys), step.want)
		}
	}
}
