package retrieval

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	defaultK = 10

	// Some memory must reach strongCosine, or match in another way, for anything
	// to be recalled. Others then need only weakCosine, and cosineShare of the
	// best one. Unrelated sentences lie at about 0.05, give or take 0.08.
	strongCosine = 0.22
	weakCosine   = 0.14
	cosineShare  = 0.3
	// likelyAttribute is how well a fact must fit the attribute asked for to count as a match.
	likelyAttribute = 0.4
	// minCoverage is the share of a query's words that counts as a match when
	// the vectors see none.
	minCoverage = 0.2

	// maxSources bounds the sources of a repeated message or of a summary.
	maxSources = 5

	// A replacement is moved ahead of an outdated item among this many of the first.
	leadingItems = 5
	// Among this many, an item is followed by what may have replaced it.
	doubtedItems = 2
)

// An item is a candidate that is chosen as evidence.
type item struct {
	*candidate
	sources []string
	// replacedBy is what outdates this item's best sentence.
	replacedBy *item
	// lead is the sentence by which this item replaces another.
	lead string
	// outcome is set if it was chosen only for being what came of another.
	outcome bool
}

// matchesQuery reports whether c is like the query in absolute terms, at a given
// bar for its cosine. Ranking alone would always find a best memory.
func (s *search) matchesQuery(c *candidate, bar float32) bool {
	v := &c.values
	switch {
	case !s.recallable(c.entry):
		return false
	case s.timeWeights != nil, c.cosine >= bar, c.linked > 0, v[rank.SaidInRange] > 0, v[rank.EventInRange] > 0:
		return true
	case c.hit.terms != 0 && (len(s.Similar) == 0 || c.cosine >= weakCosine || v[rank.Coverage] >= minCoverage || !c.byPerson()):
		return true
	}
	// A short question such as "what do I earn?" has a low cosine even with its answer.
	return v[rank.Attribute] >= likelyAttribute
}

// relevant reports whether c, or the exchange that it is part of, matches the query.
func (s *search) relevant(c *candidate) bool {
	if !s.recallable(c.entry) {
		return false
	}
	if s.matchesQuery(c, min(strongCosine, max(weakCosine, cosineShare*s.scale.topCosine))) {
		return true
	}
	for _, offset := range [...]int{-1, 1} {
		// One person's turns in a row are often on separate matters.
		if e := c.neighbour(offset); e != nil && (e.Role != c.Role || e.Speaker != c.Speaker) {
			if n := s.bySlot[e.slot]; n != nil && s.matchesQuery(n, strongCosine) {
				return true
			}
		}
	}
	return false
}

func (s *search) limit() int { return cmp.Or(max(s.Query.K, 0), defaultK) }

// choose returns the best relevant candidates, without repeats, and what replaced
// the outdated ones among them. Replacements may take the list past the limit.
func (s *search) choose() []*item {
	anyMatch := slices.ContainsFunc(s.candidates, func(c *candidate) bool { return s.matchesQuery(c, strongCosine) })
	var items, replacements []*item
	itemOf := map[*candidate]*item{}
	itemFor := func(c *candidate) *item {
		if itemOf[c] == nil {
			itemOf[c] = &item{candidate: c, sources: s.sourcesOf(c)}
		}
		return itemOf[c]
	}
	for _, c := range s.candidates {
		if slices.Contains(items, itemOf[c]) {
			continue
		}
		if strings.TrimSpace(c.text) == "" || !s.recallable(c.entry) {
			s.drop(c, "aside")
			continue
		}
		if !anyMatch || !s.relevant(c) {
			s.drop(c, "irrelevant")
			continue
		}
		if !s.matters(c.logit, items) && !c.leadsOnFrom(items) {
			s.drop(c, "unlikely")
			if len(items) > 0 && len(s.Linked) > 0 {
				continue
			}
			break
		}
		if s.lookalike(c, items) {
			s.drop(c, "lookalike")
			continue
		}
		if len(items) >= s.limit() {
			s.drop(c, "k")
			break
		}
		// A summary would mostly repeat a source that ranks above it.
		if c.isSummary() && !s.is(reader.Overview) && slices.ContainsFunc(items, func(it *item) bool { return slices.Contains(c.SourceKeys, it.Key) }) {
			s.drop(c, "duplicate")
			continue
		}
		if twin := slices.IndexFunc(items, func(it *item) bool { return it.repeats(c) }); twin >= 0 {
			s.drop(items[twin].absorb(c), "duplicate")
			continue
		}
		it := itemFor(c)
		if next, lead := s.replacement(c); next != nil {
			it.replacedBy = itemFor(next)
			it.replacedBy.lead = lead
			replacements = append(replacements, it.replacedBy)
			// What is true now answers a question about now better than its best match does.
			if len(items) < leadingItems && (s.asked.Latest || !s.asked.Former) && !slices.Contains(items, it.replacedBy) {
				next.logit = c.logit
				items = append(items, it.replacedBy)
			}
		}
		items = append(items, it)
		if len(items) > doubtedItems {
			continue
		}
		if later, lead := s.doubter(c); later != nil && !slices.Contains(items, itemFor(later)) {
			later.logit, itemFor(later).lead = c.logit, lead
			items = append(items, itemFor(later))
		}
	}
	for _, it := range replacements {
		if !slices.Contains(items, it) {
			it.logit = min(it.logit, items[len(items)-1].logit)
			items = append(items, it)
		}
	}
	return items
}

