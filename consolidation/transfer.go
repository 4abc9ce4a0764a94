package consolidation

import (
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// EachCandidate calls fn for each time that a pair was proposed as an edge, unless it has become one.
func EachCandidate(tx *sqldb.Tx, user int64, fn func(p Pair, occasion string)) error {
	return tx.Each(`SELECT key, other, occasion FROM candidate_edges c WHERE user_id = ? AND NOT EXISTS (
			SELECT 1 FROM candidate_edges p WHERE p.user_id = c.user_id AND p.key = c.key AND p.other = c.other AND p.pass > 0
		) ORDER BY key, other, occasion`, []any{user}, sqldb.Three(func(a, b memory.Key, occasion string) { fn(Pair{a, b}, occasion) }))
}
