package memory

import "time"

// A Procedure is how a task is done: as someone told it, or as it was seen done.
type Procedure struct {
	ID      string `json:"id"`
	Name    string `json:"name" doc:"In a person's own words, or else from its steps."`
	Steps   []Step `json:"steps" doc:"In order."`
	Told    bool   `json:"told,omitempty" doc:"A person spelled it out."`
	Support int    `json:"support" doc:"How many times it was seen done, or told."`
	// SuccessRate is nil if no run had an outcome.
	SuccessRate *float64  `json:"success_rate,omitempty" doc:"From 0 to 1, among the runs that had an outcome."`
	Project     string    `json:"project,omitempty"`
	Time        time.Time `json:"time" doc:"When it was last done or told."`
	Sources     []string  `json:"sources" doc:"The callers' ids of a message from each of its latest runs."`
}

// A Step is one action of a [Procedure].
type Step struct {
	Name     string  `json:"name"`
	Optional bool    `json:"optional,omitempty"`
	Share    float64 `json:"share,omitempty" doc:"The share of recent runs that took it. Absent if the procedure was told."`
}

// A ProcedureQuery asks for a user's procedures.
type ProcedureQuery struct {
	User    string    `json:"user"`
	Project string    `json:"project,omitempty"`
	Tags    []string  `json:"tags,omitempty"`
	AsOf    time.Time `json:"as_of,omitzero" required:"false"`
	// AllProjects sees every project, excluded ones too, in place of one.
	AllProjects bool `json:"-"`
}

// A NextQuery asks what to do next. It needs a session, or the steps taken so far.
type NextQuery struct {
	ProcedureQuery
	Session string   `json:"session,omitempty"`
	Steps   []string `json:"steps,omitempty" doc:"Steps taken beyond those that the session's messages show."`
}

// A Suggestion is the reply to a [NextQuery]. It is empty if no procedure fits.
type Suggestion struct {
	Procedure *Procedure `json:"procedure,omitempty"`
	Done      []string   `json:"done" doc:"The procedure's steps that have been taken."`
	Next      string     `json:"next,omitempty" doc:"The step most likely to come next. Absent when the task is finished."`
	Remaining []Step     `json:"remaining" doc:"All that may still follow, in order."`
}
