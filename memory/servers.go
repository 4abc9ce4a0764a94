package memory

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
