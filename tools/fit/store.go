package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/memory"
)

// A store is a scratch engine that holds all sets, so that the fit sees what a
// real query sees: facts, rules and the graph too.
type store struct {
	*engine.Engine
	dir string
}

func fill(ctx context.Context, sets []*set, embedder memory.Embedder, reranker memory.Reranker) (*store, error) {
	dir, err := os.MkdirTemp("", "remrag-fit-")
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(ctx, engine.Config{Dir: dir, Embedder: embedder, Reranker: reranker, MaxTraces: -1, ShortLived: true, Sleep: engine.Sleep{Every: -1}})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s := &store{e, dir}
	for _, set := range sets {
		if err := s.add(ctx, set); err != nil {
			return nil, errors.Join(fmt.Errorf("store %s: %w", set.Name, err), s.close())
		}
	}
	return s, nil
}

func (s *store) add(ctx context.Context, set *set) error {
	for batch := range slices.Chunk(set.Messages, 500) {
		batch = slices.Clone(batch)
		for i := range batch {
			batch[i].User = set.userName(batch[i].User)
		}
		receipt, err := s.Remember(ctx, batch...)
		if err != nil {
			return err
		}
		if receipt.Pending > 0 {
			return fmt.Errorf("%d messages were not encoded: %v", receipt.Pending, receipt.Warnings)
		}
	}
	return nil
}

// ask fails rather than fit weights to a query that lacked one of its signals.
func (s *store) ask(ctx context.Context, trial rank.Trial, query memory.Query) (memory.Answer, error) {
	answer, err := s.WithTrial(trial).Query(ctx, query)
	if err == nil && len(answer.Degraded) > 0 {
		err = fmt.Errorf("a query went without %v", answer.Degraded)
	}
	return answer, err
}

func (s *store) close() error { return errors.Join(s.Close(), os.RemoveAll(s.dir)) }

// A reranker scores each passage once for a query, however often the query is asked.
type reranker struct {
	memory.Reranker
	known map[[2]string]float32
}

func (r *reranker) Score(ctx context.Context, query string, passages []string) ([]float32, error) {
	missing := each.Where(passages, func(passage string) bool { _, known := r.known[[2]string{query, passage}]; return !known })
	scores, err := r.Reranker.Score(ctx, query, missing)
	for i, score := range scores {
		r.known[[2]string{query, missing[i]}] = score
	}
	return each.Map(passages, func(passage string) float32 { return r.known[[2]string{query, passage}] }), err
}
