package encode

import (
	"cmp"
	"slices"

	"github.com/rem-rag/remrag/memory"
)

// maxEvents bounds the events of one message.
const maxEvents = 256

// The outcomes that are read from text.
const (
	OutcomeSuccess = "success"
	OutcomeFailure = "failure"
	OutcomePlanned = "planned"
)

// Events returns one event for each clause of m, in order, and at least one in
// all. A message with its own Action is that one event, and its own Outcome
// replaces any that the text gives. Code blocks are passed over.
func Events(m memory.Message) []memory.Event {
	p := newParser(m)
	var events []memory.Event
	// A message without a clause is small talk, unless it asks or holds a noun.
	bare := memory.Event{Intent: memory.IntentSmallTalk, Actor: p.self.Name, Time: m.Time, Span: memory.Span{End: len(m.Text)}}
	for clauses := range p.sentences() {
		for i, c := range clauses {
			if c.verb != "" {
				events = append(events, p.event(c, p.dateOf(clauses, i), bare))
			} else if first := c.complements[0]; bare.Object == "" && p.at(0).class != greeting {
				bare.Intent, bare.Object, bare.Entities = memory.IntentStates, p.words(first.start, first.end), p.names(0, len(p.tokens))
				bare.Outcome = p.outcome(clause{end: len(p.tokens)})
			}
		}
		if p.asking && len(events) == 0 {
			bare.Intent = memory.IntentAsks
		}
		if len(events) >= maxEvents {
			events = events[:maxEvents]
			break
		}
	}
	if len(events) == 0 {
		events = append(events, bare)
	}
	if m.Action != "" {
		i := max(0, slices.IndexFunc(events, func(e memory.Event) bool { return e.Intent != memory.IntentSmallTalk }))
		events = events[i : i+1]
		events[0].Actor, events[0].Action, events[0].Negated = p.self.Name, m.Action, false
		if events[0].Intent == memory.IntentSmallTalk {
			events[0].Intent = memory.IntentStates
		}
	}
	for i := range events {
		events[i].Outcome = cmp.Or(m.Outcome, events[i].Outcome)
	}
	return events
}

// event fills in what c says over the defaults in e.
func (p *parser) event(c clause, date int, e memory.Event) memory.Event {
	e = memory.Event{
		Intent: p.intent(c), Actor: c.subject.entity.Name, Action: c.verb, Negated: c.negated,
		Outcome: p.outcome(c), Time: e.Time, Entities: p.names(c.start, c.end), Span: p.sentence,
	}
	if e.Actor == "" && c.subject.end > 0 {
		e.Actor = p.words(c.subject.start, c.subject.end)
	}
	if len(c.complements) > 0 {
		first := c.complements[0]
		e.Object = p.words(first.start, first.end)
	}
	if date >= 0 {
		e.Time, e.Until = p.dates[date].From, p.dates[date].To
	}
	return e
}

// dateOf returns which date clause i has, or -1: the one in it, or else the one
// that leads up to it.
func (p *parser) dateOf(clauses []clause, i int) int {
	from := 0
	if i > 0 {
		from = clauses[i-1].end
	}
	for j := clauses[i].end - 1; j >= from; j-- {
		if t := p.at(j); t.class == when {
			return t.date
		}
	}
	if i > 0 && clauses[i].subject.start < from && clauses[i].past == clauses[i-1].past { // they share a subject
		return p.dateOf(clauses, i-1)
	}
	return -1
}

func (p *parser) intent(c clause) memory.Intent {
	mine := c.subject.entity == p.self
	yours := c.subject.end > 0 && p.at(c.subject.start).word == "you"
	first := cmp.Or(c.governor, c.verb)
	switch {
	case p.asking && yours && oneOf(p.at(c.start).word, "can could would will"):
		return memory.IntentInstructs
	case p.asking:
		return memory.IntentAsks
	case c.imperative && oneOf(c.verb, "take see have keep") && len(p.tokens) <= 4 && (len(c.complements) == 0 || oneOf(p.at(c.verbAt+1).word, "care you ya fun")):
		return memory.IntentSmallTalk
	case c.imperative || yours && oneOf(c.modal, "must should"):
		if c.negated || oneOf(first, "stop avoid") {
			return memory.IntentForbids
		}
		return memory.IntentInstructs
	case mine && p.wants(c):
		return memory.IntentWants
	case mine && (oneOf(first, "prefer like love enjoy hate dislike adore detest loathe favor favour") || first == "stand" && c.negated),
		c.subject.owner != nil && oneOf(p.at(c.subject.start+1).word, "favorite favourite preferred"):
		return memory.IntentPrefers
	case c.subject.pronoun && c.subject.entity.Name == "" && oneOf(c.verb, "be sound") && len(p.tokens) <= 6 && len(p.names(c.start, c.end)) == 0:
		return memory.IntentSmallTalk // "That's great!"
	}
	return memory.IntentStates
}

// wants reports whether c tells of a wish or a plan.
func (p *parser) wants(c clause) bool {
	first := cmp.Or(c.governor, c.verb)
	return oneOf(first, "want need wish") || oneOf(c.governor, "hope plan aim intend dream try save train think consider decide") ||
		oneOf(first, "like love") && oneOf(c.modal, "would 'd")
}

func (p *parser) outcome(c clause) string {
	if p.asking || c.imperative {
		return ""
	}
	verdict := ""
	for i := c.start; i < c.end; i++ {
		switch word := p.at(i).word; {
		case oneOf(word, "failed fails failing failure crashed errored rejected denied declined unable unsuccessful"):
			verdict = OutcomeFailure
		case verdict == "" && oneOf(word, "succeeded successful successfully success passed managed completed finished worked fixed") && (word != "worked" || len(c.complements) == 0):
			verdict = OutcomeSuccess
		}
	}
	switch {
	case c.negated && (verdict == OutcomeSuccess || c.modal == "could" || oneOf(c.verb, "work pass succeed") && len(c.complements) == 0):
		return OutcomeFailure
	case c.negated:
		return ""
	case c.future:
		return OutcomePlanned
	}
	return verdict
}
