package memory

import "time"

// An Effort trades speed for accuracy.
type Effort string

// The efforts. EffortDeep adds the cross-encoder.
const (
	EffortFast Effort = "fast"
	EffortDeep Effort = "deep"
)

// A Query asks what an agent should know before it replies. User and Text are required.
type Query struct {
	User      string    `json:"user"`
	Text      string    `json:"text"`
	Session   string    `json:"session,omitempty" doc:"Adds this session's working memory to the block."`
	K         int       `json:"k,omitempty" doc:"The most items of evidence. The default is 10."`
	MaxChars  int       `json:"max_chars,omitempty" doc:"The block's budget in code points. The default is 2,000, unless max_tokens is given."`
	MaxTokens int       `json:"max_tokens,omitempty" doc:"The block's budget in tokens."`
	Now       time.Time `json:"now,omitzero" required:"false" doc:"The reference for ages and for words like \"last week\"."`
	AsOf      time.Time `json:"as_of,omitzero" required:"false" doc:"Answer from what had been said by then."`
	Project   string    `json:"project,omitempty"`
	Tags      []string  `json:"tags,omitempty" doc:"Only memories that have all of these."`
	Effort    Effort    `json:"effort,omitempty" enum:"fast,deep"`
	Explain   bool      `json:"explain,omitempty" doc:"Give each item the parts of its score."`
	Profile   bool      `json:"profile,omitempty" doc:"Lead the block with the user's profile."`
	Fill      bool      `json:"fill,omitempty" doc:"Use the whole budget, and do not stop where the evidence stops mattering."`
	Without   []Signal  `json:"without,omitempty" doc:"Signals to leave out: vectors, keywords, graph, facts, importance, archive."`
	// Also is another project that the text asks about. The engine sets it.
	Also string `json:"-"`
	// AllProjects sees every project. The engine sets it, for a search.
	AllProjects bool `json:"-"`
	// Ongoing names the session under way without adding its working memory, so that it is not taken for the last one.
	Ongoing string `json:"-"`
}

// Filter returns what the query may see.
func (q Query) Filter() Filter {
	return Filter{Project: q.Project, Also: q.Also, AllProjects: q.AllProjects, Tags: q.Tags, AsOf: q.AsOf}
}

// A Signal is one source that retrieval draws on.
type Signal string

// The signals that a query can leave out.
const (
	SignalVectors    Signal = "vectors"
	SignalKeywords   Signal = "keywords"
	SignalGraph      Signal = "graph"
	SignalFacts      Signal = "facts"
	SignalImportance Signal = "importance"
	SignalArchive    Signal = "archive"
)

// An Answer is the reply to a [Query].
type Answer struct {
	Prompt   string     `json:"prompt" doc:"The block to put in the agent's prompt. Empty if nothing is relevant."`
	Evidence []Evidence `json:"evidence" doc:"Best match first."`
	Degraded []string   `json:"degraded" doc:"Each source that failed or was skipped."`
	TraceID  string     `json:"trace_id"`
	Redacted Redacted   `json:"redacted,omitempty" doc:"What was taken out of the query, by kind."`
}

// A Layer is a kind of memory.
type Layer string

// The layers.
const (
	LayerWorking    Layer = "working"
	LayerEpisodic   Layer = "episodic"
	LayerSemantic   Layer = "semantic"
	LayerProcedural Layer = "procedural"
	LayerGraph      Layer = "graph"
)

// A Warrant says why an item is in the evidence.
type Warrant string

// The warrants, strongest first.
const (
	WarrantRule       Warrant = "rule"
	WarrantWorking    Warrant = "working"
	WarrantFact       Warrant = "fact"
	WarrantEdge       Warrant = "edge"
	WarrantTime       Warrant = "time"
	WarrantKeyword    Warrant = "keyword"
	WarrantSimilarity Warrant = "similarity"
)

// Evidence is one memory that bears on a query.
type Evidence struct {
	ID       string             `json:"id" doc:"remrag's own id of the memory."`
	Key      Key                `json:"-"`
	Layer    Layer              `json:"layer"`
	Text     string             `json:"text"`
	Time     time.Time          `json:"time"`
	Role     Role               `json:"role,omitempty"`
	Speaker  string             `json:"speaker,omitempty"`
	Origin   Origin             `json:"origin,omitempty" doc:"Set on an agent's note, or on a fact asserted by hand."`
	Sources  []string           `json:"sources" doc:"The callers' message ids, best first."`
	Warrant  Warrant            `json:"warrant"`
	Score    float64            `json:"score" doc:"The estimated chance that it is relevant. It is 0 for what the block holds whatever the query."`
	Outdated bool               `json:"outdated,omitempty" doc:"A later statement replaced it."`
	Steps    []string           `json:"steps,omitempty" doc:"A procedure's ordered step names."`
	Parts    map[string]float64 `json:"parts,omitempty" doc:"With explain, what each feature added to the score."`
}
