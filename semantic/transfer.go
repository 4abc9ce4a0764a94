package semantic

import (
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// EachInference calls fn with each of a user's inferred facts, and the key of its source.
func EachInference(tx *sqldb.Tx, user int64, fn func(memory.Key, memory.Inference)) error {
	return tx.Each(`SELECT key, kind, text, quote FROM inferences WHERE user_id = ? ORDER BY key, digest`, []any{user}, func(row sqldb.Row) error {
		var key memory.Key
		var in memory.Inference
		err := row.Scan(&key, &in.Kind, &in.Text, &in.Quote)
		if err == nil {
			fn(key, in)
		}
		return err
	})
}

// HasSummary reports whether the user has a summary with this id, even one that waits to be rewritten or was retired.
func HasSummary(tx *sqldb.Tx, user int64, id string) (bool, error) {
	keys, err := sqldb.Column[memory.Key](tx, `SELECT key FROM summaries WHERE user_id = ? AND id = ?`, user, id)
	return len(keys) > 0, err
}
