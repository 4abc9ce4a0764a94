package semantic

import (
	"cmp"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// PassagesOf returns the embedded passages of these memories.
func PassagesOf(tx *sqldb.Tx, user int64, keys []memory.Key) (map[memory.Key][]memory.Passage, error) {
	passages := make(map[memory.Key][]memory.Passage, len(keys))
	err := journal.EachOf(tx, `SELECT key, passages FROM encodings`, user, keys, func(row sqldb.Row) error {
		var key int64
		var packed []byte
		err := row.Scan(&key, &packed)
		if err == nil {
			passages[memory.Key(key)], err = unpackPassages(packed)
		}
		return err
	})
	return passages, err
}

// SetPassages replaces a memory's passages, and keeps what was derived from it.
func SetPassages(w *journal.Write, key memory.Key, passages []memory.Passage) error {
	return cmp.Or(w.ExecOf(`UPDATE encodings SET passages = ?`, []memory.Key{key}, PassageBytes(passages)), w.Touch(key))
}
