// Package semantic holds what remrag has understood: vectors, facts and
// summaries. Programs use it through package engine.
package semantic

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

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
