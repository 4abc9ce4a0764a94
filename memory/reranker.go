package memory

import "context"

// A Reranker reads a query together with each passage. It must be safe for
// concurrent use.
type Reranker interface {
	// Score returns one logit per passage, from about -11 for an unrelated one
	// to 11 for a direct answer.
	Score(ctx context.Context, query string, passages []string) ([]float32, error)
}
