package retrieval

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// The shares of the remaining budget that parts of the block may take.
const (
	sessionShare   = 0.4 // more if recall leaves room
	procedureShare = 0.5
)

const (
	// A quotation grows until it has this many words, to make sense alone.
	quotationWords = 12
	// maxFurther bounds the sentences quoted from a message beyond those.
	maxFurther = 8
	// With less room than leastChars, the block is full.
	leastChars = 24
)

// pack fills the block: rules, then the profile, the session, procedures, and what was recalled.
func (s *search) pack(items []*item) *block {
	budget := budgetOf(s.Query)
	s.rankRules()
	// The parts of a block add up to nearly the size of the whole. In the rare
	// case that the whole is over, pack again with that much less.
	for limit := budget; ; {
		b := s.packWithin(items, limit)
		b.text = b.render()
		over := b.measure(b.text).minus(budget)
		if over.within(size{}) {
			return b
		}
		limit = limit.minus(size{max(over.chars, 0), max(over.tokens, 0)})
	}
}

func (s *search) packWithin(items []*item, budget size) *block {
	b := newBlock(s.Query)
	omitted := s.packRules(b, budget)
	if len(omitted) > 0 { // start again, with room to say so
		b = newBlock(s.Query)
		note, heading := b.measure(omissionNote(len(s.held)+1)), b.measure(headings[sectionRules]+"\n")
		if !b.used.plus(note).plus(heading).within(budget) {
			return b
		}
		b.used = b.used.plus(note)
		if omitted = s.packRules(b, budget); len(b.lines) == 0 {
			b.used = b.used.plus(heading)
		}
	}
	s.packBrief(b, budget, essential)
	s.packProfile(b, budget)
	room := budget.minus(b.used)
	turns := s.sessionTurns()
	s.packTask(b, b.used.plus(room.share(sessionShare)), turns)
	limit := b.used.plus(budget.minus(b.used).share(procedureShare))
	for i, p := range s.Procedures {
		if b.state(sectionProcedures, "task ", p.sentence(), limit) || i == 0 && b.state(sectionProcedures, "task ", p.sentence(), budget) {
			b.quoted[p.ID] = true
		}
	}
	s.packBrief(b, budget, useful)
	s.packRecalled(b, items, budget)
	s.packBrief(b, budget, spare)
	s.packTask(b, budget, turns)

	b.omittedRules = s.countMissing(b, omitted)
	return b
}

func newBlock(q memory.Query) *block {
	b := &block{meter: meter{countTokens: q.MaxTokens > 0}, said: map[string]bool{}, quoted: map[string]bool{}}
	b.used = b.measure(openTag + "\n" + closeTag)
	return b
}

// sessionTurns returns the session's turns that the query may see, newest first.
func (s *search) sessionTurns() []*candidate {
	if s.Session == nil {
		return nil
	}
	var turns []*candidate
	for _, turn := range slices.Backward(s.Session.Turns) {
		if !s.filter.Admits(turn.Project, turn.Tags, turn.Time) {
			continue
		}
		c := &candidate{entry: &entry{Doc: Doc{Episode: turn, Layer: memory.LayerWorking}}}
		if c.text = s.showable(c.entry, turn.Text); c.text == "" {
			continue
		}
		c.hit, c.traits = s.keywords.match(s.Index, turn.Text)
		if s.Standing != nil {
			c.statements = s.Standing(turn.Key)
		}
		turns = append(turns, c)
	}
	return turns
}

// packTask adds what fits of the task state, the scratchpad and the last turns.
// Called again with a higher limit, it adds more.
func (s *search) packTask(b *block, limit size, turns []*candidate) {
	if s.Session == nil {
		return
	}
	state := func(name string, values ...string) {
		for _, value := range values {
			if key := name + value; strings.TrimSpace(value) != "" && !b.said[key] {
				b.said[key] = b.state(sectionSession, name, value, limit)
			}
		}
	}
	task := s.Session.Task
	state("goal: ", task.Goal)
	state("constraint: ", task.Constraints...)
	state("awaiting approval: ", task.Approvals...)
	state("open decision: ", task.Decisions...)
	if len(turns) > 0 {
		b.quote(sectionSession, turns[0], s.quotation(turns[0], ""), limit)
	}
	for _, span := range text.Passages(s.Session.Scratchpad) {
		state("scratchpad: ", s.Session.Scratchpad[span.Start:span.End])
	}
	for paths := range slices.Chunk(task.Paths, 4) {
		state("touched: ", strings.Join(paths, ", "))
	}
	for _, turn := range turns {
		b.quote(sectionSession, turn, s.quotation(turn, ""), limit)
	}
	state("earlier: ", s.Session.Earlier...)
	for _, turn := range turns {
		for i := range min(len(turn.sentences), maxFurther) {
			if b.holds(sectionSession, turn.Key) {
				b.quote(sectionSession, turn, []*sentence{&turn.sentences[i]}, limit)
			}
		}
	}
}

