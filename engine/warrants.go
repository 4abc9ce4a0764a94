package engine

import (
	"maps"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// served counts items of evidence by user and warrant.
type served map[int64]map[memory.Warrant]int

// A warrantTally holds what was served until it is saved with the traces.
type warrantTally struct {
	mu     sync.Mutex
	counts served
}

func (t *warrantTally) add(user int64, warrant memory.Warrant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = served{}
	}
	if t.counts[user] == nil {
		t.counts[user] = map[memory.Warrant]int{}
	}
	t.counts[user][warrant]++
}

func (t *warrantTally) take() served {
	t.mu.Lock()
	defer t.mu.Unlock()
	counts := t.counts
	t.counts = nil
	return counts
}

// save adds one user's counts, unless they have been forgotten meanwhile.
func (s served) save(tx *sqldb.Tx, user int64) error {
	for _, warrant := range slices.Sorted(maps.Keys(s[user])) {
		err := tx.Exec(`INSERT INTO warrants (user_id, warrant, served) SELECT id, CAST(? AS TEXT), CAST(? AS BIGINT) FROM users WHERE id = ?
			ON CONFLICT (user_id, warrant) DO UPDATE SET served = warrants.served + excluded.served`, string(warrant), s[user][warrant], user)
		if err != nil {
			return err
		}
	}
	return nil
}

func countWarrants(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	stats.Warrants = map[memory.Warrant]int{}
	where, args := owners.Where()
	return tx.Each(`SELECT warrant, CAST(SUM(served) AS BIGINT) FROM warrants WHERE `+where+` GROUP BY warrant`, args, func(row sqldb.Row) error {
		var (
			warrant string
			n       int
		)
		err := row.Scan(&warrant, &n)
		stats.Warrants[memory.Warrant(warrant)] = n
		return err
	})
}
