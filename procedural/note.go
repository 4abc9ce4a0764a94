// Package procedural learns how a user's tasks are done: from actions that
// recur across sessions, and from procedures told outright.
//
// The record keeps a [Note] of each message that shows part of a task. A [Book]
// holds a user's notes and works the procedures out from them, so they never
// lag behind the messages or outlive one that is erased.
package procedural

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

type noteKind int

const (
	kindRequest noteKind = iota
	kindReported
	kindAction
	kindTold
	// The steps of these two are the files that were changed, and the words of the errors that are shown.
	kindEdit
	kindFailure
)

const (
	succeeded = 1
	failed    = -1
)

const (
	maxStepBytes    = 160
	maxRequestBytes = 200
	// maxReportBytes is the longest message whose clauses are read as steps.
	// Longer ones explain or narrate.
	maxReportBytes = 400
	maxObjectWords = 4
)

// A Note is what one message shows of a task.
type Note struct {
	key     memory.Key
	kind    noteKind
	steps   []string
	told    []recipe
	outcome int
	// request is the start of a person's turn. It names and finds the task.
	request string

	// These come from the message, when the note is loaded.
	id, ref, session, project string
	tags                      []string
	time                      time.Time
	byAgent                   bool
	symptom                   work.Symptom
}

// Read is [NoteOf] for a message that no model has read.
func Read(e memory.Episode) (Note, bool) { return NoteOf(e, reader.Plainly(e.Message)) }

// NoteOf returns the note of a message, if it shows a step, an outcome or a whole
// procedure. Of the text of a tool only its errors count, and of the system nothing.
func NoteOf(e memory.Episode, r reader.Reading) (Note, bool) {
	n := Note{key: e.Key, outcome: verdict(e.Outcome)}
	person, agent := e.Role == memory.RoleUser, e.Role == memory.RoleAssistant
	if call := work.CallOf(e.Message); call.Kind != work.NoCall {
		n.noteCall(call)
		return n, true
	}
	if action := tidy(e.Action, maxStepBytes); action != "" {
		if n.kind = kindAction; !isGreeting(action) {
			n.steps = []string{action}
		}
		return n, true
	}
	if person || agent && e.Origin != "" {
		if n.told = recipesOf(e.Text, r); len(n.told) > 0 {
			n.kind = kindTold
			return n, true
		}
	}
	if e.Project != "" && (person || e.Role == memory.RoleTool) {
		if symptom := work.SymptomOf(work.Errors(e.Text)); len(symptom) > 0 {
			n.kind, n.steps = kindFailure, slices.Sorted(maps.Keys(symptom))
			return n, true
		}
	}
	if (person || agent) && len(e.Text) <= maxReportBytes {
		n.report(e.Message, r)
	}
	n.kind = kindReported
	return n, len(n.steps) > 0 || n.outcome != 0
}

// isGreeting reports whether an action only opens or closes a conversation, whatever its task.
func isGreeting(action string) bool {
	words := text.Words(strings.TrimRight(spaced(action), "0123456789 "))
	return len(words) > 0 && len(words) <= 2 && oneOf(words[len(words)-1], "hello greet greeting bye goodbye farewell")
}

// report takes as steps what the speaker did, and what a person orders done.
func (n *Note) report(m memory.Message, r reader.Reading) {
	outcome := 0
	for _, c := range r.Clauses {
		switch c.Outcome {
		case reader.Success:
			outcome = succeeded
		case reader.Failure:
			outcome = failed
		}
		verb, object := c.Action(m.Text), text.Words(reader.Words(m.Text, c.Object))
		// An assistant's bare verb, such as "Noted", only acknowledges.
		bare := len(object) == 0 && m.Role == memory.RoleUser
		object = slices.DeleteFunc(object, func(w string) bool { return text.IsStopword(w) || strings.ContainsAny(w, "0123456789") })
		if verb != "" && isDeed(m, r, c) && (bare || len(object) > 0) && len(object) <= maxObjectWords {
			n.steps = append(n.steps, tidy(verb+" "+strings.Join(object, " "), maxStepBytes))
		}
	}
	if len(n.steps) > 0 && n.outcome == 0 {
		n.outcome = outcome
	}
}

// isDeed reports whether c is a person's order, or tells of a piece of its speaker's own work.
// It may be one that the reader would not keep, since only steps that recur come to anything.
func isDeed(m memory.Message, r reader.Reading, c reader.Clause) bool {
	if c.Negated {
		return false
	}
	if c.Intent == memory.IntentInstructs {
		return m.Role == memory.RoleUser
	}
	return c.Intent == memory.IntentStates && c.Outcome != reader.Pending && slices.ContainsFunc(r.Statements, func(s reader.Statement) bool {
		return (s.Attribute == reader.Step || s.Attribute == reader.Done) && s.Voice == reader.Own && s.Quote.Start < c.End && c.Start < s.Quote.End
	})
}

// oneOf reports whether word is in a list that spaces separate.
func oneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// verdict reads a caller's outcome. It returns 0 for one that says neither.
func verdict(outcome string) (v int) {
	for _, word := range text.Words(outcome) {
		switch {
		case oneOf(word, "fail failed failure error errored timeout aborted cancelled canceled rejected denied unsuccessful false not"):
			return failed
		case oneOf(word, "success successful succeeded ok done pass passed complete completed resolved true"):
			v = succeeded
		}
	}
	return v
}

// tidy puts s on one line of at most limit bytes, cut between words if it can be.
func tidy(s string, limit int) string {
	s = strings.Join(strings.Fields(s[:min(len(s), 4*limit)]), " ")
	if len(s) <= limit {
		return strings.ToValidUTF8(s, "")
	}
	end := limit - len("…")
	if space := strings.LastIndexByte(s[:end], ' '); space > limit/2 {
		end = space
	}
	for !utf8.RuneStart(s[end]) && end > 0 {
		end--
	}
	return s[:end] + "…"
}
