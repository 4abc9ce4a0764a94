package retrieval

import (
	"context"
	"slices"

	"github.com/rem-rag/remrag/memory"
)

const (
	// Originals are opened for this many of the best candidates, up to maxOpened.
	openDepth = 24
	maxOpened = 96
	// inheritedShare is how much of a summary's similarity passes to a source.
	inheritedShare = 0.8
)

// openArchive replaces the text of faded messages near the top with their
// originals, and reports whether there were any. They are the best candidates
// themselves, the sources of the summaries among those, and the turns beside them.
func (s *search) openArchive(ctx context.Context) bool {
	var keys []memory.Key
	summaryOf := map[memory.Key]*candidate{}
	want := func(e *entry) {
		if s.visible(e) && e.Archived && !e.isSummary() && len(keys) < maxOpened && !slices.Contains(keys, e.Key) {
			keys = append(keys, e.Key)
		}
	}
	head := slices.DeleteFunc(slices.Clone(s.candidates[:min(openDepth, len(s.candidates))]), func(c *candidate) bool { return !s.relevant(c) })
	for _, c := range head {
		want(c.entry)
	}
	for _, c := range head {
		for _, key := range c.SourceKeys {
			if want(s.entry(key)); summaryOf[key] == nil {
				summaryOf[key] = c
			}
		}
		want(c.neighbour(1))
		want(c.neighbour(-1))
	}
	if len(keys) == 0 {
		return false
	}
	originals, err := s.Open(ctx, keys)
	if err != nil {
		s.degraded = append(s.degraded, string(memory.SignalArchive))
		return false
	}
	for _, key := range keys {
		if original := originals[key]; original != "" {
			s.restore(s.consider(s.entry(key)), original, summaryOf[key])
		}
	}
	return true
}

// restore gives c its original text. Having no vector, a summary's source takes
// on the summary's similarity as far as it holds the same words of the query.
func (s *search) restore(c *candidate, original string, summary *candidate) {
	c.text, c.sentences = original, nil
	c.hit, c.traits = s.keywords.match(s.Index, original)
	if summary == nil {
		return
	}
	share := float32(1)
	if summary.hit.terms != 0 {
		share = min(1, s.keywords.coverage(c.hit.terms)/s.keywords.coverage(summary.hit.terms))
	}
	c.cosine = max(c.cosine, summary.cosine*inheritedShare*(1+share)/2)
}
