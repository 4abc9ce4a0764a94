package retrieval

import (
	"cmp"
	"context"
	"slices"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// The replies among and after this many of the best candidates are read to their ends, up to replyPassages in all.
	replyDepth, replyPassages = 4, 48
	// answeredCosine is a match good enough that nobody need look further.
	answeredCosine = 0.35
)

// readReplies embeds the rest of the likeliest long replies, of which the store
// holds only the opening's vector. It reports whether any passage was a better match.
func (s *search) readReplies(ctx context.Context) (better bool) {
	if s.compare == nil || len(s.candidates) == 0 || !s.is(reader.Recall, reader.List) ||
		!s.asked.Reply && s.candidates[0].byPerson() && s.scale.topCosine >= answeredCosine {
		return false
	}
	var replies []*candidate
	var matches []memory.Match
	var passages []string
	for _, lead := range slices.Clone(s.candidates[:min(len(s.candidates), replyDepth)]) {
		for _, c := range [...]*candidate{lead, s.consider(lead.neighbour(1))} {
			if c == nil || c.Role != memory.RoleAssistant || c.byPerson() || slices.Contains(replies, c) {
				continue
			}
			spans := text.Passages(c.text)
			for _, span := range spans[min(assistantPassages, len(spans)):] {
				if len(passages) < replyPassages {
					replies, matches, passages = append(replies, c), append(matches, memory.Match{Key: c.Key, Span: span}), append(passages, c.text[span.Start:span.End])
				}
			}
		}
	}
	cosines, err := s.compare(ctx, passages)
	if err != nil {
		s.degraded = append(s.degraded, "replies")
	}
	for i, cosine := range cosines {
		c := replies[i]
		matches[i].Score, better = cosine, better || cosine > c.cosine
		c.faded, c.cosine, c.readWhole = append(c.faded, matches[i]), max(c.cosine, cosine), true
		slices.SortStableFunc(c.faded, func(a, b memory.Match) int { return cmp.Compare(b.Score, a.Score) })
	}
	return better
}
