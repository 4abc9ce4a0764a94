package graphmem_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/memory"
)

func TestAssociations(t *testing.T) {
	db := sqltest.Open(t)
	held, seen := graphmem.Associations{}, int64(0)
	// step makes one write, catches up, and checks what a close match of message 1 reaches.
	step := func(want string, fn func(*journal.Write) error) {
		t.Helper()
		sqltest.Write(t, db, func(tx *sqldb.Tx) error {
			user, err := journal.Ensure(tx, "", "u")
			if err != nil {
				return err
			}
			w, err := journal.Begin(tx, user.ID)
			if err == nil {
				err = fn(w)
			}
			if err != nil {
				return err
			}
			delta, err := journal.Since(tx, w.User, seen)
			if seen = w.User.Seq; err != nil {
				return err
			}
			return held.CatchUp(tx, delta)
		})
		var keys []memory.Key
		for _, r := range held.Reach([]memory.Match{{Key: 1, Score: 0.9}, {Key: 2, Score: 0.1}}) {
			keys = append(keys, r.Key)
		}
		if fmt.Sprint(keys) != want {
			t.Fatalf("reached %v, want %s", keys, want)
		}
	}
	associate := func(a, b memory.Key, wantAdded bool) func(*journal.Write) error {
		return func(w *journal.Write) error {
			added, err := graphmem.Associate(w, a, b)
			if added != wantAdded {
				t.Errorf("associating %d and %d added an edge: %v", a, b, added)
			}
			return err
		}
	}
	for range 3 {
		step("[]", func(w *journal.Write) error {
			_, _, err := episodic.Append(w, memory.Message{User: "u", Text: "note"}, time.Unix(0, 0))
			return err
		})
	}
	step("[2]", associate(2, 1, true))
	step("[2]", associate(1, 2, false))
	step("[2]", associate(1, 9, false))
	step("[2 3]", associate(1, 3, true))
	step("[3]", func(w *journal.Write) error { return graphmem.Dissociate(w, 1, 2) })
	step("[]", func(w *journal.Write) error {
		if err := episodic.Erase(w, []memory.Key{3}); err != nil {
			return err
		}
		return w.Touch(1)
	})
}