// repeats reports whether two messages say the same thing.
func (c *candidate) repeats(other *candidate) bool {
	return c.traits.terms == other.traits.terms && c.traits.sketch == other.traits.sketch && c.wording() == other.wording()
}

func (c *candidate) wording() string {
	outdated := slices.ContainsFunc(c.statements, func(st Statement) bool { return !st.Until.IsZero() })
	return fingerprint(c, c.text, outdated)
}

// fingerprint ignores case, spacing and final punctuation. Words like
// "yesterday" mean something else on another day, so then the day counts.
func fingerprint(c *candidate, said string, outdated bool) string {
	key := c.label() + "\n" + squeeze(strings.ToLower(strings.TrimRight(said, ".! \n")))
	if c.traits.cues&cueTime != 0 && mentionsTime(said) {
		key += "\n" + day(c.Time)
	}
	if outdated {
		key += "\noutdated"
	}
	return key
}

func mentionsTime(said string) (found bool) {
	table := cueWords()
	text.EachWord(said, func(w []byte) { found = found || table[string(w)]&cueTime != 0 })
	return found
}

// absorb counts a repeat among the item's sources, and returns it.
func (it *item) absorb(repeat *candidate) *candidate {
	if len(it.sources) < maxSources && !repeat.isSummary() {
		it.sources = append(it.sources, repeat.sourceID())
	}
	return repeat
}

// sourceID is the caller's id of a message, or ours if it was given none.
func (e *entry) sourceID() string { return cmp.Or(e.ID, e.Ref) }

// sourcesOf returns a message's own id, or the best few of a summary's.
func (s *search) sourcesOf(c *candidate) []string {
	if !c.isSummary() {
		return []string{c.sourceID()}
	}
	var ranked []*candidate
	for _, key := range c.SourceKeys {
		if source := s.candidate(key); source != nil && source.text != "" {
			ranked = append(ranked, source)
		}
	}
	if len(ranked) == 0 {
		return append([]string{}, c.Sources[:min(len(c.Sources), maxSources)]...)
	}
	slices.SortFunc(ranked, betterFirst)
	return each.Map(ranked[:min(len(ranked), 2)], (*candidate).sourceID)
}

// replacement returns the message and sentence that hold now in place of the
// sentence that c is recalled for. It returns nil if that one still holds, or
// nothing replaced it.
func (s *search) replacement(c *candidate) (next *candidate, lead string) {
	if len(c.statements) == 0 {
		return nil, ""
	}
	seen := []*candidate{c}
	for statement := s.read(c)[0].outdated; statement != nil; {
		by := s.consider(s.entry(statement.By))
		if by == nil || slices.Contains(seen, by) {
			break
		}
		if !strings.Contains(by.text, statement.ByText) { // it has faded from the active text
			by.text, by.sentences = s.showable(by.entry, statement.ByText), nil
		}
		if by.text == "" {
			break
		}
		seen, next, lead = append(seen, by), by, statement.ByText
		said := sentence{text: lead}
		said.mark(by.statements)
		statement = said.outdated
	}
	return next, lead
}

// doubter returns the message and sentence that may have replaced the sentence
// that c is recalled for, or nil.
func (s *search) doubter(c *candidate) (*candidate, string) {
	if s.Doubted == nil {
		return nil, ""
	}
	for _, st := range s.Doubted(c.Key) {
		if strings.Contains(s.read(c)[0].text, st.Text) {
			if by := s.consider(s.entry(st.By)); by != nil && strings.Contains(by.text, st.ByText) {
				return by, st.ByText
			}
		}
	}
	return nil, ""
}

func round(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func (s *search) warrant(it *item) memory.Warrant {
	v := &it.values
	switch {
	case it.rule:
		return memory.WarrantRule
	case it.lead != "" || len(it.statements) > 0 && len(s.read(it.candidate)) > 0 && (it.sentences[0].fact || it.sentences[0].outdated != nil):
		return memory.WarrantFact
	case it.linked > 0:
		return memory.WarrantEdge
	case s.timeWeights != nil || v[rank.SaidInRange] > 0 || v[rank.EventInRange] > 0:
		return memory.WarrantTime
	case it.hit.terms != 0 || len(s.Similar) == 0:
		return memory.WarrantKeyword
	}
	return memory.WarrantSimilarity
}
