package retrieval

import (
	"cmp"
	"container/heap"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// scratch is the tables that a query fills. They are reused.
type scratch struct {
	matched []match // in order of slot
	leads   leads

	// These are for the segment being scored, by place: its hits, and a bit for each.
	hits   []hit
	hitSet []uint64

	entries map[memory.Key]*entry
	bySlot  map[int32]*candidate
	shared  map[place]float32 // by the rare words in common with the best matches
	arena   [][]candidate
	made    int // candidates

	byThread []threadMatch
}

// A match is a memory that holds a term of the query.
type match struct {
	place
	hit
}

// A threadMatch is how a whole session matches the query.
type threadMatch struct {
	keyword float32
	cosine  float32
	count   float32 // of the term being scored
}

const arenaChunk = 64

var scratchPool = sync.Pool{New: func() any {
	return &scratch{entries: map[memory.Key]*entry{}, bySlot: map[int32]*candidate{}, shared: map[place]float32{}}
}}

func (x *Index) newScratch() *scratch {
	s := scratchPool.Get().(*scratch)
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
	for i := range s.made {
		s.arena[i/arenaChunk][i%arenaChunk] = candidate{}
	}
	clear(s.matched)
	clear(s.entries)
	clear(s.bySlot)
	clear(s.shared)
	clear(s.byThread)
	s.matched, s.made = s.matched[:0], 0
	scratchPool.Put(s)
}

func findMatch(matched []match, slot int32) (int, bool) {
	return slices.BinarySearchFunc(matched, slot, func(m match, slot int32) int { return cmp.Compare(m.Slot(), slot) })
}

func (s *scratch) hitAt(p place) hit {
	if i, found := findMatch(s.matched, p.Slot()); found {
		return s.matched[i].hit
	}
	return hit{}
}

// A lead is a memory with a score that was worked out without reading it.
type lead struct {
	place
	score float32
}

// leads is a heap, with the best and then the newest on top.
type leads []lead

func (l leads) Len() int      { return len(l) }
func (l leads) Swap(i, j int) { l[i], l[j] = l[j], l[i] }
func (l leads) Less(i, j int) bool {
	return l[i].score > l[j].score || l[i].score == l[j].score && table.NewerFirst(l[i].place, l[j].place) < 0
}
func (l *leads) Push(x any) { *l = append(*l, x.(lead)) }
func (l *leads) Pop() any {
	*l = (*l)[:len(*l)-1]
	return nil
}

// follow notes a lead for bestLeads.
func (s *search) follow(p place, score float32) {
	if p.Admitted(&s.filter) {
		s.leads = append(s.leads, lead{p, score})
	}
}

// bestLeads returns the best few of the leads that pass a test, and reads no more of them than that takes.
func (s *search) bestLeads(size int, passes func(*entry) bool) []offer {
	best, all := shortlist{size: size}, s.leads
	var last lead
	for heap.Init(&s.leads); len(s.leads) > 0; heap.Pop(&s.leads) {
		next := s.leads[0]
		if len(best.offers) >= size && (next.score != last.score || next.Time() != last.Time()) {
			break
		}
		if e := s.peek(next.place); passes(e) {
			best.offers, last = append(best.offers, offer{s.keep(e), next.score}), next
		}
	}
	clear(all)
	s.leads = all[:0]
	return best.finish()
}
