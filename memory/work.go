package memory

import "time"

// A WorkQuery asks what coding agents have done in a project.
type WorkQuery struct {
	User    string `json:"user"`
	Project string `json:"project"`
	Limit   int    `json:"limit,omitempty" doc:"How many of the latest sessions to go by. The default is 20, and the most is 200."`
}

// A Purpose is what a command is run for.
type Purpose string

// The purposes. PurposeCheck is that of a task which runs several checks.
const (
	PurposeFormat Purpose = "format"
	PurposeLint   Purpose = "lint"
	PurposeBuild  Purpose = "build"
	PurposeTest   Purpose = "test"
	PurposeCheck  Purpose = "check"
)

// A Command is one that has worked in a project.
type Command struct {
	Line     string    `json:"line" doc:"As it is most often written."`
	Purpose  Purpose   `json:"purpose,omitempty" enum:"format,lint,build,test,check"`
	Runs     int       `json:"runs" doc:"How often it passed."`
	Sessions int       `json:"sessions" doc:"In how many sessions."`
	Time     time.Time `json:"time" doc:"When it last passed."`
	Sources  []string  `json:"sources" doc:"The callers' ids of a run from each session, newest first."`
}

// A Fix is a failure, and what was done before its command passed.
type Fix struct {
	Failure     string    `json:"failure" doc:"The caller's id of the output or prompt that shows it."`
	Key         Key       `json:"-"`
	Session     string    `json:"session"`
	Command     string    `json:"command,omitempty" doc:"Absent if a person pasted the errors."`
	Errors      []string  `json:"errors" doc:"The lines that report it."`
	Files       []string  `json:"files,omitempty" doc:"Those that were changed meanwhile."`
	Ran         []string  `json:"ran,omitempty" doc:"The commands that were run meanwhile."`
	Passed      string    `json:"passed,omitempty" doc:"The command that passed, if it was written otherwise."`
	Explanation string    `json:"explanation,omitempty" doc:"In the assistant's own words."`
	Failed      time.Time `json:"failed"`
	Resolved    time.Time `json:"resolved"`
	Sources     []string  `json:"sources"`
}

// A Handoff is what a session leaves for the next.
type Handoff struct {
	Session    string    `json:"session"`
	Project    string    `json:"project"`
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"ended"`
	Branch     string    `json:"branch,omitempty"`
	Asked      []string  `json:"asked,omitempty" doc:"The start of each prompt, in order."`
	Outcome    string    `json:"outcome,omitempty" doc:"From the reply that closed the main piece of work."`
	LastWord   string    `json:"last_word,omitempty" doc:"From the last reply, if that is another."`
	Unfinished bool      `json:"unfinished,omitempty" doc:"It stopped in the midst of a turn."`
	Files      []string  `json:"files,omitempty" doc:"Those that were changed, the latest first."`
	Commits    []string  `json:"commits,omitempty" doc:"The commits and pull requests that were made, the latest first."`
	Failing    string    `json:"failing,omitempty" doc:"The last check that failed and did not pass again, with its error."`
	Todos      []string  `json:"todos,omitempty" doc:"What is open on the agent's own list, the next step first."`
	Task       Task      `json:"task" doc:"The task state, or that of the session's last checkpoint."`
	Scratchpad string    `json:"scratchpad,omitempty"`
	Sources    []string  `json:"sources"`
}

// A BriefingQuery asks what a coding agent should know when nobody has asked it anything.
type BriefingQuery struct {
	User     string    `json:"user"`
	Project  string    `json:"project,omitempty"`
	Session  string    `json:"session,omitempty" doc:"The session that starts. If it has messages, as after a compaction, its own handoff is given."`
	Output   string    `json:"output,omitempty" doc:"What a command printed. The block then holds only what resolved its errors before."`
	MaxChars int       `json:"max_chars,omitempty" doc:"The block's budget in code points. The default is 2,000."`
	Now      time.Time `json:"now,omitzero" required:"false"`
}
