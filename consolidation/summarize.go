package consolidation

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Why a summary was written.
const (
	reasonNew       = "a new topic"
	reasonGrown     = "new messages joined it"
	reasonDrifted   = "its topic was clustered anew"
	reasonRewritten = "a source was erased or corrected"
	reasonFolded    = "a long session was folded"
)

const (
	maxQuotes = 4
	// maxTypical is how many sources a summary is written from.
	maxTypical = 24
	// A quoted sentence is from minQuote to maxQuote bytes long.
	minQuote, maxQuote = 16, 240
	// minQuoteTerms is how many terms it needs. One that states a fact may be shorter, and have one less.
	minQuoteTerms = 2
	// readBytes is how much of each source is read for its title and quotes.
	readBytes = 1200
)

// A Draft is a summary that a plan would write.
type Draft struct {
	semantic.Summary
	Reason string
	// Typical are the sources that it is written from, and the only ones that it may quote.
	Typical []*Memory
	// Vector is that of its text, once the caller has embedded it.
	Vector []int8
}

// Rewrite replaces the extract with a writer's own words, which rest on quotes.
func (d *Draft) Rewrite(title, body string, quotes []semantic.Quote) {
	d.Title, d.Quotes, d.Inferred = title, quotes, true
	d.Text = d.heading() + "\n" + body
}

func (d *Draft) heading() string {
	days := d.Since.Format(time.DateOnly)
	if last := d.Time.Format(time.DateOnly); last != days {
		days += " to " + last
	}
	return fmt.Sprintf("%s (%s).", d.Title, days)
}

// draft adds a summary of members, which are in order of merit, to the plan.
func (p *planner) draft(s semantic.Summary, members []*Memory, reason string) {
	if len(members) == 0 {
		return
	}
	first := members[0]
	s.ID = cmp.Or(s.ID, ids.Derive("s", first.Ref, strconv.Itoa(len(members))))
	s.Project, s.Tags, s.Since, s.Time, s.Title = first.Project, first.Tags, first.Time, first.Time, p.titleOf(members)
	p.write(s, members, members, reason)
}

// grow adds sources to a summary. It reads only those that it quotes so far and
// the new ones, unless these no longer bear its title out.
func (p *planner) grow(s semantic.Summary, joiners []*Memory) error {
	keys := each.Map(s.Quotes, func(q semantic.Quote) memory.Key { return q.Source })
	quoted, err := p.memories(each.Distinct(keys))
	if err != nil {
		return err
	}
	p.Retired = append(p.Retired, s.Key)
	reason := reasonGrown
	if s.Session != "" {
		reason, joiners = reasonFolded, byWorth(joiners)
	}
	readable := append(quoted, joiners...)
	if !p.stillNames(s.Title, readable) {
		members, err := p.memories(s.Sources[:min(len(s.Sources), maxTopic)])
		if err != nil {
			return err
		}
		s.Title = p.titleOf(append(members, joiners...))
	}
	p.write(s, joiners, readable, reason)
	return nil
}

// write adds sources to s, and quotes the best of the readable ones.
func (p *planner) write(s semantic.Summary, sources, readable []*Memory, reason string) {
	s.Sources = slices.Clone(s.Sources)
	for _, m := range sources {
		s.Sources = append(s.Sources, m.Key)
		s.Tags = slices.DeleteFunc(slices.Clone(s.Tags), func(tag string) bool { return !slices.Contains(m.Tags, tag) })
		if m.Time.Before(s.Since) {
			s.Since = m.Time
		}
		if m.Time.After(s.Time) {
			s.Time = m.Time
		}
	}
	readable = slices.Clone(readable)
	standing := func(m *Memory) int { return 2*vec.Bit[int](byPerson(m.Message)) + vec.Bit[int](m.states(whole(m))) }
	slices.SortStableFunc(readable, func(a, b *Memory) int { return standing(b) - standing(a) })
	d := &Draft{Summary: s, Reason: reason, Typical: readable[:min(len(readable), maxTypical)]}
	lines := []string{d.heading()}
	d.Quotes, d.Inferred = nil, false
	for _, q := range p.quotesOf(d) {
		d.Quotes = append(d.Quotes, semantic.Quote{Source: q.source.Key, Text: q.text})
		lines = append(lines, voiceOf(q.source.Message)+q.text)
	}
	d.Text = strings.Join(lines, "\n")
	p.Plan.Summaries = append(p.Plan.Summaries, d)
}

