package memory

// A Batch is messages to store, all or nothing.
type Batch struct {
	Messages []Message `json:"messages"`
	Wait     bool      `json:"wait,omitempty" doc:"Reply only once the messages are in every index."`
}

// A Receipt says that a [Batch] is stored for good, and can be found by keyword.
type Receipt struct {
	IDs        []string `json:"ids" doc:"For each message the caller's id, or else a new one. Blank for one that was skipped."`
	Added      int      `json:"added"`
	Duplicates int      `json:"duplicates"`
	Skipped    int      `json:"skipped,omitempty" doc:"Messages that were meant to leave nothing behind."`
	Pending    int      `json:"pending" doc:"How many are not yet in every index."`
	Redacted   Redacted `json:"redacted,omitempty" doc:"What was taken out of the messages, by kind."`
	Warnings   []string `json:"warnings,omitempty"`
}

// An Item names one memory of a user.
type Item struct {
	User string `json:"user"`
	ID   string `json:"id" doc:"The caller's id, or remrag's own."`
}

// An Owner names a user.
type Owner struct {
	User string `json:"user"`
}

// Paging asks for one page of a list.
type Paging struct {
	Limit  int    `json:"limit,omitempty" doc:"The default is 100, and the most is 1,000."`
	Cursor string `json:"cursor,omitempty" doc:"The next of the page before."`
}

// A Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page. Absent on the last."`
}

// A Listing asks for a user's messages in order of arrival.
type Listing struct {
	User    string   `json:"user"`
	Session string   `json:"session,omitempty"`
	Project string   `json:"project,omitempty"`
	Role    Role     `json:"role,omitempty" enum:"user,assistant,tool,system"`
	Tags    []string `json:"tags,omitempty" doc:"Only messages that have all of these."`
	Newest  bool     `json:"newest,omitempty" doc:"Start from the last to arrive."`
	Paging
}

// A Correction changes a message. What it leaves out stays as it was.
type Correction struct {
	Item
	Text     string         `json:"text,omitempty"`
	Tags     []string       `json:"tags,omitempty"`
	Metadata map[string]any `json:"metadata,omitempty"`
}

// An Erasure names what to forget: some ids, or all.
type Erasure struct {
	User   string   `json:"user"`
	IDs    []string `json:"ids,omitempty"`
	All    bool     `json:"all,omitempty"`
	Copies bool     `json:"copies,omitempty" doc:"Erase the messages' duplicates and echoes too."`
	DryRun bool     `json:"dry_run,omitempty" doc:"Say what would happen, and change nothing."`
}

// Erased says what an [Erasure] did or, in a dry run, would do. That of all of a user lists nothing.
type Erased struct {
	Erased  int      `json:"erased" doc:"How many memories are gone: those that were found, and any copies that were taken."`
	IDs     []string `json:"ids" doc:"The given ids that were found."`
	Missing []string `json:"missing,omitempty" doc:"The given ids that name nothing of this user's."`
	Pending []string `json:"pending" doc:"The indexes that still hold a copy. It is hidden already, and removed later."`
	DryRun  bool     `json:"dry_run,omitempty" doc:"Nothing was changed."`

	Messages   []string `json:"messages,omitempty" doc:"The callers' ids of all the messages that go, in order of arrival."`
	Duplicates []string `json:"duplicates,omitempty" doc:"The callers' ids of other messages that say the same, merged or not. They go only with copies."`
	Echoes     []string `json:"echoes,omitempty" doc:"The callers' ids of replies that repeat the words. They go only with copies."`

	Facts     []Fact `json:"facts,omitempty" doc:"The facts that go with the messages. Only a dry run gives them, since they hold the words."`
	Remaining []Fact `json:"remaining,omitempty" doc:"The facts of those messages that stay, because others state them too."`
	Reopened  []Fact `json:"reopened,omitempty" doc:"The facts that hold again, now that what closed them is gone."`
	Closed    []Fact `json:"closed,omitempty" doc:"The facts that stay stored, and stop holding."`
}

// A SessionRef names a session of a user.
type SessionRef struct {
	User    string `json:"user"`
	Session string `json:"session"`
}

// A SessionChange edits working memory. What it leaves out stays as it was.
type SessionChange struct {
	SessionRef
	Goal        *string  `json:"goal,omitempty"`
	Decisions   []string `json:"decisions,omitempty" doc:"Open decisions to add."`
	Approvals   []string `json:"approvals,omitempty" doc:"Pending approvals to add."`
	Paths       []string `json:"paths,omitempty" doc:"Touched paths to add."`
	Constraints []string `json:"constraints,omitempty" doc:"Constraints to add."`
	Remove      []string `json:"remove,omitempty" doc:"Decisions, approvals, paths or constraints that are settled."`
	Scratchpad  *string  `json:"scratchpad,omitempty" doc:"Replaces the scratchpad."`
	Note        string   `json:"note,omitempty" doc:"A line to add to the scratchpad."`
}

// A Resumption loads a checkpoint into a session.
type Resumption struct {
	SessionRef
	ID string `json:"id" doc:"The checkpoint's id."`
}
