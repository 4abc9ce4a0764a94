package memory

import "time"

// A Task is the state of the work in a session.
type Task struct {
	Goal        string   `json:"goal,omitempty"`
	Decisions   []string `json:"decisions,omitempty" doc:"Open decisions."`
	Approvals   []string `json:"approvals,omitempty" doc:"Pending approvals."`
	Paths       []string `json:"paths,omitempty" doc:"Touched paths."`
	Constraints []string `json:"constraints,omitempty"`
}

// A Session is the working memory of one conversation.
type Session struct {
	Session    string    `json:"session"`
	Turns      []Episode `json:"turns" doc:"The last turns, oldest first."`
	Earlier    []string  `json:"earlier,omitempty" doc:"What folding kept of all its turns."`
	Task       Task      `json:"task"`
	Scratchpad string    `json:"scratchpad,omitempty"`
	Expires    time.Time `json:"expires,omitzero" required:"false"`
	Redacted   Redacted  `json:"redacted,omitempty" doc:"What was taken out of a change, by kind."`
}

// A Checkpoint is a session's task state and scratchpad, kept for good.
type Checkpoint struct {
	ID         string    `json:"id"`
	Session    string    `json:"session"`
	Time       time.Time `json:"time"`
	Task       Task      `json:"task"`
	Scratchpad string    `json:"scratchpad,omitempty"`
}
