package retrieval

import (
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
	"slices"
)

const (
	// A message of up to shortWords is not understood without its question, and one of up to briefWords without whom it speaks of.
	shortWords, briefWords = 8, 25
	// pronounReach is how many turns back a pronoun's name is looked for.
	pronounReach = 3
)

// completeExchange quotes what an item needs beside it to be understood: a short
// answer's question, a question's answer, or the name that a pronoun stands for.
func (s *search) completeExchange(b *block, it *item, budget size) {
	words, lead := text.CountWords(it.text), &s.read(it.candidate)[0]
	if before := s.otherParty(it.candidate, -1); before != nil && (words <= shortWords || lead.asked != "") {
		if n := s.lastQuestion(before); n != nil {
			b.quote(sectionRecalled, before, []*sentence{n}, budget)
		}
	}
	if after := s.otherParty(it.candidate, 1); after != nil && text.IsQuestion(lead.text) {
		if it.Role == memory.RoleAssistant || text.CountWords(after.text) <= briefWords && s.chance(it.logit) >= leadChance {
			b.quote(sectionRecalled, after, s.quotation(after, ""), budget)
		}
	}
	if words <= briefWords && it.traits.cues&cueThirdPerson != 0 && it.traits.names == 0 {
		if c, n := s.antecedent(it.candidate); n != nil {
			b.quote(sectionRecalled, c, []*sentence{n}, budget)
		}
	}
}

// otherParty returns the turn next to c if someone else said it, and otherwise nil.
func (s *search) otherParty(c *candidate, offset int) *candidate {
	n := s.consider(c.neighbour(offset))
	if n == nil || n.text == "" || n.label() == c.label() || n.Role == memory.RoleTool || n.Role == memory.RoleSystem || isCall(n.entry) {
		return nil
	}
	return n
}

func (s *search) lastQuestion(c *candidate) (last *sentence) {
	for i := range s.read(c) {
		if n := &c.sentences[i]; text.IsQuestion(n.text) && (last == nil || n.place > last.place) {
			last = n
		}
	}
	return last
}

// antecedent returns the nearest earlier sentence that may say whom c speaks of:
// one with a name or, failing that, its speaker's own last words without such a pronoun.
func (s *search) antecedent(c *candidate) (*candidate, *sentence) {
	for back := 1; back <= pronounReach; back++ {
		before := s.consider(c.neighbour(-back))
		if before == nil || before.text == "" || isRaw(before.entry) {
			continue
		}
		own := before.label() == c.label()
		if !own && before.traits.names == 0 || own && before.traits.cues&cueThirdPerson != 0 && before.traits.names == 0 && len(before.statements) == 0 {
			continue
		}
		named := slices.IndexFunc(s.read(before), func(n sentence) bool {
			names, _ := scanPunctuation(n.text)
			return names > 0 || n.fact
		})
		return before, &before.sentences[max(named, 0)]
	}
	return nil, nil
}
