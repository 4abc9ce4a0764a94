package memory

import "time"

// Redacted counts, by kind, the secrets that were taken out of a request: token,
// private_key, password, card, custom and private.
type Redacted map[string]int

// A Switch says whether a user's memory is on.
type Switch struct {
	User string `json:"user"`
	On   *bool  `json:"on" doc:"While false, nothing of the user's is stored or recalled."`
}

// A Grant is what an API key allows.
type Grant struct {
	Name     string `json:"name,omitempty" doc:"A label, to tell keys apart."`
	Tenant   string `json:"tenant"`
	User     string `json:"user,omitempty" doc:"If set, the only user that the key can name."`
	ReadOnly bool   `json:"read_only"`
	// RateLimit is in requests a second, on each replica. Zero leaves it to the server.
	RateLimit float64 `json:"rate_limit,omitempty"`
}

// An APIKey is a credential for the HTTP API.
type APIKey struct {
	ID string `json:"id"`
	// Secret is given once, when the key is created. Only its hash is stored.
	Secret string `json:"key,omitempty"`
	Grant
	Created time.Time `json:"created"`
	Revoked time.Time `json:"revoked,omitzero"`
}
