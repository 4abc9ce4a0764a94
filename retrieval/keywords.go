package retrieval

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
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
	id   termID // noTerm if the index has never seen it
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
	average := s.averageTerms()
	var threads []int32
	for i, term := range terms {
		if isIdentifier(term.stem) {
			s.keywords.identifiers |= 1 << i
		}
		if s.keywords.totalIDF += term.idf; term.id == noTerm {
			continue
		}
		threads = threads[:0]
		for _, p := range s.postings[term.id] {
			row, h := &s.rows[p.slot()], &s.hits[p.slot()]
			if h.terms == 0 {
				s.matched = append(s.matched, p.slot())
			}
			h.terms |= 1 << i
			h.score += term.idf * saturate(p.count(), float32(row.terms)/average)
			if t := &s.byThread[row.thread]; row.thread != noThread {
				if t.count++; t.count == 1 {
					threads = append(threads, row.thread)
				}
			}
		}
		rarity := idf(len(threads), len(s.threads))
		for _, id := range threads {
			t := &s.byThread[id]
			t.keyword, t.count = t.keyword+rarity*saturate(t.count, 1), 0
		}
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
	t := traitsOf(s, func(spelling []byte) word {
		w, known := x.vocab.words[string(spelling)]
		stem := ""
		if !known { // only in an original from the archive
			if stem, w = describe(string(spelling)); stem != "" {
				w.term = unnumbered
			}
		}
		for i := 0; w.term != noTerm && i < len(k.terms); i++ {
			if k.terms[i].id == w.term || !known && k.terms[i].stem == stem {
				counts[i]++
			}
		}
		return w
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
		if id, ok := x.vocab.terms[stem]; ok && len(x.postings[id]) > 0 {
			terms = append(terms, queryTerm{stem, id, idf(len(x.postings[id]), x.Len())})
		} else if ok {
			unseen = append(unseen, queryTerm{stem, id, idf(1, max(x.Len(), 1))})
		} else {
			unseen = append(unseen, queryTerm{stem, noTerm, idf(1, max(x.Len(), 1))})
		}
	}
	slices.SortStableFunc(terms, func(a, b queryTerm) int { return cmp.Compare(b.idf, a.idf) })
	terms = append(terms, unseen...) // they lower coverage, and may be in the archive
	return terms[:min(len(terms), maxQueryTerms)]
}
