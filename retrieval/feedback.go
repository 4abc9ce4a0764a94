package retrieval

import (
	"cmp"
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
)

const (
	// The rarest feedbackTerms of each of the best feedbackSeeds are followed.
	feedbackSeeds = 5
	feedbackTerms = 12
	// A term in more memories than this ties none of them together.
	feedbackFrequency = 128
	// feedbackCandidates is how many memories enter by feedback alone.
	feedbackCandidates = 8
)

// gatherFeedback takes a second hop: from the best matches to the memories that
// share their rare words, such as a name that the query could not have known.
func (s *search) gatherFeedback(seeds []offer) {
	if len(s.keywords.terms) == 0 {
		return
	}
	shared := s.shared
	for _, seed := range seeds[:min(len(seeds), feedbackSeeds)] {
		// Equals share a place. Otherwise the second would gain more from the first than it gives, and overtake it.
		place := slices.IndexFunc(seeds, func(o offer) bool { return o.score == seed.score })
		weight := 1 / float32(2+place) / float32(math.Sqrt(float64(1+seed.traits.terms)))
		for _, term := range s.rareTerms(seed.Text) {
			for p := range s.table.Posted(term.stem) {
				if p != seed.place {
					shared[p] += weight * term.idf * term.idf
				}
			}
		}
	}
	for p := range shared {
		shared[p] /= float32(math.Sqrt(float64(5 + p.Row().terms)))
		s.follow(p, shared[p])
	}
	top := s.bestLeads(feedbackCandidates, s.visible)
	if len(top) == 0 {
		return
	}
	for _, o := range top {
		s.consider(o.entry)
	}
	for _, c := range s.candidates {
		c.feedback = ratio(shared[c.place], top[0].score)
	}
}

// rareTerms returns the rarest terms of a text that other memories share and
// the query lacks.
func (s *search) rareTerms(said string) []queryTerm {
	var terms []queryTerm
	seen := each.Set(each.Map(s.keywords.terms, func(t queryTerm) string { return t.stem }))
	eachTerm(firstBytes(said, maxQueryBytes), func(w *word) {
		if seen[w.stem] {
			return
		}
		seen[w.stem] = true
		if n := s.table.Count(w.stem, feedbackFrequency); n > 1 && n <= feedbackFrequency {
			terms = append(terms, queryTerm{stem: w.stem, idf: idf(n, s.Len())})
		}
	})
	slices.SortStableFunc(terms, func(a, b queryTerm) int { return cmp.Compare(b.idf, a.idf) })
	return terms[:min(len(terms), feedbackTerms)]
}
