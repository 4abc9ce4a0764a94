package memory

import "time"

// Scope names one user or, left blank, all of a tenant's.
type Scope struct {
	User string `json:"user,omitempty"`
}

// Stats counts what is stored.
type Stats struct {
	Users       int    `json:"users"`
	Messages    int    `json:"messages" doc:"All that are stored, archived ones too."`
	Archived    int    `json:"archived"`
	Facts       int    `json:"facts" doc:"Those that hold about people, in any project."`
	Commitments int    `json:"commitments" doc:"The assistant's open ones."`
	Summaries   int    `json:"summaries"`
	Procedures  int    `json:"procedures"`
	Pending     int    `json:"pending" doc:"Messages that are not yet in every index."`
	Rereading   int    `json:"rereading" doc:"Messages that wait for a newer reader. What the older one made of them holds meanwhile."`
	ActiveChars int    `json:"active_chars" doc:"The length of all text that the keyword and vector indexes cover."`
	Model       string `json:"model" doc:"The embedding model, or none."`

	LLM *LLMUsage `json:"llm,omitempty" doc:"Present if an LLM is configured, unless the key is bound to a user or to another tenant than the default."`

	Warrants map[Warrant]int `json:"warrants" doc:"How many items of evidence have been served under each warrant."`

	SetAside int `json:"set_aside,omitempty" doc:"Messages that made encoding fail. They are found by keyword, and tried again hourly."`

	LanguageAdvice string `json:"language_advice,omitempty" doc:"Present if the latest messages are mostly not in English, and the models in use read nothing else. It says how to switch."`
}

// Health is the state of an engine and of what it depends on.
type Health struct {
	Status   string            `json:"status" enum:"ok,degraded,unavailable"`
	Ready    bool              `json:"ready" doc:"The store is open and the model loaded."`
	Pending  int               `json:"pending" doc:"Messages in the encoding backlog."`
	Backlogs map[string]int    `json:"backlogs" doc:"What waits in each queue: encoding, rereading, batches, erasures, webhooks, and each index on a server."`
	Parts    map[string]string `json:"parts" doc:"For each back end: ok, or what is wrong."`
}

// A Checkup lists what is wrong with a store.
type Checkup struct {
	OK       bool     `json:"ok"`
	Problems []string `json:"problems"`
}

// Rebuilt says what a rebuild did.
type Rebuilt struct {
	Indexes []string `json:"indexes" doc:"Those that were emptied and filled again. Embedded indexes need no rebuild."`
}

// Migrated says what a migration did.
type Migrated struct {
	Users  int `json:"users" doc:"How many the store has."`
	Copied int `json:"copied" doc:"How many of them this run had to copy."`
	Rows   int `json:"rows" doc:"How many rows this run copied."`
}

// Growth is how what a user has stored now came about. What was erased is in no point.
type Growth struct {
	Points []GrowthPoint `json:"points" doc:"Oldest first. The last is the store as it stands."`
	Sleeps []time.Time   `json:"sleeps" doc:"The now of each sleep whose report is kept, unless it was undone. Oldest first."`
}

// A GrowthPoint is the size of each layer at one time. Messages count from when
// they were said, and what is derived from when its sources were.
type GrowthPoint struct {
	Time        time.Time `json:"time"`
	Sessions    int       `json:"sessions" doc:"Those begun by then."`
	Messages    int       `json:"messages"`
	Archived    int       `json:"archived" doc:"Each counts from the last sleep that took part of it."`
	Facts       int       `json:"facts" doc:"Those that held then."`
	Summaries   int       `json:"summaries" doc:"Each counts from the first sleep after its first source."`
	Procedures  int       `json:"procedures" doc:"Each counts from when it was told, or done for the second time."`
	Edges       int       `json:"edges" doc:"Distinct relations in the graph."`
	SaidChars   int       `json:"said_chars" doc:"The length of all messages as they were said."`
	ActiveChars int       `json:"active_chars" doc:"The length of the text that the indexes cover."`
}
