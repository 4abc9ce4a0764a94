package retrieval

import (
	"cmp"
	"math"
	"slices"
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
			rarity := idf(len(s.postings[term]), s.Len())
			for _, p := range s.postings[term] {
				if p.slot() == seed.slot {
					continue
				}
				if shared[p.slot()] == 0 {
					s.sharing = append(s.sharing, p.slot())
				}
				shared[p.slot()] += weight * rarity * rarity
			}
		}
	}
	best := shortlist{size: feedbackCandidates}
	for _, slot := range s.sharing {
		shared[slot] /= float32(math.Sqrt(float64(5 + s.rows[slot].terms)))
		if e := s.entries[slot]; shared[slot] >= best.bar && s.visible(e) {
			best.offer(e, shared[slot])
		}
	}
	top := best.finish()
	if len(top) == 0 {
		return
	}
	for _, o := range top {
		s.consider(o.entry)
	}
	for _, c := range s.candidates {
		c.feedback = ratio(shared[c.slot], top[0].score)
	}
}

// rareTerms returns the rarest terms of a text that other memories share and
// the query lacks.
func (s *search) rareTerms(said string) []termID {
	var terms []termID
	s.vocab.eachTerm(firstBytes(said, maxQueryBytes), func(term termID) {
		if n := len(s.postings[term]); n > 1 && n <= feedbackFrequency && !slices.Contains(terms, term) &&
			!slices.ContainsFunc(s.keywords.terms, func(t queryTerm) bool { return t.id == term }) {
			terms = append(terms, term)
		}
	})
	slices.SortStableFunc(terms, func(a, b termID) int { return cmp.Compare(len(s.postings[a]), len(s.postings[b])) })
	return terms[:min(len(terms), feedbackTerms)]
}
