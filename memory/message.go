package memory

import "time"

// A Role says who wrote a message.
type Role string

// The roles. Only what a RoleUser message asserts becomes a fact about a person.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
	RoleSystem    Role = "system"
)

// An Origin marks a message that was not said in a conversation.
type Origin string

// The origins. A conversation's own turns have none.
const (
	// OriginNote is an agent's note about the user. It counts, but never
	// overrides what the person said.
	OriginNote Origin = "note"
	// OriginManual is a fact that a person asserted or corrected by hand.
	OriginManual Origin = "manual"
)

// A Message is one turn of a conversation. User and Text are required.
type Message struct {
	User      string         `json:"user" doc:"Whose memory this is."`
	Text      string         `json:"text" doc:"At most 1 MB."`
	ID        string         `json:"id,omitempty" doc:"The caller's own id, unique within the user. Sending it again is a no-op."`
	Session   string         `json:"session,omitempty"`
	Role      Role           `json:"role,omitempty" enum:"user,assistant,tool,system" doc:"The default is user."`
	Speaker   string         `json:"speaker,omitempty" doc:"The person talking, where several do."`
	Time      time.Time      `json:"time,omitzero" required:"false" doc:"When it was said. The default is now; without an offset it is UTC."`
	Project   string         `json:"project,omitempty" doc:"What the message says holds only in this project."`
	Tags      []string       `json:"tags,omitempty"`
	Action    string         `json:"action,omitempty" doc:"The step or tool call that this message is."`
	Outcome   string         `json:"outcome,omitempty"`
	Metadata  map[string]any `json:"metadata,omitempty"`
	Origin    Origin         `json:"origin,omitempty" enum:"note,manual" doc:"Set on an agent's note, or on a fact asserted by hand."`
	Ephemeral bool           `json:"ephemeral,omitempty" doc:"Accept the message and store nothing of it."`
}

// A Key numbers a stored memory within its user, in order of arrival. It means
// nothing outside its store.
type Key int64

// An Episode is a message as it is stored.
type Episode struct {
	Message
	Key      Key       `json:"-"`
	Ref      string    `json:"ref" doc:"remrag's own global, URL-safe id."`
	Version  int       `json:"version" doc:"1, plus the number of corrections."`
	Stored   time.Time `json:"stored" doc:"When it arrived."`
	Updated  time.Time `json:"updated" doc:"When it was last corrected, or else when it arrived."`
	Archived bool      `json:"archived,omitempty" doc:"All or part of its text has faded to the archive."`
}

// A Revision is one wording that a message has had.
type Revision struct {
	Version int       `json:"version"`
	Text    string    `json:"text"`
	Time    time.Time `json:"time" doc:"When this wording was stored."`
}

// A Reach says where a note holds.
type Reach string

// The reaches of a note.
const (
	ReachProject    Reach = "project"
	ReachEverywhere Reach = "everywhere"
)

// A Note is something that an agent wants remembered. User and Text are required.
type Note struct {
	User string
	Text string
	Tags []string
	// Project is where the agent is working.
	Project string
	// Scope, if blank, is read from the text: what is true of the person holds
	// everywhere, and the rest only in Project.
	Scope Reach
}

// A NoteReceipt says that a [Note] is stored, and where it holds.
type NoteReceipt struct {
	Receipt
	// Project is the only one in which the note holds, or blank for all.
	Project string
}
