package memory

// Redacted counts, by kind, the secrets that were taken out of a request: token,
// private_key, password, card and custom.
type Redacted map[string]int

// A Switch says whether a user's memory is on.
type Switch struct {
	User string `json:"user"`
	On   *bool  `json:"on" doc:"While false, nothing of the user's is stored or recalled."`
}
