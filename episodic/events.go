package episodic

import (
	"cmp"
	"slices"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// maxEvents bounds the events of one message.
const maxEvents = 256

var outcomes = map[reader.Outcome]string{reader.Success: "success", reader.Failure: "failure", reader.Pending: "planned"}

// Events returns one event for each clause of m, in order, and at least one in
// all. A message with its own Action is that one event, and its own Outcome
// replaces any that the text gives.
func Events(m memory.Message, r reader.Reading) []memory.Event {
	clauses := r.Clauses
	if len(clauses) == 0 {
		clauses = bareClauses(m.Text, r)
	}
	if m.Action != "" {
		i := max(0, slices.IndexFunc(clauses, func(c reader.Clause) bool { return c.Intent != memory.IntentSmallTalk }))
		clauses = clauses[i : i+1]
	}
	self := cmp.Or(m.Speaker, string(m.Role), memory.UserName)
	events := make([]memory.Event, min(len(clauses), maxEvents))
	for i := range events {
		c := clauses[i]
		e := memory.Event{
			Intent: c.Intent, Actor: reader.Words(m.Text, c.Actor), Action: c.Action(m.Text), Object: reader.Words(m.Text, c.Object),
			Negated: c.Negated, Outcome: cmp.Or(m.Outcome, outcomes[c.Outcome]), Time: m.Time, Span: c.Sentence,
		}
		if slices.Equal(text.Words(e.Actor), []string{"i"}) {
			e.Actor = self
		}
		if m.Action != "" {
			if e.Actor, e.Action, e.Negated = self, m.Action, false; e.Intent == memory.IntentSmallTalk {
				e.Intent = memory.IntentStates
			}
		}
		if d, ok := dateOf(c, r.Dates); ok {
			e.Time, e.Until = d.From, d.To
		}
		for _, name := range r.Names {
			if name.Start >= c.Start && name.Start < c.End {
				e.Entities = append(e.Entities, reader.Words(m.Text, name))
			}
		}
		events[i] = e
	}
	return events
}

// bareClauses stands in where a reading has no clauses: one for each statement, or else for the whole text.
func bareClauses(said string, r reader.Reading) (clauses []reader.Clause) {
	statements := r.Statements
	if whole := (memory.Span{End: len(said)}); len(statements) == 0 {
		statements = []reader.Statement{{Quote: whole, Sentence: whole}}
	}
	for _, s := range statements {
		c := reader.Clause{Span: s.Quote, Sentence: s.Sentence, Intent: memory.IntentStates, Object: cmp.Or(s.Values...), Negated: s.Denied}
		if text.IsQuestion(reader.Words(said, s.Quote)) {
			c.Intent = memory.IntentAsks
		}
		clauses = append(clauses, c)
	}
	return clauses
}

// dateOf returns the last date in c or, if c shares the actor of the clause before, the last of its sentence so far.
func dateOf(c reader.Clause, all []dates.Mention) (dates.Mention, bool) {
	from := c.Start
	if c.Actor.Start == c.Actor.End && c.Intent == memory.IntentStates {
		from = c.Sentence.Start
	}
	for _, d := range slices.Backward(all) {
		if d.Start >= from && d.Start < c.End {
			return d, true
		}
	}
	return dates.Mention{}, false
}