// voiceOf says who said a quoted sentence, unless it was the user.
func voiceOf(m memory.Message) string {
	name := strings.Join(strings.Fields(m.Speaker), " ")
	switch {
	case m.Origin == memory.OriginNote:
		name = "note"
	case !byPerson(m):
		name = string(m.Role)
	case name == "":
		return ""
	}
	return "(" + name + ") "
}

// rarity is a term's inverse document frequency.
func (p *planner) rarity(stem string) float32 {
	return float32(math.Log(1 + float64(p.Indexed+1)/float64(p.Frequencies[stem]+1)))
}

func opening(m *Memory) string { return strings.ToValidUTF8(m.Text[:min(len(m.Text), readBytes)], "") }

// usable returns the sentences at the start of m that a summary may draw on.
func (m *Memory) usable() []memory.Span {
	return slices.DeleteFunc(text.Sentences(opening(m)), func(span memory.Span) bool {
		cut := len(m.Text) > readBytes && span.End > readBytes-utf8.UTFMax
		return cut || m.spoiled(span)
	})
}

// spoiled reports whether a sentence of m is hidden, outdated or judged wrong.
func (m *Memory) spoiled(span memory.Span) bool {
	return m.Worth.Wrong > m.Worth.Used || slices.ContainsFunc(m.Hidden, func(hidden memory.Span) bool { return hidden.Overlaps(span) }) ||
		slices.ContainsFunc(m.Footings, func(f semantic.Footing) bool { return f.Overlaps(span) && !f.Holds() })
}

// states reports whether a span of m states a fact that holds, in words that stand alone.
func (m *Memory) states(span memory.Span) bool {
	return slices.ContainsFunc(m.Footings, func(f semantic.Footing) bool { return f.Overlaps(span) && f.Holds() && !f.Remark && !f.Leans })
}

func whole(m *Memory) memory.Span { return memory.Span{End: len(m.Text)} }

type quote struct {
	source *Memory
	text   string
	terms  map[string]bool
	fact   bool
	score  float64
}

// quotesOf picks sentences that bear on the title and differ from each other.
// Those that state facts lead, and otherwise they are in the order said.
func (p *planner) quotesOf(d *Draft) []quote {
	title := each.Set(p.terms(d.Title))
	var offers []quote
	for rank, m := range d.Typical {
		offers = append(offers, p.offers(m, title, -float64(rank)/maxTypical)...)
	}
	slices.SortStableFunc(offers, func(a, b quote) int { return cmp.Compare(b.score, a.score) })
	limit := min(maxQuotes, 2+len(d.Sources)/8)
	if d.Session != "" {
		limit *= 2
	}
	var chosen []quote
	for _, offer := range offers {
		repeats := slices.ContainsFunc(chosen, func(q quote) bool {
			return q.source == offer.source || 3*shared(q.terms, offer.terms) > 2*len(offer.terms)
		})
		if len(chosen) < limit && !repeats && !namesRelativeDate(offer.text, offer.source.Time) {
			chosen = append(chosen, offer)
		}
	}
	slices.SortFunc(chosen, func(a, b quote) int {
		return cmp.Or(vec.Bit[int](b.fact)-vec.Bit[int](a.fact), inOrderSaid(a.source, b.source))
	})
	return chosen
}

func shared(a, b map[string]bool) int {
	return each.Count(slices.Collect(maps.Keys(a)), func(term string) bool { return b[term] })
}

// offers scores the sentences of m that could stand in a summary.
func (p *planner) offers(m *Memory, title map[string]bool, base float64) []quote {
	kept := m.Kept
	if c := p.changes[m.Key]; c != nil {
		kept = c.Left
	}
	var offers []quote
	passages := m.scoredPassages()
	for _, span := range m.usable() {
		q := quote{source: m, text: m.Text[span.Start:span.End], fact: m.states(span)}
		q.terms = each.Set(each.Where(p.terms(q.text), func(stem string) bool { return !p.speakers[stem] }))
		if len(q.text) > maxQuote || len(q.text) < minQuote && !q.fact || len(q.terms) < minQuoteTerms-vec.Bit[int](q.fact) {
			continue
		}
		passage := passages[max(0, slices.IndexFunc(passages, func(each scoredPassage) bool { return each.Overlaps(span) }))]
		bit := vec.Bit[float64]
		q.score = base + 0.6*float64(min(2, shared(title, q.terms))) + 0.1*float64(min(8, len(q.terms))) + 0.6*passage.given(m.Worth).Content +
			bit(q.fact)*(1+bit(shared(title, q.terms) > 0)) + 1.5*bit(kept.Holds(span)) + bit(byPerson(m.Message)) - bit(strings.ContainsAny(q.text, "?:"))
		offers = append(offers, q)
	}
	return offers
}
