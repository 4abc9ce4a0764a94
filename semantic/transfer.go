package semantic

import (
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// EachInference calls fn with each of a user's inferred facts, and the key of its source.
func EachInference(tx *sqldb.Tx, user int64, fn func(memory.Key, memory.Inference)) error {
	return tx.Each(`SELECT key, kind, text, quote FROM inferences WHERE user_id = ? ORDER BY key, digest`, []any{user},
		sqldb.Four(func(key memory.Key, kind memory.FactKind, text, quote string) {
			fn(key, memory.Inference{Kind: kind, Text: text, Quote: quote})
		}))
}

// HasSummary reports whether the user has a summary with this id, even one that waits to be rewritten or was retired.
func HasSummary(tx *sqldb.Tx, user int64, id string) (bool, error) {
	return sqldb.Exists(tx, `SELECT key FROM summaries WHERE user_id = ? AND id = ?`, user, id)
}
