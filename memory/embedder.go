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
