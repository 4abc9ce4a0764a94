package retrieval

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func isIdentifier(word string) bool { return len(word) > 1 && strings.ContainsAny(word, "0123456789") }

// hasIdentifier reports whether a text names something by a code of the same length as this one.
func hasIdentifier(said, like string) bool {
	return slices.ContainsFunc(text.Words(said), func(word string) bool { return len(word) == len(like) && isIdentifier(word) })
}

const (
	// matterTurns is how far after a matter is raised its ticket may be given.
	matterTurns = 4
	// A shorter code than codeBytes is more often an amount, and one in more than codeMessages names no single matter.
	codeBytes, codeMessages = 3, 24
	// latestWords is how many of the last messages on a matter are put first.
	latestWords = 3
)

// leadWithLatest puts the newest word on an order or ticket first, even if it shares no word with the query.
func (s *search) leadWithLatest() {
	if !s.is(reader.Status) {
		return
	}
	mayTell := func(c *candidate) bool { return s.recallable(c.entry) && !c.isSummary() && !s.isQuery(c.text) }
	at := slices.IndexFunc(s.candidates, mayTell)
	if at < 0 || !s.matchesQuery(s.candidates[at], strongCosine) {
		return
	}
	best := s.candidates[at]
	var about []*candidate
	for _, code := range s.codesOf(best) {
		for p := range s.table.Posted(code) {
			if c := s.consider(s.entry(p.Key())); c != nil && mayTell(c) && c.traits.asks < 1 {
				about = each.AppendNew(about, c)
			}
		}
	}
	slices.SortFunc(about, func(a, b *candidate) int { return compareTurns(b.entry, a.entry) })
	top := best.logit
	for i, c := range about[:min(len(about), latestWords)] {
		c.logit, c.linked = top+float64(latestWords-i)/100, 1
	}
	slices.SortFunc(s.candidates, betterFirst)
}

// codesOf returns the codes of the matter that c raises: those that the query
// names or else its own, and those of another sort that the replies give, such as an order's ticket.
func (s *search) codesOf(c *candidate) (codes []string) {
	in := func(said string) []string {
		return each.Where(text.Terms(said), func(term string) bool {
			return isIdentifier(term) && len(term) >= codeBytes && s.frequency(term) <= codeMessages
		})
	}
	if codes = in(c.text); s.keywords.identifiers != 0 {
		asked := text.Terms(s.topic)
		if codes = each.Where(codes, func(code string) bool { return slices.Contains(asked, code) }); len(codes) == 0 {
			return nil
		}
	}
	for offset := 1; offset <= matterTurns && s.visible(c.neighbour(offset)); offset++ {
		next := c.neighbour(offset)
		for _, code := range in(next.Text) {
			sibling := slices.ContainsFunc(codes, func(known string) bool { return len(known) == len(code) })
			if sibling && !slices.Contains(codes, code) {
				return codes // the talk has moved on to the next order
			}
			if !sibling && next.Role != memory.RoleTool {
				codes = append(codes, code)
			}
		}
	}
	return codes
}
