// Package traces stores how past queries were answered, and how much evidence each warrant has served.
package traces

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Taken is a trace that waits to be saved.
type Taken struct {
	memory.Trace
	// Erasures is the user's count as the query found it. If that has moved, the trace may quote what was erased.
	Erasures int64
}

// Save adds a user's traces and counts of evidence, and keeps only their latest
// traces. It locks the user against an erasure, and reports whether they still exist.
func Save(tx *sqldb.Tx, user int64, taken []Taken, keep int, served map[memory.Warrant]int) (exists bool, err error) {
	erasures, err := sqldb.Column[int64](tx, `UPDATE users SET erasures = erasures WHERE id = ? RETURNING erasures`, user)
	if err != nil || len(erasures) == 0 {
		return false, err
	}
	for _, warrant := range slices.Sorted(maps.Keys(served)) {
		err := tx.Exec(`INSERT INTO warrants (user_id, warrant, served) VALUES (?, ?, ?)
			ON CONFLICT (user_id, warrant) DO UPDATE SET served = warrants.served + excluded.served`, user, string(warrant), served[warrant])
		if err != nil {
			return true, err
		}
	}
	if len(taken) == 0 {
		return true, nil
	}
	var n int64
	if err := tx.Row(`SELECT COALESCE(MAX(n), 0) FROM traces WHERE user_id = ?`, user).Scan(&n); err != nil {
		return true, err
	}
	for _, trace := range taken {
		if trace.Erasures != erasures[0] {
			continue
		}
		body, err := sqldb.ToJSON(trace.Trace)
		if err != nil {
			return true, err
		}
		n++
		if err := tx.Exec(`INSERT INTO traces (user_id, n, id, body) VALUES (?, ?, ?, ?)`, user, n, trace.ID, body); err != nil {
			return true, err
		}
	}
	return true, tx.Exec(`DELETE FROM traces WHERE user_id = ? AND n <= ?`, user, n-int64(keep))
}

// Drop deletes all of a user's traces, since any may quote what is being erased.
func Drop(w *journal.Write) error {
	return cmp.Or(w.MarkErasure(), w.Exec(`DELETE FROM traces WHERE user_id = ?`, w.User.ID))
}

// Find returns a trace, or [memory.ErrNotFound].
func Find(tx *sqldb.Tx, user int64, id string) (memory.Trace, error) {
	return sqldb.JSON[memory.Trace](tx.Row(`SELECT body FROM traces WHERE user_id = ? AND id = ?`, user, id))
}

// List returns a user's traces, newest first.
func List(tx *sqldb.Tx, user int64) ([]memory.Trace, error) {
	return sqldb.All(tx, sqldb.JSON[memory.Trace], `SELECT body FROM traces WHERE user_id = ? ORDER BY n DESC`, user)
}

// CountWarrants adds to stats the evidence that was served, by warrant.
func CountWarrants(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	stats.Warrants = map[memory.Warrant]int{}
	where, args := owners.Where()
	return tx.Each(`SELECT warrant, CAST(SUM(served) AS BIGINT) FROM warrants WHERE `+where+` GROUP BY warrant`, args,
		sqldb.Two(func(warrant memory.Warrant, n int) { stats.Warrants[warrant] = n }))
}
