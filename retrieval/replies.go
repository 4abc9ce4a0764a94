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
	answeredCosine            = 0.25 // a match good enough that nobody need look further
)

// readReplies embeds the rest of the likeliest long replies, of which the store
// holds only the opening's vector. It reports whether any passage was a better match.
func (s *search) readReplies(ctx context.Context) (better bool) {
	if s.compare == nil || len(s.candidates) == 0 || s.asked.Need < 0.5 || !s.is(reader.Recall, reader.List, reader.Request) ||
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
			for _, span := range laterPassages(c.text) {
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

// laterPassages returns the passages of a reply that have no vector, those with the most new words first.
func laterPassages(reply string) []memory.Span {
	spans, seen, fresh := text.Passages(reply), map[string]bool{}, map[memory.Span]int{}
	for _, span := range spans {
		text.EachWord(reply[span.Start:span.End], func(word []byte) {
			if !seen[string(word)] {
				seen[string(word)] = true
				fresh[span]++
			}
		})
	}
	spans = spans[min(assistantPassages, len(spans)):]
	slices.SortStableFunc(spans, func(a, b memory.Span) int { return fresh[b] - fresh[a] })
	return spans
}
