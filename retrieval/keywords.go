package retrieval

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/table"
)

// BM25's parameters. Length counts for less than is usual, since a short turn
// is seldom the informative one.
const (
	bm25K1 = 1.2
	bm25B  = 0.5
)

// maxQueryTerms is the width of a termSet. A longer query keeps its rarest terms.
const maxQueryTerms = 64

// A termSet has a bit for each term of the query.
type termSet uint64

type queryTerm struct {
	stem string
	idf  float32
}

// A hit is how one memory matches the query's terms.
type hit struct {
	terms termSet
	score float32
}

// keywords is the terms of a query.
type keywords struct {
	terms       []queryTerm
	totalIDF    float32
	identifiers termSet // the terms that are codes, such as an order's number
}

// matchKeywords scores every memory and session by BM25.
func (s *search) matchKeywords(terms []queryTerm) {
	s.keywords.terms = terms
	for i, term := range terms {
		if s.keywords.totalIDF += term.idf; isIdentifier(term.stem) {
			s.keywords.identifiers |= 1 << i
		}
	}
	var sessions sync.WaitGroup
	defer sessions.Wait()
	sessions.Go(func() {
		for _, term := range terms {
			s.matchThreads(term)
		}
	})
	for _, segment := range s.table.Segments() {
		s.matchSegment(segment)
	}
}

func (s *search) matchSegment(segment *table.Segment[row]) {
	rows, average := segment.Rows(), s.averageTerms()
	s.hits, s.hitSet = extend(s.hits, len(rows)), extend(s.hitSet, len(rows)/64+1)
	for i, term := range s.keywords.terms {
		for _, p := range segment.Postings(term.stem).List {
			h := &s.hits[p.Place()]
			h.terms |= 1 << i
			h.score += term.idf * saturate(float32(p.Count()), float32(rows[p.Place()].terms)/average)
			s.hitSet[p.Place()/64] |= 1 << (p.Place() % 64)
		}
	}
	for n, set := range s.hitSet {
		for ; set != 0; set &= set - 1 {
			i := n*64 + bits.TrailingZeros64(set)
			if p := segment.At(i); p.Live() {
				s.matched = append(s.matched, match{p, s.hits[i]})
			}
			s.hits[i] = hit{}
		}
	}
	clear(s.hitSet)
}

func (s *search) matchThreads(term queryTerm) {
	var threads []*threadMatch
	var t *threadMatch
	name := uint64(noThread)
	for p := range s.table.Posted(term.stem) {
		switch p.Row().thread {
		case noThread:
			continue
		case name:
		default:
			name = p.Row().thread
			t = &s.byThread[s.threads[name].id]
		}
		if t.count++; t.count == 1 {
			threads = append(threads, t)
		}
	}
	rarity := idf(len(threads), len(s.threads))
	for _, t := range threads {
		t.keyword, t.count = t.keyword+rarity*saturate(t.count, 1), 0
	}
}

func (x *Index) averageTerms() float32 {
	return float32(max(x.totalTerms, 1)) / float32(max(x.Len(), 1))
}

func saturate(count, relativeLength float32) float32 {
	return count * (bm25K1 + 1) / (count + bm25K1*(1-bm25B+bm25B*relativeLength))
}

func idf(matching, total int) float32 {
	return float32(math.Log(1 + (float64(total-matching)+0.5)/(float64(matching)+0.5)))
}

// coverage returns the share of the query, weighted by rarity, that set holds.
func (k *keywords) coverage(set termSet) float32 {
	if set == 0 {
		return 0
	}
	var sum float32
	for ; set != 0; set &= set - 1 {
		sum += k.terms[bits.TrailingZeros64(uint64(set))].idf
	}
	return sum / k.totalIDF
}

// match scores a text that need not be in the index, and returns its traits.
func (k *keywords) match(x *Index, s string) (hit, traits) {
	var counts [maxQueryTerms]float32
	t := traitsOf(s, func(w *word) {
		for i := range k.terms {
			if k.terms[i].stem == w.stem {
				counts[i]++
			}
		}
	})
	var h hit
	for i, term := range k.terms {
		if counts[i] > 0 {
			h.terms |= 1 << i
			h.score += term.idf * saturate(counts[i], float32(t.terms)/x.averageTerms())
		}
	}
	return h, t
}

// queryTerms returns the distinct terms of a query, rarest first. The names of
// speakers are left out unless there is nothing else: people seldom say their own.
func (x *Index) queryTerms(query string, speakers []string) []queryTerm {
	stems := each.Distinct(text.ContentTerms(query))
	topical := each.Where(stems, func(stem string) bool {
		return !slices.ContainsFunc(speakers, func(name string) bool { return slices.Contains(text.Terms(name), stem) })
	})
	if len(topical) > 0 {
		stems = topical
	}
	var terms, unseen []queryTerm
	for _, stem := range stems {
		if n := x.frequency(stem); n > 0 {
			terms = append(terms, queryTerm{stem, idf(n, x.Len())})
		} else {
			unseen = append(unseen, queryTerm{stem, idf(1, max(x.Len(), 1))})
		}
	}
	slices.SortStableFunc(terms, func(a, b queryTerm) int { return cmp.Compare(b.idf, a.idf) })
	terms = append(terms, unseen...) // they lower coverage, and may be in the archive
	return terms[:min(len(terms), maxQueryTerms)]
}
