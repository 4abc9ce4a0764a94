package semantic

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
)

// A Scan is the embedded vector index of one user: an exact search over all
// their passages. The zero value is empty. Readers may run together, but not
// beside Put or Remove.
type Scan struct {
	matrix  vec.Matrix
	rows    []scanRow
	entries map[memory.Key]*scanEntry
	dead    int // rows of removed memories
}

type scanRow struct {
	entry      *scanEntry // nil once removed
	start, end int32
}

type scanEntry struct {
	key          memory.Key
	at           int64
	project      string
	tags         []string
	first, count int32
}

// Put adds e, replacing what its key held.
func (s *Scan) Put(e Encoding) {
	s.Remove(e.Key)
	if len(e.Passages) == 0 {
		return
	}
	if s.entries == nil {
		s.entries = map[memory.Key]*scanEntry{}
	}
	entry := &scanEntry{e.Key, e.Time.UnixMicro(), e.Project, e.Tags, int32(len(s.rows)), int32(len(e.Passages))}
	s.entries[e.Key] = entry
	for _, p := range e.Passages {
		s.matrix.Append(p.Vector)
		s.rows = append(s.rows, scanRow{entry, int32(p.Start), int32(p.End)})
	}
}

// Remove drops the passages of these keys.
func (s *Scan) Remove(keys ...memory.Key) {
	for _, key := range keys {
		if entry, ok := s.entries[key]; ok {
			clear(s.rows[entry.first:][:entry.count])
			s.dead += int(entry.count)
			delete(s.entries, key)
		}
	}
	if s.dead > len(s.rows)/2 {
		s.compact()
	}
}

func (s *Scan) compact() {
	var matrix vec.Matrix
	var rows []scanRow
	for i, row := range s.rows {
		if row.entry == nil {
			continue
		}
		if len(rows) == 0 || rows[len(rows)-1].entry != row.entry {
			row.entry.first = int32(len(rows))
		}
		matrix.Append(s.matrix.Row(i))
		rows = append(rows, row)
	}
	s.matrix, s.rows, s.dead = matrix, rows, 0
}

// Passages returns a memory's passages. The caller must not change their vectors.
func (s *Scan) Passages(key memory.Key) []memory.Passage {
	entry, ok := s.entries[key]
	if !ok {
		return nil
	}
	passages := make([]memory.Passage, entry.count)
	for i := range passages {
		row := int(entry.first) + i
		passages[i] = memory.Passage{Span: s.rows[row].span(), Vector: s.matrix.Row(row)}
	}
	return passages
}

func (r scanRow) span() memory.Span { return memory.Span{Start: int(r.start), End: int(r.end)} }

// Bytes estimates the memory that s holds.
func (s *Scan) Bytes() int { return s.matrix.Bytes() + cap(s.rows)*16 + len(s.entries)*100 }

var scoreBuffers = sync.Pool{New: func() any { return new([]float32) }}

// Search returns the limit passages closest to query, best first.
func (s *Scan) Search(query []int8, filter memory.Filter, limit int) []memory.Match {
	return s.SearchAmong(nil, query, filter, limit)
}

// SearchAmong is Search over the memories in keys, or over all if that is nil.
func (s *Scan) SearchAmong(keys map[memory.Key]bool, query []int8, filter memory.Filter, limit int) []memory.Match {
	buffer := scoreBuffers.Get().(*[]float32)
	defer scoreBuffers.Put(buffer)
	*buffer = s.matrix.Cosines(query, *buffer)
	scores := *buffer

	// Among equals the later statement wins, so that arrival order does not decide.
	better := func(a, b int32) int {
		if scores[a] != scores[b] {
			return cmp.Compare(scores[b], scores[a])
		}
		return cmp.Or(cmp.Compare(s.rows[b].entry.at, s.rows[a].entry.at), cmp.Compare(a, b))
	}
	best := make([]int32, 0, 2*limit)
	floor := float32(-2)
	trim := func() {
		slices.SortFunc(best, better)
		best = best[:min(limit, len(best))]
	}
	for i, score := range scores {
		if score < floor {
			continue
		}
		e := s.rows[i].entry
		if e == nil || keys != nil && !keys[e.key] || !filter.Admits(e.project, e.tags, time.UnixMicro(e.at)) {
			continue
		}
		if best = append(best, int32(i)); len(best) == 2*limit {
			trim()
			floor = scores[best[limit-1]]
		}
	}
	trim()
	return each.Map(best, func(row int32) memory.Match {
		return memory.Match{Key: s.rows[row].entry.key, Span: s.rows[row].span(), Score: scores[row]}
	})
}
