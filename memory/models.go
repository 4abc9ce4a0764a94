package memory

import "context"

// An Embedder turns text into vectors whose cosine measures closeness of
// meaning. It must be safe for concurrent use, and give a text the same vector
// whatever else is in the call.
type Embedder interface {
	// Model names the vector space. A store only opens with the model that filled it.
	Model() string
	// EmbedDocuments returns one vector per text, in order.
	EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error)
	// EmbedQuery returns the vector of a question. It does not queue behind documents.
	EmbedQuery(ctx context.Context, text string) ([]float32, error)
}

// Progress is told how far a long task has come. total is 0 while unknown.
type Progress func(task string, done, total int64)

// A Reranker reads a query together with each passage. It must be safe for
// concurrent use.
type Reranker interface {
	// Score returns one logit per passage, from about -11 for an unrelated one
	// to 11 for a direct answer.
	Score(ctx context.Context, query string, passages []string) ([]float32, error)
}

// LLMUsage is a store's use of its language model, by all tenants together.
type LLMUsage struct {
	Model      string `json:"model"`
	MaxCalls   int    `json:"max_calls" doc:"The cap for one day in UTC."`
	CallsToday int    `json:"calls_today"`
	Calls      int    `json:"calls" doc:"All requests ever made, retries included."`
	Failures   int    `json:"failures" doc:"Calls that ended in an error or a refused reply."`

	InputTokens  int    `json:"input_tokens"`
	OutputTokens int    `json:"output_tokens"`
	Failure      string `json:"failure,omitempty" doc:"What went wrong with the last call, if anything."`
}
