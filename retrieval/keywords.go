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
	// native holds its stems in those other languages in which a memory has them.
	native []string
	idf    float32
}

func (t queryTerm) spellings() []string { return append([]string{t.stem}, t.native...) }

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
		for _, spelling := range term.spellings() {
			for _, p := range segment.Postings(spelling).List {
				if h := &s.hits[p.Place()]; h.terms&(1<<i) == 0 {
					h.terms |= 1 << i
					h.score += term.idf * saturate(float32(p.Count()), float32(rows[p.Place()].terms)/average)
					s.hitSet[p.Place()/64] |= 1 << (p.Place() % 64)
				}
			}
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
	if slices.ContainsFunc(k.terms, func(term queryTerm) bool { return len(term.native) > 0 }) {
		for _, native := range text.NativeStems(s, text.LanguageOf(s)) {
			if i := slices.IndexFunc(k.terms, func(term queryTerm) bool { return slices.Contains(term.native, native) }); i >= 0 {
				counts[i] = max(counts[i], 1)
			}
		}
	}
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
	native := x.nativeStems(query)
	for _, stem := range stems {
		term := queryTerm{stem: stem, native: native[stem], idf: idf(1, max(x.Len(), 1))}
		if n := slices.Max(each.Map(term.spellings(), x.frequency)); n > 0 {
			term.idf = idf(n, x.Len())
			terms = append(terms, term)
		} else {
			unseen = append(unseen, term)
		}
	}
	slices.SortStableFunc(terms, func(a, b queryTerm) int { return cmp.Compare(b.idf, a.idf) })
	terms = append(terms, unseen...) // they lower coverage, and may be in the archive
	return terms[:min(len(terms), maxQueryTerms)]
}

// nativeStems stems a query in each language that the memories are in, since its own is hard to tell from a few words.
// It gives, by each word's usual stem, those that the index holds.
func (x *Index) nativeStems(query string) map[string][]string {
	if text.PlainlyEnglish(query) {
		return nil
	}
	found := map[string][]string{}
	for _, language := range text.Stemmed {
		if x.table.Count(language.Term(), 1) == 0 {
			continue
		}
		for usual, native := range text.NativeStems(firstBytes(query, maxQueryBytes), language) {
			if x.table.Count(native, 1) > 0 {
				found[usual] = each.AppendNew(found[usual], native)
			}
		}
	}
	return found
}
