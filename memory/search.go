package memory

import "time"

// A Search asks for the memories that meet all of the criteria that it gives.
// Only User is required.
type Search struct {
	User    string    `json:"user"`
	Text    string    `json:"text,omitempty" doc:"Words or a question, matched by keyword, by meaning and through the graph."`
	Entity  string    `json:"entity,omitempty" doc:"A name, an alias, or a phrase such as \"my sister\"."`
	Edge    string    `json:"edge,omitempty" doc:"A type of edge that the memory states, such as sister, goal or \"lives in\"."`
	From    time.Time `json:"from,omitzero" required:"false" doc:"Said, or said to have happened, at or after this time."`
	To      time.Time `json:"to,omitzero" required:"false" doc:"Said, or said to have happened, before this time."`
	Tags    []string  `json:"tags,omitempty" doc:"Only memories that have all of these."`
	Layer   Layer     `json:"layer,omitempty" enum:"working,episodic,semantic,procedural,graph"`
	Pattern string    `json:"pattern,omitempty" doc:"Text that the memory holds exactly, in the same case."`
	Regexp  bool      `json:"regexp,omitempty" doc:"Read pattern as an RE2 regular expression."`
	Archive bool      `json:"archive,omitempty" doc:"Match the words that have faded too. This reads the whole archive."`
	Session string    `json:"session,omitempty" doc:"Only this session's messages."`
	Project string    `json:"project,omitempty" doc:"See this project's memories too."`
	AsOf    time.Time `json:"as_of,omitzero" required:"false" doc:"Search what had been said by then."`
	Now     time.Time `json:"now,omitzero" required:"false" doc:"The reference for words like \"last week\" in text."`
	Limit   int       `json:"limit,omitempty" doc:"The default is 20, and the most is 1,000."`
	Cursor  string    `json:"cursor,omitempty" doc:"The next of the page before, with the same criteria."`
	// AllProjects sees every project, excluded ones too, in place of one.
	AllProjects bool `json:"-"`
}

// Findings are one page of the results of a [Search].
type Findings struct {
	Groups   []Group  `json:"groups" doc:"The strongest warrant first."`
	Total    int      `json:"total" doc:"How many results there are on all pages."`
	Next     string   `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
	Degraded []string `json:"degraded" doc:"Each source that failed or was skipped."`
	Redacted Redacted `json:"redacted,omitempty" doc:"What was taken out of the search, by kind."`
}

// A Group is the results of a page that have one warrant.
type Group struct {
	Warrant Warrant `json:"warrant"`
	Items   []Hit   `json:"items" doc:"The best matches first, then the newest."`
}

// A Hit is a memory that a search found.
type Hit struct {
	Evidence
	Edges []Relation `json:"edges,omitempty" doc:"What it states about the entity, or of the type of edge, that was asked for."`
}

// A Selection asks for the messages that best match a query, among those that
// pass a test.
type Selection struct {
	// Query gives the user, the text and, as K, the most messages to return.
	Query Query
	// Where is applied before anything is ranked. Nil admits every message.
	Where func(Episode) bool
	// Current leaves out what a later statement replaced.
	Current bool
	// Skip, unless nil, leaves out matches. Unlike Where it sees only those.
	Skip func(Episode) bool
	// Rules asks for [Selected.Rules].
	Rules bool
}

// Selected is the reply to a [Selection].
type Selected struct {
	Messages []ScoredMessage // best first
	// Rules holds up to K messages that state a rule in force, whatever the query: needs of the body first, then the newest.
	Rules    []ScoredMessage
	Degraded []string
}

// A ScoredMessage is a whole message, with how well it matches a query.
type ScoredMessage struct {
	Episode
	Score    float64 // from 0 to 1
	Outdated bool
	// Replaced holds those of its statements that no longer hold.
	Replaced []string
	// Vital is set on a rule that is a need of the body.
	Vital bool
}
