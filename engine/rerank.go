package engine

import (
	"context"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/memory"
)

// rerankerState is the cross-encoder, which is only loaded for a deep query.
type rerankerState struct {
	mu    sync.Mutex
	model memory.Reranker
	// After a slow failure, deep queries go without it until restUntil.
	failure   error
	restUntil time.Time
}

// gatherReranker lets a deep query use the cross-encoder. If that fails,
// retrieval keeps its first ranking and names the reranker as degraded.
func (e *Engine) gatherReranker(_ context.Context, a *asking) error {
	if a.Query.Effort != memory.EffortDeep {
		return nil
	}
	r := &e.reranker
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.restUntil) {
		return r.failure
	}
	if r.model == nil {
		r.model = e.cfg.Reranker
	}
	if r.model == nil {
		r.model = embed.NewReranker(e.localModels())
	}
	a.Rerank = e.rerank
	return nil
}

func (e *Engine) rerank(ctx context.Context, query string, passages []string) ([]float32, error) {
	r, start := &e.reranker, time.Now()
	scores, err := r.model.Score(ctx, query, passages)
	e.warn(ctx, "rerank a deep query, which went on without", err)
	if took := time.Since(start); err != nil && ctx.Err() == nil && took > 100*time.Millisecond {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failure, r.restUntil = err, time.Now().Add(min(10*took, maxRest))
	}
	return scores, err
}
