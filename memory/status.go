package memory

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
}

// Health is the state of an engine and of what it depends on.
type Health struct {
	Status   string            `json:"status" enum:"ok,degraded,unavailable"`
	Ready    bool              `json:"ready" doc:"The store is open and the model loaded."`
	Pending  int               `json:"pending" doc:"Messages in the encoding backlog."`
	Backlogs map[string]int    `json:"backlogs" doc:"What waits in each queue: encoding, rereading, webhooks, and each index on a server."`
	Parts    map[string]string `json:"parts" doc:"For each back end: ok, or what is wrong."`
}

// A Checkup lists what is wrong with a store.
type Checkup struct {
	OK       bool     `json:"ok"`
	Problems []string `json:"problems"`
}
