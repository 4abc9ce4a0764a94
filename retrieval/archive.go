package retrieval

import (
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const (
	// The faded passages of this many of the best candidates, and of the turns
	// around them, are weighed, up to maxWeighed messages.
	weighDepth = 64
	maxWeighed = 192
	// Then the originals of this many of the best are opened, up to maxOpened.
	openDepth = 32
	maxOpened = 64
	// inheritedShare is how much of a summary's similarity passes to a source.
	inheritedShare = 0.8
)

// fadedNear returns up to limit archived messages near the top: the best depth
// candidates, the turns within reach of them, and the sources of the summaries
// among them, which it also maps to their summary.
func (s *search) fadedNear(depth, reach, limit int) (keys []memory.Key, summaryOf map[memory.Key]*candidate) {
	summaryOf = map[memory.Key]*candidate{}
	want := func(e *entry) {
		if len(keys) < limit && s.visible(e) && e.Archived && !e.isSummary() && !slices.Contains(keys, e.Key) {
			keys = append(keys, e.Key)
		}
	}
	head := each.Where(s.candidates[:min(depth, len(s.candidates))], s.relevant)
	for _, c := range head {
		want(c.entry)
	}
	for distance := 1; distance <= reach; distance++ {
		for _, c := range head {
			want(c.neighbour(distance))
			want(c.neighbour(-distance))
		}
	}
	for _, c := range head {
		for _, key := range c.SourceKeys {
			if want(s.entry(key)); summaryOf[key] == nil {
				summaryOf[key] = c
			}
		}
	}
	return keys, summaryOf
}

// weighFaded credits the messages near the top with how like the query their
// faded passages are, and ranks again. It reads none of their text.
func (s *search) weighFaded(ctx context.Context) error {
	if s.Faded == nil || len(s.Similar) == 0 {
		return nil
	}
	keys, _ := s.fadedNear(weighDepth, 2, maxWeighed)
	if len(keys) == 0 {
		return nil
	}
	matches, err := s.Faded(ctx, keys)
	for _, match := range matches {
		if match.Score <= s.scale.lowCosine {
			continue
		}
		if c := s.consider(s.entry(match.Key)); c != nil {
			c.faded, c.cosine = append(c.faded, match), max(c.cosine, match.Score)
		}
	}
	s.score()
	return err
}

// openArchive replaces the text of faded messages near the top with their
// originals, and reports whether there were any.
func (s *search) openArchive(ctx context.Context) bool {
	err := s.weighFaded(ctx)
	keys, summaryOf := s.fadedNear(openDepth, 1, maxOpened)
	var originals map[memory.Key]string
	if err == nil && len(keys) > 0 {
		originals, err = s.Open(ctx, keys)
	}
	if err != nil {
		s.degraded = append(s.degraded, string(memory.SignalArchive))
		return false
	}
	for _, key := range keys {
		if original := originals[key]; original != "" {
			s.restore(s.consider(s.entry(key)), original, summaryOf[key])
		}
	}
	return len(keys) > 0
}

// restore gives c its original text. Lacking any vector, a summary's source takes
// on the summary's similarity as far as it holds the same words of the query.
func (s *search) restore(c *candidate, original string, summary *candidate) {
	c.text, c.sentences = s.showable(c.entry, original), nil
	c.hit, c.traits = s.keywords.match(s.Index, original)
	if summary == nil || s.Faded != nil {
		return
	}
	share := float32(1)
	if summary.hit.terms != 0 {
		share = min(1, s.keywords.coverage(c.hit.terms)/s.keywords.coverage(summary.hit.terms))
	}
	c.cosine = max(c.cosine, summary.cosine*inheritedShare*(1+share)/2)
}

// closeness returns how near the passage that holds a sentence comes to c's best, from 0 to 1.
func (c *candidate) closeness(sentence string) float32 {
	// The spans of similar passages point into the active text, and those of faded ones into the original.
	for _, list := range [...]struct {
		text    string
		matches []memory.Match
	}{{c.Text, c.matches}, {c.text, c.faded}} {
		for _, m := range list.matches {
			if m.End <= len(list.text) && m.Start <= m.End && strings.Contains(list.text[m.Start:m.End], sentence) {
				return max(0, 1-(c.cosine-m.Score)/minCosineRange)
			}
		}
	}
	return 0
}
