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
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/consolidation/importance"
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
	titleWords = 4
	maxQuotes  = 4
	// maxTypical is how many sources a summary is written from.
	maxTypical = 24
	// A quoted sentence is from minQuote to maxQuote bytes long.
	minQuote, maxQuote = 16, 240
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

// grow adds sources to a summary. It reads only those that it quotes so far, and the new ones.
func (p *planner) grow(s semantic.Summary, joiners []*Memory) error {
	var keys []memory.Key
	for _, q := range s.Quotes {
		keys = append(keys, q.Source)
	}
	quoted, err := p.memories(slices.Compact(slices.Sorted(slices.Values(keys))))
	if err != nil {
		return err
	}
	p.Retired = append(p.Retired, s.Key)
	reason := reasonGrown
	if s.Session != "" {
		reason, joiners = reasonFolded, byWorth(joiners)
	}
	p.write(s, joiners, append(quoted, joiners...), reason)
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
	slices.SortStableFunc(readable, func(a, b *Memory) int {
		return cmp.Compare(vec.Bit[float64](byPerson(b.Message)), vec.Bit[float64](byPerson(a.Message)))
	})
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

// telling reports whether a word that is no stopword could name a topic.
func telling(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return len(word) >= 3 && unicode.IsLetter(first) && !importance.Empty(word)
}

// titleOf returns the words that are common among members, and rare elsewhere.
func (p *planner) titleOf(members []*Memory) string {
	type term struct {
		word                string
		holders, last, lead int
		score               float64
	}
	terms, names := map[string]*term{}, map[string]bool{}
	for i, m := range members {
		p.eachTerm(m.Speaker, func(_ []byte, stem string) { names[stem] = true })
		p.eachTerm(opening(m), func(word []byte, stem string) {
			if terms[stem] == nil {
				terms[stem] = &term{word: string(word), last: -1}
			}
			t := terms[stem]
			if t.last != i {
				t.holders, t.last = t.holders+1, i
			}
			// A majority vote picks the spelling to show.
			if t.word == string(word) {
				t.lead++
			} else if t.lead--; t.lead < 0 {
				t.word, t.lead = string(word), 1
			}
		})
	}
	maps.DeleteFunc(terms, func(stem string, t *term) bool { return names[stem] || !telling(t.word) })
	for stem, t := range terms {
		share := float64(t.holders) / float64(max(t.holders, p.Frequencies[stem]))
		t.score = (float64(t.holders) - 0.9) * float64(p.rarity(stem)) * math.Sqrt(share)
	}
	best := slices.SortedFunc(maps.Values(terms), func(a, b *term) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.word, b.word)) })
	var words []string
	for _, t := range best[:min(len(best), titleWords)] {
		words = append(words, t.word)
	}
	title := cmp.Or(strings.Join(words, ", "), "various")
	first, size := utf8.DecodeRuneInString(title)
	return string(unicode.ToUpper(first)) + title[size:]
}

type quote struct {
	source *Memory
	text   string
	terms  map[string]bool
	score  float64
}

// quotesOf picks sentences that bear on the title and differ from each other, in the order said.
func (p *planner) quotesOf(d *Draft) []quote {
	title := map[string]bool{}
	p.eachTerm(d.Title, func(_ []byte, stem string) { title[stem] = true })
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
	slices.SortFunc(chosen, func(a, b quote) int { return inOrderSaid(a.source, b.source) })
	return chosen
}

func shared(a, b map[string]bool) (n int) {
	for term := range a {
		if b[term] {
			n++
		}
	}
	return n
}

// offers scores the sentences of m that could stand in a summary.
func (p *planner) offers(m *Memory, title map[string]bool, base float64) []quote {
	kept := m.Kept
	if c := p.changes[m.Key]; c != nil {
		kept = c.Left
	}
	var offers []quote
	for _, span := range text.Sentences(opening(m)) {
		q := quote{source: m, text: m.Text[span.Start:span.End], terms: map[string]bool{}}
		isFact := slices.IndexFunc(m.Footings, func(f semantic.Footing) bool { return overlap(f.Span, span) })
		outdated := slices.ContainsFunc(m.Footings, func(f semantic.Footing) bool { return overlap(f.Span, span) && !f.Holds() })
		cut := len(m.Text) > readBytes && span.End > readBytes-utf8.UTFMax
		if len(q.text) < minQuote || len(q.text) > maxQuote || outdated || cut || m.Worth.Wrong > m.Worth.Used {
			continue
		}
		p.eachTerm(q.text, func(_ []byte, stem string) { q.terms[stem] = true })
		said := m.Message
		said.Text = q.text
		content, _ := importance.Content(said)
		q.score = base + 0.6*float64(min(2, shared(title, q.terms))) + 0.1*float64(min(8, len(q.terms))) + 0.6*content +
			0.5*vec.Bit[float64](isFact >= 0) + 1.5*vec.Bit[float64](kept.Holds(span)) + vec.Bit[float64](byPerson(m.Message)) - vec.Bit[float64](strings.ContainsAny(q.text, "?:"))
		offers = append(offers, q)
	}
	return offers
}
