package memory

import "time"

// An Intent is what a speaker does by saying something.
type Intent string

// The intents.
const (
	IntentStates    Intent = "states"
	IntentPrefers   Intent = "prefers"
	IntentForbids   Intent = "forbids"
	IntentWants     Intent = "wants"
	IntentAsks      Intent = "asks"
	IntentInstructs Intent = "instructs"
	IntentSmallTalk Intent = "small_talk"
)

// An Event is one clause of a message: who did what to what, and when.
type Event struct {
	Intent   Intent    `json:"intent" enum:"states,prefers,forbids,wants,asks,instructs,small_talk"`
	Actor    string    `json:"actor,omitempty"`
	Action   string    `json:"action,omitempty" doc:"The message's own action, or else the verb in its base form."`
	Object   string    `json:"object,omitempty"`
	Negated  bool      `json:"negated,omitempty"`
	Outcome  string    `json:"outcome,omitempty" doc:"The message's own outcome, or else success, failure or planned."`
	Time     time.Time `json:"time" doc:"The start of the days that the clause names, or else when it was said."`
	Until    time.Time `json:"until,omitzero" required:"false" doc:"The end of the days that the clause names."`
	Entities []string  `json:"entities,omitempty" doc:"The names in the clause."`
	Span     Span      `json:"span" doc:"The bytes of its sentence."`
}

// A Detail is a stored message with what was understood of it.
type Detail struct {
	Episode
	Events   []Event  `json:"events"`
	Redacted Redacted `json:"redacted,omitempty" doc:"What was taken out of a correction, by kind."`
}
