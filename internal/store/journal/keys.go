package journal

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// keysPerStatement bounds the keys that one statement names.
const keysPerStatement = 256

// inChunks calls fn with a WHERE clause for each chunk of keys, in order.
// Chunks are padded to a power of two, so that few statements are prepared.
func inChunks(user int64, keys []memory.Key, fn func(where string, args []any) error) error {
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(keys))), keysPerStatement) {
		n := 1 << bits.Len(uint(len(chunk)-1))
		args := append(make([]any, 0, n+1), user)
		for i := range n {
			args = append(args, int64(chunk[min(i, len(chunk)-1)]))
		}
		if err := fn(` WHERE user_id = ? AND key IN (?`+strings.Repeat(", ?", n-1)+`)`, args); err != nil {
			return err
		}
	}
	return nil
}

// EachOf runs a SELECT that has no WHERE over the user's rows with these keys, in order of key.
func EachOf(tx *sqldb.Tx, query string, user int64, keys []memory.Key, fn func(sqldb.Row) error) error {
	return inChunks(user, keys, func(where string, args []any) error { return tx.Each(query+where+` ORDER BY key`, args, fn) })
}

// ExecOf runs an UPDATE or DELETE that has no WHERE on the user's rows with these keys.
func (w *Write) ExecOf(statement string, keys []memory.Key, args ...any) error {
	return inChunks(w.User.ID, keys, func(where string, keyArgs []any) error {
		return w.Exec(statement+where, slices.Concat(args, keyArgs)...)
	})
}

// PackNumbers returns numbers that are not negative as a column of uvarints.
func PackNumbers[T ~int | ~int64](numbers []T) []byte {
	var b []byte
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// UnpackNumbers reverses [PackNumbers].
func UnpackNumbers[T ~int | ~int64](b []byte) ([]T, error) {
	var numbers []T
	for len(b) > 0 {
		n, size := binary.Uvarint(b)
		if size <= 0 || T(n) < 0 {
			return nil, errors.New("a list of numbers is damaged; restore a backup")
		}
		numbers, b = append(numbers, T(n)), b[size:]
	}
	return numbers, nil
}
