package semantic

import (
	"cmp"
	"encoding/binary"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A page holds sketches of the claims of pageKeys messages: all that it takes to tell which
// are near another claim. Pages are stored packed, so that a new process need not read the claims.
// A write to a page's claims empties it. It is then worked out from them, until a later write packs it again.
type page struct {
	rows   []sketch
	topics vec.Matrix // row for row
}

type sketch struct {
	claims.Sketch
	micros int64
	n      int
}

const (
	pageKeys = 128
	// maxPacked bounds the pages that one write packs.
	maxPacked = 16
	// sketchBytes is the length of a packed sketch, which its topic follows.
	sketchBytes = 48
)

func pageOf(key memory.Key) int { return int(key / pageKeys) }

func (p *page) add(row sketch, topic []int8) {
	p.rows = append(p.rows, row)
	p.topics.Append(topic)
}

func sketchAll(all []*linkable) *page {
	p := new(page)
	for _, c := range all {
		p.add(sketch{c.prepared.Sketch, c.at.UnixMicro(), c.n}, c.topic)
	}
	return p
}

func (p *page) pack() (body []byte) {
	for i, s := range p.rows {
		topic := vec.Bytes(p.topics.Row(i))
		for _, n := range [...]uint64{uint64(s.Key), uint64(s.Source), s.Words, s.Class, uint64(s.micros), uint64(s.n)<<32 | uint64(len(topic))} {
			body = binary.LittleEndian.AppendUint64(body, n)
		}
		body = append(body, topic...)
	}
	return body
}

// unpackPage returns nil if body is damaged.
func unpackPage(body []byte) *page {
	field := func(i int) uint64 { return binary.LittleEndian.Uint64(body[8*i:]) }
	p := new(page)
	for len(body) > 0 {
		if len(body) < sketchBytes || uint64(len(body)-sketchBytes) < uint64(uint32(field(5))) {
			return nil
		}
		end := sketchBytes + int(uint32(field(5)))
		s := claims.Sketch{Key: memory.Key(field(0)), Source: memory.Key(field(1)), Words: field(2), Class: field(3)}
		p.add(sketch{s, int64(field(4)), int(field(5) >> 32)}, vec.FromBytes(body[sketchBytes:end]))
		body = body[end:]
	}
	return p
}

func readPage(tx *sqldb.Tx, user int64, number int) (*page, error) {
	packed, body := true, []byte(nil) // a page that never had claims has no row
	err := tx.Row(`SELECT packed, body FROM claim_pages WHERE user_id = ? AND page = ?`, user, number).Scan(&packed, &body)
	if p := unpackPage(body); packed && p != nil {
		return p, sqldb.IgnoreMissing(err)
	}
	all, err := readLinkable(tx, user, memory.Key(number*pageKeys), memory.Key((number+1)*pageKeys-1))
	return sketchAll(all), err
}

// emptyPages goes with every change to the claims of these messages.
func emptyPages(w *journal.Write, keys ...memory.Key) error {
	pages := each.Distinct(each.Map(keys, pageOf))
	return each.Try(pages, func(number int) error {
		return w.Exec(`INSERT INTO claim_pages (user_id, page, packed) VALUES (?, ?, 0)
			ON CONFLICT (user_id, page) DO UPDATE SET packed = 0, body = NULL`, w.User.ID, number)
	})
}

// packPages packs some empty pages. It leaves that of the key which was just written, since the next write is likely to go there.
func packPages(w *journal.Write, written memory.Key) error {
	pages, err := sqldb.Column[int](w.Tx, `SELECT page FROM claim_pages WHERE user_id = ? AND packed = 0 AND page <> ? LIMIT ?`, w.User.ID, pageOf(written), maxPacked)
	return cmp.Or(err, each.Try(pages, func(number int) error {
		p, err := readPage(w.Tx, w.User.ID, number)
		return cmp.Or(err, w.Exec(`UPDATE claim_pages SET packed = 1, body = ? WHERE user_id = ? AND page = ?`, p.pack(), w.User.ID, number))
	}))
}
