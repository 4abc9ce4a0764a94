package memory

// A Merger moves all of one user's memories to another user of the same tenant.
type Merger struct {
	From string `json:"from" doc:"The user who is gone afterwards."`
	Into string `json:"into" doc:"The user who gets the memories."`
}
