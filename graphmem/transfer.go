package graphmem

import (
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// EachAssociation calls fn once for each edge that [Associate] has added for a user.
func EachAssociation(tx *sqldb.Tx, user int64, fn func(a, b memory.Key)) error {
	return tx.Each(`SELECT key, other FROM associations WHERE user_id = ? AND key < other ORDER BY key, other`, []any{user}, sqldb.Two(fn))
}
