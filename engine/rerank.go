package engine

import (
	"context"
	"sync"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/memory"
)

// rerankerState is the cross-encoder, which is only loaded for a deep query.
type rerankerState struct {
	once   sync.Once
	model  memory.Reranker
	health *embed.Health
}

// gatherReranker lets a deep query use the cross-encoder. If that fails,
// retrieval keeps its first ranking and names the reranker as degraded.
func (e *Engine) gatherReranker(_ context.Context, a *asking) error {
	if a.Query.Effort != memory.EffortDeep {
		return nil
	}
	r := &e.reranker
	r.once.Do(func() {
		if r.model, r.health = e.cfg.Reranker, embed.NewHealth(); r.model == nil {
			r.model = embed.NewReranker(e.localModels())
		}
	})
	if err := r.health.Resting(); err != nil {
		return err
	}
	a.Rerank = e.rerank
	return nil
}

func (e *Engine) rerank(ctx context.Context, query string, passages []string) (scores []float32, err error) {
	err = e.reranker.health.Observe(ctx, func() (err error) {
		scores, err = e.reranker.model.Score(ctx, query, passages)
		return err
	})
	e.warn(ctx, "rerank a deep query, which went on without", err)
	return scores, err
}
