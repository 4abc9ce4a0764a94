// Package reader reads a message once, and gives everything that the layers need
// to know of its language as one [Reading]. Nothing downstream parses text again.
package reader

import (
	"context"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A Reader reads messages. It is safe for concurrent use.
type Reader interface {
	// Read returns one reading for each turn.
	Read(ctx context.Context, turns []Turn) ([]Reading, error)
}

// A Version ranks the readers. A message is read again by one of a higher version.
type Version int

// The versions. Raise the last two past each other whenever a model is trained anew.
const (
	PlainVersion Version = 1
	// FirstReleaseVersion is that of the messages in a store from before readers had versions.
	FirstReleaseVersion Version = 2
	LearnedVersion      Version = 3
	MultilingualVersion Version = 4
)

// A Turn is a message in its conversation.
type Turn struct {
	memory.Message
	// Before holds up to [TurnsBefore] of the turns before it, the nearest first.
	Before []memory.Episode
}

// TurnsBefore is how far back a short answer, a pronoun or a correction may point.
const TurnsBefore = 3

// A Reading is what a message says. Its spans are bytes of the message's text.
// Code, block quotations and remrag's own block are passed over, as is all tool
// and system text.
type Reading struct {
	Version Version
	// Statements cover each sentence that was read, in order: one for a sentence,
	// unless it states several things. Most are small talk, and not [Statement.Kept].
	Statements []Statement
	Clauses    []Clause
	Names      []memory.Span
	Dates      []dates.Mention
}

// A Statement is a sentence, or the part of one that says one thing.
type Statement struct {
	// Span is the words that say it. Quote adds the chatter around them, up to
	// the next statement or the sentence's end.
	memory.Span
	Quote, Sentence memory.Span
	// Confidence is the chance that it is worth keeping. The other fields mean little where that is low.
	Confidence float32

	Attribute memory.Attribute
	Values    []memory.Span
	// About is whom it is about, such as "sister Ilse", or "" for the speaker. A
	// pronoun is replaced with whom it stands for, where that is known.
	About string

	// Rule is the kind of rule that it would be, and RuleConfidence the chance that it is one.
	Rule           memory.RuleKind
	RuleConfidence float32
	// Everywhere is set for a rule that says it holds in every project.
	Everywhere bool

	Voice    Voice
	Tense    Tense
	Lasting  Lasting
	Change   Change
	Denied   bool
	Optional bool // of a step

	// Leans is set if it makes no sense without the turns before. Asked is then
	// the question that it answers, if any, and Source the turn that gave Asked or About.
	Leans  bool
	Asked  string
	Source memory.Key

	// Meaning is what [Compare] takes. Only the learned reader gives one.
	Meaning Meaning

	Inference
}

// keptAbove is the confidence from which a statement is worth keeping.
const keptAbove = 0.55

// Kept reports whether s is its speaker's own word on something that lasts, at least for a while.
func (s *Statement) Kept() bool { return s.Confidence >= keptAbove && s.InEarnest() }

// InEarnest reports whether s is meant as its speaker's own word, and for longer than the moment.
func (s *Statement) InEarnest() bool { return s.Voice == Own && s.Lasting != Passing }

// These stand in the place of an attribute, in statements that are no facts about a person.
const (
	Promise memory.Attribute = "promise" // an assistant's undertaking
	Done    memory.Attribute = "done"    // its report of a deed
	Task    memory.Attribute = "task"    // the heading of a procedure that a person tells
	Step    memory.Attribute = "step"    // one of its steps
)

// A Voice says whose words a statement is.
type Voice uint8

// The voices. Like the constants below, they are in the order of heads.json.
const (
	Own    Voice = iota
	Quoted       // pasted, forwarded, drafted or reported
	Supposed
	Joking
)

// A Tense says when a statement is true.
type Tense uint8

// The tenses. What happened and still holds, as a move does, is in the present.
const (
	Present Tense = iota
	Past
	Planned
)

// Lasting says how long a statement holds.
type Lasting uint8

// The lengths of time.
const (
	Indefinitely Lasting = iota
	ForAWhile
	ForThisChat
	Passing
)

// A Change is what a statement says of those before it.
type Change uint8

// The changes.
const (
	NoChange Change = iota
	Ends
	Changes
	Corrects
	Repeats
	Adds
	Forgets
)

// A Clause is who does what to what. A part that it lacks is an empty span.
type Clause struct {
	memory.Span
	Sentence            memory.Span
	Intent              memory.Intent
	Actor, Verb, Object memory.Span
	Negated             bool
	Outcome             Outcome
}

// Action returns the clause's verb in its base form, or "", given the text of its message.
func (c *Clause) Action(said string) string {
	words := text.Words(Words(said, c.Verb))
	if len(words) > 0 {
		words[0] = text.BaseVerb(words[0])
	}
	return strings.Join(words, " ")
}

// An Outcome is how what a clause tells of turned out.
type Outcome uint8

// The outcomes.
const (
	NoOutcome Outcome = iota
	Success
	Failure
	Pending // it is yet to be done
)

// Words returns the part of text that span covers.
func Words(text string, span memory.Span) string { return text[span.Start:span.End] }
