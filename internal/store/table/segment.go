package table

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"
	"time"
	"unsafe"

	"github.com/rem-rag/remrag/memory"
)

// A Segment is some records in order of key, column by column, with their
// terms in order. Only which of them are dead ever changes.
type Segment[R comparable] struct {
	keys           []memory.Key
	times          []int64
	rows           []R
	scopes, bodies lists[byte]
	terms          lists[byte]
	postings       lists[Posting] // by term

	dead  []bool // nil while none is
	live  int
	first int32    // the slot of its first record
	file  *mapping // nil if it is in the heap
}

// lists holds many lists end to end.
type lists[T any] struct {
	ends  []int64
	items []T
}

func (l *lists[T]) len() int { return len(l.ends) }

func (l *lists[T]) at(i int) []T {
	if i == 0 {
		return l.items[:l.ends[0]:l.ends[0]]
	}
	return l.items[l.ends[i-1]:l.ends[i]:l.ends[i]]
}

func (l *lists[T]) add(list []T) {
	l.items = append(l.items, list...)
	l.ends = append(l.ends, int64(len(l.items)))
}

// At returns the i-th record, which may be dead.
func (s *Segment[R]) At(i int) Ref[R] { return Ref[R]{s, int32(i)} }

// Rows returns the rows of all its records, dead ones too.
func (s *Segment[R]) Rows() []R { return s.rows }

// Bodies returns the bodies of all its records end to end, if each is of this size.
func (s *Segment[R]) Bodies(size int) ([]byte, bool) {
	for i, end := range s.bodies.ends {
		if end != int64((i+1)*size) {
			return nil, false
		}
	}
	return s.bodies.items, true
}

func (s *Segment[R]) find(key memory.Key) (int, bool) {
	// Most segments have one record for each key.
	if i := uint64(key - s.keys[0]); i < uint64(len(s.keys)) && s.keys[i] == key && (i == 0 || s.keys[i-1] != key) {
		return int(i), true
	}
	return slices.BinarySearch(s.keys, key)
}

func (s *Segment[R]) seek(term string) int {
	return sort.Search(s.terms.len(), func(i int) bool { return string(s.terms.at(i)) >= term })
}

// Postings returns its records that have a term.
func (s *Segment[R]) Postings(term string) Postings[R] {
	if i := s.seek(term); i < s.terms.len() && string(s.terms.at(i)) == term {
		return Postings[R]{s, s.postings.at(i)}
	}
	return Postings[R]{s: s}
}

// A Posting is a record's place in its segment, in the high 24 bits, and how often it has a term.
type Posting uint32

const maxCount = 0xff

// Place returns the argument for [Segment.At].
func (p Posting) Place() int { return int(p >> 8) }

// Count returns how often the record has the term, up to 255.
func (p Posting) Count() int { return int(p & maxCount) }

// Postings are the records of one segment that have one term.
type Postings[R comparable] struct {
	s *Segment[R]
	// List is in order of key, and names dead records too.
	List []Posting
}

// All yields the records, the later keys first.
func (p Postings[R]) All() iter.Seq[Ref[R]] {
	return func(yield func(Ref[R]) bool) {
		for _, posting := range slices.Backward(p.List) {
			if r := p.s.At(posting.Place()); r.Live() && !yield(r) {
				return
			}
		}
	}
}

// Len returns the number of records.
func (p Postings[R]) Len() (n int) {
	if p.s.dead == nil {
		return len(p.List)
	}
	for range p.All() {
		n++
	}
	return n
}

// A Ref is a record in a table. What it points to may be a file, so
// nothing of it may be changed, nor kept beyond a change of the table.
type Ref[R comparable] struct {
	s *Segment[R]
	i int32
}

// Live reports whether the record is still in its table.
func (r Ref[R]) Live() bool { return r.s.dead == nil || !r.s.dead[r.i] }

// Slot numbers the record within its table, rising along [Table.Segments].
func (r Ref[R]) Slot() int32 { return r.s.first + r.i }

// Key returns the record's.
func (r Ref[R]) Key() memory.Key { return r.s.keys[r.i] }

// Time returns the record's.
func (r Ref[R]) Time() int64 { return r.s.times[r.i] }

// Row returns the record's.
func (r Ref[R]) Row() *R { return &r.s.rows[r.i] }

// Body returns the record's.
func (r Ref[R]) Body() []byte { return r.s.bodies.at(int(r.i)) }

