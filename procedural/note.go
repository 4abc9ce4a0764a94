// Package procedural learns how a user's tasks are done: from actions that
// recur across sessions, and from procedures told outright.
//
// The record keeps a [Note] of each message that shows part of a task. A [Book]
// holds a user's notes and works the procedures out from them, so they never
// lag behind the messages or outlive one that is erased.
package procedural

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/reader/encode"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

type noteKind int

const (
	kindRequest noteKind = iota
	kindReported
	kindAction
	kindTold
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
}

// Read returns the note of a message, if it shows a step, an outcome or a whole
// procedure. The text of a tool or of the system is never read.
func Read(e memory.Episode) (Note, bool) {
	n := Note{key: e.Key, outcome: verdict(e.Outcome)}
	person, agent := e.Role == memory.RoleUser, e.Role == memory.RoleAssistant
	if action := tidy(e.Action, maxStepBytes); action != "" {
		if n.kind = kindAction; !isGreeting(action) {
			n.steps = []string{action}
		}
		return n, true
	}
	if person || agent && e.Origin != "" {
		if n.told = readRecipes(e.Text); len(n.told) > 0 {
			n.kind = kindTold
			return n, true
		}
	}
	if (person || agent) && len(e.Text) <= maxReportBytes {
		n.readReport(e.Message)
	}
	n.kind = kindReported
	return n, len(n.steps) > 0 || n.outcome != 0
}

// isGreeting reports whether an action only opens or closes a conversation, whatever its task.
func isGreeting(action string) bool {
	words := text.Words(strings.TrimRight(spaced(action), "0123456789 "))
	return len(words) > 0 && len(words) <= 2 && oneOf(words[len(words)-1], "hello greet greeting bye goodbye farewell")
}

// readReport takes as steps what the speaker did, and what a person orders done.
func (n *Note) readReport(m memory.Message) {
	outcome := 0
	for _, event := range encode.Events(m) {
		if v := verdict(event.Outcome); v != 0 {
			outcome = v
		}
		object := slices.DeleteFunc(text.Words(event.Object), func(w string) bool { return text.IsStopword(w) || strings.ContainsAny(w, "0123456789") })
		// An assistant's bare verb, such as "Noted", only acknowledges.
		whole := len(object) > 0 || event.Object == "" && m.Role == memory.RoleUser
		if isDeed(m, event) && whole && len(object) <= maxObjectWords {
			n.steps = append(n.steps, tidy(event.Action+" "+strings.Join(object, " "), maxStepBytes))
		}
	}
	if len(n.steps) > 0 {
		n.outcome = outcome
	}
}

func isDeed(m memory.Message, event memory.Event) bool {
	if event.Action == "" || event.Negated || event.Outcome == encode.OutcomePlanned || oneOf(event.Action, stativeVerbs) {
		return false
	}
	own := event.Actor == "" || event.Actor == m.Speaker || oneOf(strings.ToLower(event.Actor), memory.UserName+" assistant i we")
	return own && event.Intent == memory.IntentStates || m.Role == memory.RoleUser && event.Intent == memory.IntentInstructs
}

// stativeVerbs tell of states, thoughts and talk, which are no steps.
const stativeVerbs = "be have do feel think know believe guess mean hope wish want need like love hate see hear seem sound look " +
	"understand agree appreciate apologize thank say tell give explain let help live"

// oneOf reports whether word is in a list that spaces separate.
func oneOf(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}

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
