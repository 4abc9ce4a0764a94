package retrieval

import (
	"slices"
	"sync"
)

// scratch is the tables that a query fills. They are as long as the index, so
// they are reused, and only what a query touched is cleared.
type scratch struct {
	hits    []hit   // by slot
	matched []int32 // the slots with a hit

	shared  []float32 // by slot: rare words in common with the best matches
	sharing []int32

	bySlot []*candidate
	arena  [][]candidate
	made   int // candidates

	byThread []threadMatch
}

// A threadMatch is how a whole session matches the query.
type threadMatch struct {
	keyword float32
	cosine  float32
	count   float32 // of the term being scored
}

const arenaChunk = 64

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func (x *Index) newScratch() *scratch {
	s := scratchPool.Get().(*scratch)
	s.hits, s.shared, s.bySlot = extend(s.hits, len(x.rows)), extend(s.shared, len(x.rows)), extend(s.bySlot, len(x.rows))
	s.byThread = extend(s.byThread, int(x.lastThread)+1)
	return s
}

// extend returns a table of n zeros, given one that is all zeros up to its capacity.
func extend[T any](table []T, n int) []T { return slices.Grow(table[:0], n)[:n] }

func (s *scratch) newCandidate(e *entry) *candidate {
	if s.made == len(s.arena)*arenaChunk {
		s.arena = append(s.arena, make([]candidate, arenaChunk))
	}
	c := &s.arena[s.made/arenaChunk][s.made%arenaChunk]
	s.made++
	c.entry, s.bySlot[e.slot] = e, c
	return c
}

func (s *scratch) release() {
	for _, slot := range s.matched {
		s.hits[slot] = hit{}
	}
	for _, slot := range s.sharing {
		s.shared[slot] = 0
	}
	for i := range s.made {
		c := &s.arena[i/arenaChunk][i%arenaChunk]
		s.bySlot[c.slot], *c = nil, candidate{}
	}
	clear(s.byThread)
	s.matched, s.sharing, s.made = s.matched[:0], s.sharing[:0], 0
	scratchPool.Put(s)
}
