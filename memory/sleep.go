package memory

import "time"

// A SleepRequest asks for one pass of consolidation.
type SleepRequest struct {
	User   string    `json:"user,omitempty" doc:"Left out, every user of the tenant."`
	Now    time.Time `json:"now,omitzero" required:"false" doc:"The reference for ages. The default is the clock."`
	DryRun bool      `json:"dry_run,omitempty" doc:"Report what would happen, and change nothing."`
}

// SleepCounts says how much a pass did.
type SleepCounts struct {
	Reviewed    int `json:"reviewed" doc:"Messages that were new or due to fade."`
	Merged      int `json:"merged" doc:"Duplicates that were archived in favour of a twin."`
	Summarized  int `json:"summarized" doc:"Summaries that were written or rewritten."`
	Faded       int `json:"faded" doc:"Messages that went to the archive whole."`
	Shortened   int `json:"shortened" doc:"Messages that kept some passages."`
	Resolved    int `json:"resolved" doc:"Contradictions that were settled."`
	Promoted    int `json:"promoted" doc:"Candidate edges that joined the graph."`
	Inferred    int `json:"inferred" doc:"Facts that an LLM proposed, and that passed the gate."`
	Purged      int `json:"purged" doc:"Messages that a retention period erased, in whole or in part."`
	CharsBefore int `json:"active_chars_before"`
	CharsAfter  int `json:"active_chars_after"`
}

// A SleepReport says what a pass did, and why. Each list holds its first 100
// entries, less any that were erased since.
type SleepReport struct {
	ID     string    `json:"id,omitempty" doc:"Absent if the pass changed nothing, or was a dry run."`
	User   string    `json:"user,omitempty"`
	Now    time.Time `json:"now"`
	Ran    time.Time `json:"ran" doc:"When the pass ran, by the clock."`
	DryRun bool      `json:"dry_run,omitempty"`
	Undone bool      `json:"undone,omitempty"`
	// Undoable is set, in a list of reports, on the one that undo would reverse.
	Undoable bool `json:"-"`
	SleepCounts
	Contract  Contract      `json:"contract"`
	Merges    []Fading      `json:"merges,omitempty"`
	Fades     []Fading      `json:"fades,omitempty"`
	Summaries []SummaryNote `json:"summaries,omitempty"`
	Doubts    []Conflict    `json:"contradictions,omitempty" doc:"Those that were settled, then those that were not."`
	Warnings  []string      `json:"warnings,omitempty"`
	Passes    []SleepReport `json:"passes,omitempty" doc:"When no user was named: the pass of each one for whom something happened, without its lists."`
}

// A Contract is the check that a pass must clear before it changes anything.
type Contract struct {
	OK      bool     `json:"ok"`
	Checked int      `json:"checked" doc:"Facts, rules, pins, items of task state and references that were checked."`
	Broken  []string `json:"broken,omitempty" doc:"Why the pass changed nothing."`
}

// A Fading is a message that went to the archive, whole or in part.
type Fading struct {
	ID       string  `json:"id"`
	Text     string  `json:"text" doc:"The start of what left the indexes."`
	Reason   string  `json:"reason"`
	Into     string  `json:"into,omitempty" doc:"The message that a duplicate was merged into."`
	Strength float64 `json:"strength" doc:"Of the strongest passage that faded."`
	Chars    int     `json:"chars" doc:"The length of the whole message."`
	Kept     int     `json:"kept" doc:"The length that stays active."`
}

// A SummaryNote is a summary as a report lists it.
type SummaryNote struct {
	ID        string `json:"id"`
	Title     string `json:"title"`
	Sources   int    `json:"sources"`
	Reason    string `json:"reason"`
	Successor string `json:"successor,omitempty" doc:"If it is gone: the summary that now covers its most typical message, whose title this is."`
	Message   string `json:"message,omitempty" doc:"If none does: the id of that message, whose start the title is."`
}

// A Conflict is two statements that may not both be true.
type Conflict struct {
	Earlier  string  `json:"earlier" doc:"The id of a fact."`
	Later    string  `json:"later"`
	Was      string  `json:"was" doc:"The earlier fact's text."`
	Is       string  `json:"is" doc:"The later fact's text."`
	Score    float64 `json:"score" doc:"The estimated chance that the later replaces the earlier."`
	Resolved bool    `json:"resolved"`
}

// A Summary stands for the messages on one topic, or for a session's earlier turns.
type Summary struct {
	ID       string    `json:"id"`
	Title    string    `json:"title"`
	Text     string    `json:"text"`
	Inferred bool      `json:"inferred,omitempty" doc:"A language model wrote it. Otherwise it quotes its sources."`
	Quotes   []string  `json:"quotes,omitempty" doc:"The words of its sources that an inferred summary rests on."`
	Session  string    `json:"session,omitempty"`
	Project  string    `json:"project,omitempty"`
	Tags     []string  `json:"tags,omitempty" doc:"Those that all of its sources have."`
	Since    time.Time `json:"since" doc:"The time of its first source."`
	Time     time.Time `json:"time" doc:"The time of its last source."`
	Sources  []string  `json:"sources" doc:"The callers' message ids, the most typical first."`
	Outdated []string  `json:"outdated,omitempty" doc:"The lines of its text that no longer hold."`
	X        float64   `json:"x" doc:"With y, a place from -1 to 1 on a map where like topics lie close."`
	Y        float64   `json:"y"`
}

// An ArchiveSearch looks through the whole text of archived messages.
type ArchiveSearch struct {
	User    string   `json:"user"`
	Text    string   `json:"text,omitempty" doc:"Words to look for. Left out, the archive is listed in order of arrival."`
	Project string   `json:"project,omitempty" doc:"Only this project's messages."`
	Tags    []string `json:"tags,omitempty" doc:"Only messages that have all of these."`
	Paging
}

// A Restoration names archived messages to bring back: some ids, or all.
type Restoration struct {
	User string   `json:"user"`
	IDs  []string `json:"ids,omitempty"`
	All  bool     `json:"all,omitempty"`
}

// Restored says what a [Restoration] did.
type Restored struct {
	Restored int      `json:"restored"`
	Missing  []string `json:"missing,omitempty" doc:"The given ids that name no message of this user's."`
	Pending  int      `json:"pending" doc:"How many are found by keyword only, until the embedder is back."`
}

// Folded is a session after its turns were summed up.
type Folded struct {
	Session
	Checkpoint string   `json:"checkpoint,omitempty" doc:"Holds the whole scratchpad, if that was cut."`
	Contract   Contract `json:"contract"`
}