// quotation returns the least that is worth quoting of c: the lead if there is
// one, then its best sentences until they have enough words.
func (s *search) quotation(c *candidate, lead string) []*sentence {
	sentences := s.read(c)
	var chosen []*sentence
	words := 0
	for i := range sentences {
		// A summary's heading dates the rest of it.
		if overlaps(sentences[i].text, lead) || c.isSummary() && sentences[i].place == 0 {
			chosen, words = append(chosen, &sentences[i]), words+sentences[i].words
		}
	}
	if c.isSummary() {
		words = 0
	}
	for i := 0; i < len(sentences) && words < quotationWords; i++ {
		if n := &sentences[i]; !slices.Contains(chosen, n) && (len(chosen) == 0 || n.worth >= sentences[0].worth-worthRange || len(sentences) <= maxFurther) {
			chosen, words = append(chosen, n), words+n.words
		}
	}
	return chosen
}

// A bid is sentences of an item that compete for room in the block.
type bid struct {
	item      *item
	sentences []*sentence
	further   bool    // they add to the item's quotation
	value     float64 // the log of their chance to matter, per character
}

const (
	// worthRange is how far below its best sentence a message is still quoted.
	worthRange = 2
	// furtherCost is how much less likely a further sentence is to matter, in logits.
	furtherCost = 3.5
	// lineChars is about what a line costs beside its sentences.
	lineChars = 20
)

// packRecalled fills the room that is left, by the chance that a quotation
// matters against its length. So the best memories are quoted at length, and
// many others in a sentence or two.
func (s *search) packRecalled(b *block, items []*item, budget size) {
	var bids []bid
	for i, it := range items {
		quotation := s.quotation(it.candidate, it.lead)
		length := lineChars + each.Sum(quotation, func(n *sentence) int { return len(n.text) })
		value := it.logit - math.Log(float64(length))
		if i == 0 {
			value = math.Inf(1)
		}
		bids = append(bids, bid{item: it, sentences: quotation, value: value})
		for j := range min(len(it.sentences), len(quotation)+maxFurther) {
			n := &it.sentences[j]
			if behind := float64(it.sentences[0].worth - n.worth); !slices.Contains(quotation, n) && (behind <= worthRange || len(it.sentences) <= maxFurther) {
				if i > 0 && !s.matters(it.logit-furtherCost, items) && !it.leadsOnFrom(items[:i]) {
					break
				}
				further := it.logit - furtherCost - behind - math.Log(float64(lineChars+len(n.text)))
				bids = append(bids, bid{item: it, sentences: []*sentence{n}, further: true, value: min(further, value)})
			}
		}
	}
	slices.SortStableFunc(bids, func(x, y bid) int { return cmp.Compare(y.value, x.value) })

	in := map[*item]bool{}
	for _, bid := range bids {
		if budget.chars-b.used.chars < leastChars {
			break
		}
		if bid.further && !in[bid.item] {
			continue
		}
		// What is true now goes in before what it replaced.
		if next := bid.item.replacedBy; next != nil && !in[next] {
			in[next] = s.quoteItem(b, next, s.quotation(next.candidate, next.lead), budget)
		}
		if in[bid.item] = s.quoteItem(b, bid.item, bid.sentences, budget) || in[bid.item]; in[bid.item] && !bid.further {
			s.completeExchange(b, bid.item, budget)
		}
	}
}

// quoteItem adds sentences of an item, or failing that the first of them.
func (s *search) quoteItem(b *block, it *item, sentences []*sentence, budget size) bool {
	return b.quote(sectionRecalled, it.candidate, sentences, budget) ||
		len(sentences) > 1 && b.quote(sectionRecalled, it.candidate, sentences[:1], budget)
}
