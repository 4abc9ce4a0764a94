package memory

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
