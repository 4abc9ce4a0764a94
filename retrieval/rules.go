package retrieval

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// ruleShare is the part of the budget for rules other than safety rules.
	ruleShare = 0.25
	// ruleCandidates bounds the rules that are ranked although no signal put them forward.
	ruleCandidates = 128
	// ruleRelevance is what a rule's own relevance of 1 is worth, in logits.
	ruleRelevance = 4
)

// A heldRule is a rule that the query may see, with its message.
type heldRule struct {
	Rule
	source *entry
	// priority is its relevance, to which the ranking adds.
	priority float64
}

func sortRules(rules []heldRule) {
	slices.SortFunc(rules, func(a, b heldRule) int {
		if c := cmp.Or(cmp.Compare(vec.Bit[float32](b.Safety), vec.Bit[float32](a.Safety)), cmp.Compare(b.priority, a.priority)); c != 0 {
			return c
		}
		return cmp.Or(newerFirst(a.source, b.source), cmp.Compare(a.Text, b.Text))
	})
}

func (s *search) gatherRules() {
	s.carried = map[memory.Key][]string{}
	for _, rule := range s.Rules {
		if e := s.entry(rule.Key); rule.Everywhere && e != nil && s.abroad(e) {
			s.carried[e.Key] = append(s.carried[e.Key], rule.Text)
		}
		// A need of the body stays, even if it names what was to be forgotten.
		if e := s.entry(rule.Key); s.visible(e) && (rule.Safety || s.showable(e, rule.Text) == rule.Text) {
			s.held = append(s.held, heldRule{rule, e, rule.Relevance})
		}
	}
	if len(s.held) > ruleCandidates {
		sortRules(s.held)
	}
	for i, rule := range s.held {
		if i < ruleCandidates {
			s.consider(rule.source)
		}
		if c := s.bySlot[rule.source.slot]; c != nil {
			c.rule = true
		}
	}
}

// rankRules puts the safety rules first, and each kind in order of relevance.
func (s *search) rankRules() {
	for i := range s.held {
		rule := &s.held[i]
		rule.priority = math.Inf(-1)
		if c := s.bySlot[rule.source.slot]; c != nil {
			rule.priority = c.logit + ruleRelevance*rule.Relevance
		}
	}
	sortRules(s.held)
}

// packRules adds the rules in order, and returns those that did not fit.
func (s *search) packRules(b *block, budget size) (omitted []*heldRule) {
	limit := budget
	for i := range s.held {
		rule := &s.held[i]
		if !rule.Safety && (i == 0 || s.held[i-1].Safety) {
			limit = b.used.plus(budget.share(ruleShare))
			if len(b.lines) == 0 {
				limit = limit.plus(b.measure(headings[sectionRules] + "\n"))
			}
			limit = size{min(limit.chars, budget.chars), min(limit.tokens, budget.tokens)}
		}
		if len(omitted) > 0 && (len(omitted) >= ruleCandidates || lineChars+utf8.RuneCountInString(rule.Text) > limit.chars-b.used.chars) {
			omitted = append(omitted, rule)
		} else if c, sentences := s.readRule(rule); !b.quote(sectionRules, c, sentences, limit) {
			omitted = append(omitted, rule)
		}
	}
	return omitted
}

// countMissing counts the omitted rules that no other section quoted either.
func (s *search) countMissing(b *block, omitted []*heldRule) int {
	return each.Count(omitted, func(rule *heldRule) bool {
		if !b.quoted[rule.source.Ref] {
			return true
		}
		c, sentences := s.readRule(rule)
		return slices.ContainsFunc(sentences, func(n *sentence) bool { return !b.said[fingerprint(c, n.text, false)] })
	})
}

// readRule places a rule's sentences by its offset, which keeps two rules of
// one message in order.
func (s *search) readRule(rule *heldRule) (c *candidate, sentences []*sentence) {
	c = s.consider(rule.source)
	offset := strings.Index(c.text, rule.Text)
	for i, span := range text.Sentences(rule.Text) {
		sentences = append(sentences, &sentence{text: rule.Text[span.Start:span.End], place: offset + i})
	}
	if rule.Gloss != "" && len(sentences) > 0 && s.mayGloss(rule.source, rule.Gloss) {
		sentences[0].gloss = "(" + rule.Gloss + ") "
	}
	if rule.Inferred && len(sentences) > 0 {
		sentences[0].gloss = "(inferred) " + sentences[0].gloss
	}
	return c, sentences
}
