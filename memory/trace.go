package memory

import "time"

// A Trace records how one query was answered. Its lists are cut to their best
// few entries, and name memories by remrag's own ids.
type Trace struct {
	ID       string              `json:"id"`
	Query    Query               `json:"query"`
	Time     time.Time           `json:"time"`
	Prompt   string              `json:"prompt"`
	Degraded []string            `json:"degraded,omitempty"`
	Timings  map[string]float64  `json:"timings" doc:"Milliseconds by stage."`
	Reading  []string            `json:"reading,omitempty" doc:"What was recognized in the query, such as a date range."`
	Signals  map[Signal][]Scored `json:"signals" doc:"Each signal's best candidates, on its own scale."`
	Ranked   []Ranked            `json:"ranked" doc:"The head of the evidence."`
	Lines    []Line              `json:"lines,omitempty" doc:"Why each line of the prompt is there, less its headings."`
	Silence  string              `json:"silence,omitempty" enum:"budget,filter,unneeded,unlikely,irrelevant" doc:"Why nothing was recalled, beside rules and the session."`
	Dropped  []Dropped           `json:"dropped,omitempty" doc:"The best candidates that are not in the block, with all such in signals and ranked."`
}

// Scored is a memory with the score that one signal gave it.
type Scored struct {
	ID    string  `json:"id"`
	Score float64 `json:"score"`
}

// Ranked is an item of evidence without its text.
type Ranked struct {
	ID      string             `json:"id"`
	Warrant Warrant            `json:"warrant"`
	Score   float64            `json:"score"`
	Parts   map[string]float64 `json:"parts,omitempty" doc:"The largest parts of the score."`
	InBlock bool               `json:"in_block"`
}

// Dropped is a candidate that was left out of the block.
type Dropped struct {
	ID     string `json:"id"`
	Reason string `json:"reason" enum:"irrelevant,unlikely,lookalike,duplicate,k,budget,rules,aside,briefed"`
}

// A Line says why one line is in the block.
type Line struct {
	N       int      `json:"n" doc:"Its place in the prompt, from 0."`
	Reason  string   `json:"reason" enum:"profile,safety,rule,omitted,command,decision,handoff,progress,fix,change,procedure,match,outdated,replacement,outcome,context,task,turn"`
	IDs     []string `json:"ids,omitempty" doc:"The memories that it comes from."`
	Warrant Warrant  `json:"warrant,omitempty" doc:"With score, that of a match."`
	Score   float64  `json:"score,omitempty"`
}
