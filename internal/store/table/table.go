// Package table is the one structure that a user's indexes are made of: records
// that are found by key or by term, or scanned. It holds no pointers, so it is
// read in the same way from the heap and from a mapped file.
//
// A table is cut by key into shards. A shard is a stack of immutable segments, of
// which the lowest may be a file. A change marks records as dead and adds a segment.
package table

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/memory"
)

// ShardKeys is how many keys a shard spans. It bounds what one change can cost.
const ShardKeys = 8192

// ShardOf returns the number of the shard that holds a key.
func ShardOf(key memory.Key) int64 { return int64(key) / ShardKeys }

// A Record is part of what an index knows of a memory. A key may have several.
type Record[R comparable] struct {
	Key memory.Key
	// Time, in Unix microseconds, Project and Tags are what a [memory.Filter] asks about.
	Time    int64
	Project string
	Tags    []string
	// Row is what a scan reads. It must hold no pointer and no padding.
	Row  R
	Body []byte
	// Terms find it, and may repeat. They must follow from the other fields.
	Terms []string
}

// A Table holds one user's records. The zero value is empty. Any number of
// goroutines may read it, but none while it changes.
type Table[R comparable] struct {
	shards   map[int64][]*Segment[R]
	segments []*Segment[R] // of all shards, in order
	live     int
}

// Len returns the number of records.
func (t *Table[R]) Len() int { return t.live }

// Segments returns the segments, in order of their shards.
func (t *Table[R]) Segments() []*Segment[R] { return t.segments }

// Clone returns a table that changes apart from t. The two share their records, so it is cheap.
func (t *Table[R]) Clone() (clone Table[R]) {
	for shard, stack := range t.shards {
		for _, s := range stack {
			own := *s
			own.dead = slices.Clone(s.dead)
			clone.set(shard, append(clone.shards[shard], &own))
		}
	}
	clone.renumber()
	return clone
}

// Bytes estimates the heap that t holds, with an allowance for each mapped file.
func (t *Table[R]) Bytes() (n int) {
	const perTable, perSegment, perFile = 300, 400, 32 << 10
	for _, s := range t.segments {
		if n += perSegment + len(s.dead); s.file != nil && mapsFiles {
			n += perFile
			continue
		}
		for _, c := range s.columns() {
			n += c.room
		}
	}
	return n + perTable*min(n, 1)
}

// All yields every record.
func (t *Table[R]) All() iter.Seq[Ref[R]] {
	return func(yield func(Ref[R]) bool) {
		for _, s := range t.segments {
			for i := range s.keys {
				if r := s.At(i); r.Live() && !yield(r) {
					return
				}
			}
		}
	}
}

// Find returns the first record of a key.
func (t *Table[R]) Find(key memory.Key) (Ref[R], bool) {
	for _, s := range t.shards[ShardOf(key)] {
		if i, found := s.find(key); found && s.At(i).Live() {
			return s.At(i), true
		}
	}
	return Ref[R]{}, false
}

// Of returns the records of a key, in the order in which they were put.
func (t *Table[R]) Of(key memory.Key) (refs []Ref[R]) {
	for r, found := t.Find(key); found && int(r.i) < len(r.s.keys) && r.Key() == key; r.i++ {
		refs = append(refs, r)
	}
	return refs
}

// Posted yields the records that have a term, the later keys mostly first.
func (t *Table[R]) Posted(term string) iter.Seq[Ref[R]] {
	return func(yield func(Ref[R]) bool) {
		for _, s := range slices.Backward(t.segments) {
			for r := range s.Postings(term).All() {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Count returns how many records have a term. It stops counting once they are more than enough.
func (t *Table[R]) Count(term string, enough int) (n int) {
	for _, s := range t.segments {
		if n += s.Postings(term).Len(); n > enough {
			break
		}
	}
	return n
}

// Terms yields the terms that have a prefix, less the prefix, once for each
// segment that has them. The later segments come first.
func (t *Table[R]) Terms(prefix string) iter.Seq2[[]byte, Postings[R]] {
	return func(yield func([]byte, Postings[R]) bool) {
		for _, s := range slices.Backward(t.segments) {
			for i := s.seek(prefix); i < s.terms.len(); i++ {
				term := s.terms.at(i)
				if len(term) < len(prefix) || string(term[:len(prefix)]) != prefix {
					break
				}
				if !yield(term[len(prefix):], Postings[R]{s, s.postings.at(i)}) {
					return
				}
			}
		}
	}
}

// Put removes the records of the dropped keys, and replaces those of the keys of
// records. It returns what has gone and what has come, which is nothing for a key
// whose records are the same as before.
func (t *Table[R]) Put(dropped []memory.Key, records []Record[R]) (gone, come []Ref[R]) {
	byKey := make(map[memory.Key][]*Record[R], max(len(dropped), len(records)))
	for _, key := range dropped {
		byKey[key] = nil
	}
	for i := range records {
		byKey[records[i].Key] = append(byKey[records[i].Key], &records[i])
	}
	changed := map[int64]*builder[R]{}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		old := t.Of(key)
		if slices.EqualFunc(old, byKey[key], Ref[R].equals) {
			continue
		}
		for _, r := range old {
			r.kill()
		}
		b := changed[ShardOf(key)]
		if b == nil {
			b = newBuilder[R]()
			changed[ShardOf(key)] = b
		}
		for _, record := range byKey[key] {
			b.addRecord(record)
		}
		gone = append(gone, old...)
	}
	for _, shard := range slices.Sorted(maps.Keys(changed)) {
		added := changed[shard].finish()
		for i := range added.keys {
			come = append(come, added.At(i))
		}
		t.set(shard, settled(append(t.shards[shard], added)))
	}
	if len(changed) > 0 {
		t.renumber()
	}
	return gone, come
}

// settled merges segments until each is mostly alive, and much larger than the one above it.
func settled[R comparable](stack []*Segment[R]) (merged []*Segment[R]) {
	const growth = 4
	for _, s := range stack {
		for n := len(merged); n > 0 && growth*s.live >= merged[n-1].live; n-- {
			s, merged = merge(merged[n-1], s), merged[:n-1]
		}
		if 2*s.live < len(s.keys) {
			s = merge(s)
		}
		if s.live > 0 {
			merged = append(merged, s)
		}
	}
	return merged
}

func (t *Table[R]) set(shard int64, stack []*Segment[R]) {
	if t.shards == nil {
		t.shards = map[int64][]*Segment[R]{}
	}
	t.shards[shard] = stack
}

func (t *Table[R]) renumber() {
	t.segments, t.live = nil, 0
	slots := 0
	for _, shard := range slices.Sorted(maps.Keys(t.shards)) {
		for _, s := range t.shards[shard] {
			s.first, slots = int32(slots), slots+len(s.keys)
			t.segments, t.live = append(t.segments, s), t.live+s.live
		}
	}
}

// NewerFirst orders records by time, and those of one time by key.
func NewerFirst[R comparable](a, b Ref[R]) int {
	return cmp.Or(cmp.Compare(b.Time(), a.Time()), cmp.Compare(b.Key(), a.Key()))
}
