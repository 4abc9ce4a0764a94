// Package semantic holds what remrag has understood: vectors, facts and
// summaries. Programs use it through package engine.
package semantic

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// An Encoding is a memory's embedded passages, with what a [memory.Filter] asks about.
type Encoding struct {
	Key      memory.Key
	Time     time.Time
	Project  string
	Tags     []string
	Passages []memory.Passage
}

// SaveEncoding replaces a memory's encoding, and drops all that was derived from the old one.
func SaveEncoding(w *journal.Write, e Encoding) error {
	tags, err := sqldb.ToJSON(e.Tags)
	if err := cmp.Or(err, DropEncodings(w, e.Key)); err != nil {
		return err
	}
	return w.Exec(`INSERT INTO encodings (user_id, key, at, project, tags, passages) VALUES (?, ?, ?, ?, ?, ?)`,
		w.User.ID, e.Key, e.Time.UnixMicro(), e.Project, tags, PassageBytes(e.Passages))
}

// DropEncodings removes encodings with all that was derived from them.
func DropEncodings(w *journal.Write, keys ...memory.Key) error {
	return cmp.Or(w.ExecOf(`DELETE FROM encodings`, keys), w.Touch(keys...))
}

// DropAllVectors removes every vector in the store, and tells every index.
func DropAllVectors(tx *sqldb.Tx) error {
	return cmp.Or(
		tx.Exec(`UPDATE users SET seq = seq + 1`),
		tx.Exec(`UPDATE encodings SET passages = NULL`),
		tx.Exec(`UPDATE changes SET seq = (SELECT seq FROM users WHERE id = changes.user_id)`),
	)
}

// ChangedEncodings calls fn for each encoding in d, in order of arrival.
func ChangedEncodings(tx *sqldb.Tx, d journal.Delta, fn func(Encoding)) error {
	where, args := d.Where()
	return tx.Each(`SELECT key, at, project, tags, passages FROM encodings WHERE `+where+` ORDER BY key`, args, func(row sqldb.Row) error {
		var (
			e       Encoding
			key, at int64
			tags    string
			packed  []byte
		)
		err := row.Scan(&key, &at, &e.Project, &tags, &packed)
		if err == nil {
			e.Key, e.Time = memory.Key(key), sqldb.JoinTime(at, 0)
			e.Passages, err = unpackPassages(packed)
		}
		if err = errors.Join(err, sqldb.FromJSON(tags, &e.Tags)); err != nil {
			return fmt.Errorf("read the encoding of memory %d: %w", key, err)
		}
		fn(e)
		return nil
	})
}

// PassageBytes returns passages as an encoding stores them.
func PassageBytes(passages []memory.Passage) []byte {
	var b []byte
	for _, p := range passages {
		for _, n := range []int{p.Start, p.End, len(p.Vector)} {
			b = binary.AppendUvarint(b, uint64(n))
		}
		b = append(b, vec.Bytes(p.Vector)...)
	}
	return b
}

var errDamagedVectors = errors.New("its vectors are damaged; run `remrag reindex`")

func unpackPassages(b []byte) ([]memory.Passage, error) {
	var passages []memory.Passage
	for len(b) > 0 {
		var header [3]int
		for i := range header {
			n, size := binary.Uvarint(b)
			if size <= 0 || n > 1<<30 {
				return nil, errDamagedVectors
			}
			header[i], b = int(n), b[size:]
		}
		width := header[2]
		if width > len(b) {
			return nil, errDamagedVectors
		}
		passages = append(passages, memory.Passage{Span: memory.Span{Start: header[0], End: header[1]}, Vector: vec.FromBytes(b[:width])})
		b = b[width:]
	}
	return passages, nil
}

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

// A faded passage keeps two bits of each element of its vector: the sign, and
// whether it is large. No index holds these. They let a query weigh an archived
// message that it has come upon against those with vectors, without embedding it.
var faintLevels = [4]int8{38, 127, -38, -127} // the best four for a normal distribution

// faintShrink is how much of a cosine survives that rounding.
const faintShrink = 0.94

// Faint returns passages in that form. The results of two calls may be joined.
func Faint(passages []memory.Passage) []byte {
	faint := make([]memory.Passage, len(passages))
	for i, p := range passages {
		squares := each.Sum(p.Vector, func(x int8) float64 { return float64(x) * float64(x) })
		large := math.Sqrt(squares / float64(max(len(p.Vector), 1)))
		packed := make([]byte, (len(p.Vector)+3)/4)
		for j, x := range p.Vector {
			var level byte
			if x < 0 {
				level = 2
			}
			if math.Abs(float64(x)) > large {
				level++
			}
			packed[j/4] |= level << (j % 4 * 2)
		}
		faint[i] = memory.Passage{Span: p.Span, Vector: vec.FromBytes(packed)}
	}
	return PassageBytes(faint)
}

// FaintMatches returns the passages that [Faint] packed, each with an estimate of its cosine with query.
func FaintMatches(key memory.Key, faint []byte, query []int8) ([]memory.Match, error) {
	passages, err := unpackPassages(faint)
	var matches []memory.Match
	vector := make([]int8, len(query))
	for _, p := range passages {
		if len(p.Vector) != (len(query)+3)/4 {
			continue
		}
		for j := range vector {
			vector[j] = faintLevels[byte(p.Vector[j/4])>>(j%4*2)&3]
		}
		matches = append(matches, memory.Match{Key: key, Span: p.Span, Score: min(1, vec.Cosine(query, vector)/faintShrink)})
	}
	return matches, err
}

// A Server holds the vectors of all users, and answers as a [Scan] of each
// would. Package semantic/qdrant makes one. An outage is a [memory.ErrUnavailable].
type Server interface {
	// Width returns that of the index's vectors, or 0 if there is no index.
	Width(ctx context.Context) (int, error)
	Create(ctx context.Context, width int) error
	// Destroy removes the index, if there is one.
	Destroy(ctx context.Context) error

	// Apply returns [memory.ErrNotFound] if there are passages and no index to hold them.
	Apply(ctx context.Context, changes []Change) error
	// Drop removes all of a user's passages.
	Drop(ctx context.Context, user int64) error

	// Search returns the limit passages closest to query, best first, or
	// [memory.ErrNotFound] if there is no index.
	Search(ctx context.Context, user int64, query []int8, filter memory.Filter, limit int) ([]memory.Match, error)
	// Each calls fn for every passage of every user.
	Each(ctx context.Context, fn func(user int64, key memory.Key, span memory.Span)) error
}

// A Change replaces all that some keys of one user hold.
type Change struct {
	Tenant string
	User   int64
	Keys   []memory.Key
	// Encodings is what those keys hold now. A key that has none holds nothing.
	Encodings []Encoding
}

// Width returns that of the record's vectors, or 0 if it has none.
func Width(tx *sqldb.Tx) (int, error) {
	packed, err := sqldb.Optional[[]byte](tx, `SELECT passages FROM encodings WHERE length(passages) > 0 LIMIT 1`)
	if packed == nil {
		return 0, err
	}
	passages, err := unpackPassages(packed)
	if err != nil {
		return 0, err
	}
	return len(passages[0].Vector), nil
}
