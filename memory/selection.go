package memory

// A Selection asks for the messages that best match a query, among those that
// pass a test.
type Selection struct {
	// Query gives the user, the text and, as K, the most messages to return.
	Query Query
	// Where is applied before anything is ranked. Nil admits every message.
	Where func(Episode) bool
	// Current leaves out what a later statement replaced.
	Current bool
}

// Selected is the reply to a [Selection].
type Selected struct {
	Messages []ScoredMessage // best first
	Degraded []string
}

// A ScoredMessage is a whole message, with how well it matches a query.
type ScoredMessage struct {
	Episode
	Score    float64 // from 0 to 1
	Outdated bool
}
