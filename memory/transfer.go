package memory

// An Import says how to read a file of memories, and whose they are.
type Import struct {
	User      string   `json:"user,omitempty" doc:"Store everything under this user, whomever the file names."`
	Project   string   `json:"project,omitempty" doc:"The project of messages that name none."`
	Tags      []string `json:"tags,omitempty" doc:"Added to every message."`
	Zone      string   `json:"zone,omitempty" doc:"The zone of times without an offset, such as Europe/Oslo or +02:00. The default is UTC."`
	DateOrder string   `json:"date_order,omitempty" enum:"dmy,mdy" doc:"How to read 01/02/2024, where the file's other dates do not tell."`
	DryRun    bool     `json:"dry_run,omitempty" doc:"Check and count, but store nothing."`
	Wait      bool     `json:"wait,omitempty" doc:"Reply only once the messages are in every index."`
	// Defer leaves the encoding to a later process even where there are no workers.
	Defer bool `json:"-"`
	// Foreign says that the file comes from another machine, so that the folders it names are not looked at.
	Foreign bool `json:"-"`
}

// Imported says what an [Import] did.
type Imported struct {
	Formats    []string       `json:"formats" doc:"The formats that were recognized."`
	Added      int            `json:"added"`
	Duplicates int            `json:"duplicates" doc:"Messages that were stored already."`
	Corrected  int            `json:"corrected" doc:"Memories that the file changed."`
	Skipped    int            `json:"skipped"`
	Reasons    map[string]int `json:"reasons" doc:"What was skipped, counted by reason."`
	Pending    int            `json:"pending" doc:"How many messages of these users are not yet in every index."`
	Redacted   Redacted       `json:"redacted,omitempty"`
	Warnings   []string       `json:"warnings,omitempty"`
}

// A Merger moves all of one user's memories to another user of the same tenant.
type Merger struct {
	From string `json:"from" doc:"The user who is gone afterwards."`
	Into string `json:"into" doc:"The user who gets the memories."`
}
