package memory

import "time"

// An EntityKind says what sort of thing an entity is.
type EntityKind string

// The kinds of entity.
const (
	// EntitySpeaker is someone who says "I": the user, or a message's speaker.
	EntitySpeaker EntityKind = "speaker"
	// EntityName is anything with a name of its own: "Ilse", "Ghent", "Locker 31".
	EntityName EntityKind = "name"
	// EntityRole is a person or pet known by what they are to another: "user's sister".
	EntityRole EntityKind = "role"
	// EntityGoal is something that a speaker wants to do: "learn Spanish".
	EntityGoal EntityKind = "goal"
	// EntityConcept is a common noun with its modifiers: "pottery class".
	EntityConcept EntityKind = "concept"
)

// An Entity is a node of the graph. Names that differ only in case, accents and
// punctuation are one entity.
type Entity struct {
	Name string     `json:"name"`
	Kind EntityKind `json:"kind" enum:"speaker,name,role,goal,concept"`
}

// UserName names the speaker of a message that names none.
const UserName = "user"

// The types of edge that have a fixed meaning. Any other is a role ("sister"), or
// a fact's [Attribute] ("home"), which may be denied ("not_taste") or past ("home_past").
const (
	EdgeGoal     = "goal"     // from a speaker to a goal
	EdgeAbout    = "about"    // from a goal to what it concerns
	EdgeAlias    = "alias"    // from one name to another for the same thing
	EdgeMentions = "mentions" // from a speaker to a name or a value in their message
	EdgeNear     = "near"     // between two entities of one sentence
)

// A Relation is what a message says about two entities.
type Relation struct {
	From Entity `json:"from"`
	Type string `json:"type"`
	To   Entity `json:"to"`
}

// A GraphQuery asks for a piece of a user's graph.
type GraphQuery struct {
	User    string    `json:"user"`
	Entity  string    `json:"entity,omitempty" doc:"The centre. The default is the user."`
	Depth   int       `json:"depth,omitempty" doc:"How many hops from the centre, at most 3. The default is 2."`
	Limit   int       `json:"limit,omitempty" doc:"The most edges, at most 1,000. The default is 100."`
	Project string    `json:"project,omitempty"`
	Tags    []string  `json:"tags,omitempty"`
	AsOf    time.Time `json:"as_of,omitzero" required:"false"`
	// AllProjects sees every project, excluded ones too, in place of one.
	AllProjects bool `json:"-"`
}

// A Graph is a piece of a user's graph.
type Graph struct {
	Nodes     []Node   `json:"nodes"`
	Edges     []Edge   `json:"edges" doc:"Nearest to the centre first."`
	Truncated bool     `json:"truncated" doc:"There are more edges within this depth."`
	Degraded  []string `json:"degraded,omitempty" doc:"Each source that failed or was skipped."`
}

// A Node is an entity in a [Graph].
type Node struct {
	ID string `json:"id" doc:"Its name in lower case, without accents or punctuation."`
	Entity
	Aliases []string `json:"aliases,omitempty"`
}

// An Edge is a relation in a [Graph], with every message that states it.
type Edge struct {
	From    string    `json:"from" doc:"A node's id."`
	Type    string    `json:"type"`
	To      string    `json:"to" doc:"A node's id."`
	Time    time.Time `json:"time" doc:"When it was last said."`
	Sources []string  `json:"sources" doc:"The callers' message ids, newest first."`
	Project string    `json:"project,omitempty" doc:"That of the newest source."`
	Keys    []Key     `json:"-"`
}