// Admitted reports whether the record passes a filter. It reads only the columns that can matter, since a scan asks about many.
func (r Ref[R]) Admitted(f *memory.Filter) bool {
	var project string
	var tags []string
	var at time.Time
	if len(r.s.scopes.items) > 0 {
		if scope := r.s.scopes.at(int(r.i)); len(scope) > 0 {
			c := Coder{reading: true, bytes: scope, text: unsafe.String(&scope[0], len(scope))}
			if Text(&c, &project); len(f.Tags) > 0 {
				tags = tagsIn(c)
			}
		}
	}
	if !f.AsOf.IsZero() {
		at = time.UnixMicro(r.Time())
	}
	return f.Admits(project, tags, at)
}

func tagsIn(c Coder) (tags []string) {
	List(&c, &tags, Text)
	return tags
}

func (r *Record[R]) scope() []byte {
	if r.Project == "" && len(r.Tags) == 0 {
		return nil
	}
	return Encode(func(c *Coder) {
		Text(c, &r.Project)
		List(c, &r.Tags, Text)
	})
}

func (r Ref[R]) equals(record *Record[R]) bool {
	return r.Time() == record.Time && *r.Row() == record.Row && bytes.Equal(r.Body(), record.Body) && bytes.Equal(r.s.scopes.at(int(r.i)), record.scope())
}

func (r Ref[R]) kill() {
	if r.s.dead == nil {
		r.s.dead = make([]bool, len(r.s.keys))
	}
	r.s.dead[r.i] = true
	r.s.live--
}

// A builder makes a segment of records that it is given in order of key.
type builder[R comparable] struct {
	*Segment[R]
	posted map[string]*[]Posting
}

func newBuilder[R comparable]() *builder[R] {
	return &builder[R]{new(Segment[R]), map[string]*[]Posting{}}
}

// add returns the posting of the new record, with a count of 0.
func (b *builder[R]) add(key memory.Key, at int64, row R, scope, body []byte) Posting {
	b.keys, b.times, b.rows = append(b.keys, key), append(b.times, at), append(b.rows, row)
	b.scopes.add(scope)
	b.bodies.add(body)
	b.live++
	return Posting(b.live-1) << 8
}

func (b *builder[R]) postingsOf(term string) *[]Posting {
	list := b.posted[term]
	if list == nil {
		list = new([]Posting)
		b.posted[term] = list
	}
	return list
}

func (b *builder[R]) addRecord(r *Record[R]) {
	posting := b.add(r.Key, r.Time, r.Row, r.scope(), r.Body)
	for _, term := range r.Terms {
		list := b.postingsOf(term)
		if n := len(*list); n == 0 || (*list)[n-1].Place() != posting.Place() {
			*list = append(*list, posting+1)
		} else if (*list)[n-1].Count() < maxCount {
			(*list)[n-1]++
		}
	}
}

func (b *builder[R]) finish() *Segment[R] {
	for _, term := range slices.Sorted(maps.Keys(b.posted)) {
		if list := *b.posted[term]; len(list) > 0 {
			slices.Sort(list)
			b.terms.add([]byte(term))
			b.postings.add(list)
		}
	}
	return b.Segment
}

// merge returns the live records of segments as one. Nothing of the dead is left in it.
func merge[R comparable](segments ...*Segment[R]) *Segment[R] {
	refs := slices.Collect((&Table[R]{segments: segments}).All())
	slices.SortFunc(refs, func(a, b Ref[R]) int { return cmp.Or(cmp.Compare(a.Key(), b.Key()), cmp.Compare(a.i, b.i)) })
	b, moved, size := newBuilder[R](), map[*Segment[R]][]Posting{}, 0
	for _, s := range segments {
		moved[s] = make([]Posting, len(s.keys))
	}
	for _, r := range refs {
		size += len(r.Body())
	}
	b.bodies.items = make([]byte, 0, size)
	for _, r := range refs {
		moved[r.s][r.i] = b.add(r.Key(), r.Time(), *r.Row(), r.s.scopes.at(int(r.i)), r.Body())
	}
	for _, s := range segments {
		for i, to := 0, moved[s]; i < s.terms.len(); i++ {
			list := b.postingsOf(string(s.terms.at(i)))
			for _, p := range s.postings.at(i) {
				if s.At(p.Place()).Live() {
					*list = append(*list, to[p.Place()]|p&maxCount)
				}
			}
		}
	}
	return b.finish()
}
