package retrieval

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
)

const (
	// rerankDepth is how many candidates the cross-encoder reads.
	rerankDepth = 24
	// It reads this many bytes of each, and of the question that one answers.
	rerankBytes = 280
	askedBytes  = 100
	// And this many of the query, which is read again for each.
	rerankQueryBytes = 400
)

// rerank reorders the best candidates with the cross-encoder's help. They keep
// their place above the rest.
func (s *search) rerank(ctx context.Context) {
	s.candidates = slices.DeleteFunc(s.candidates, func(c *candidate) bool { return c.text == "" && !c.rule })
	head := s.candidates[:min(rerankDepth, len(s.candidates))]
	if len(head) < 2 {
		return
	}
	passages := each.Map(head, func(c *candidate) string {
		return s.questionBefore(c) + attributed(c.Speaker, s.excerpt(c, rerankBytes))
	})
	scores, err := s.Rerank(ctx, firstBytes(s.Query.Text, rerankQueryBytes), passages)
	if err != nil || len(scores) != len(head) || slices.ContainsFunc(scores, notFinite) {
		s.degraded = append(s.degraded, "reranker")
		return
	}
	weights, lowestBefore, lowest := s.trial.Model[rank.Deep][s.intent], head[len(head)-1].logit, math.Inf(1)
	for i, c := range head {
		first, place := *c, each.Count(scores, func(other float32) bool { return other > scores[i] })
		c.values[rank.FirstPass] = float32(c.logit)
		c.values[rank.Reranker] = scores[i]/10 + 1 // logits run from about -11 to 11
		c.values[rank.RerankerRank] = 2 / float32(2+place)
		c.first, c.weights, c.logit = &first, weights, c.values.Dot(weights)
		lowest = min(lowest, c.logit)
	}
	s.observe(rank.Deep, head)
	for _, c := range head {
		c.logit += lowestBefore - lowest
	}
	slices.SortFunc(head, betterFirst)
	s.calibrate(rank.Deep)
}

func attributed(speaker, said string) string {
	if speaker == "" {
		return said
	}
	return speaker + ": " + said
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }

// questionBefore returns the last question of the turn before c, and a space, or nothing.
func (s *search) questionBefore(c *candidate) string {
	before := c.neighbour(-1)
	if !s.visible(before) || before.traits.asks == 0 {
		return ""
	}
	said := s.showable(before, before.Text)
	end := strings.LastIndexByte(said, '?') + 1
	start := strings.LastIndexAny(said[:max(end-1, 0)], ".!?\n") + 1
	return firstBytes(strings.TrimSpace(said[start:end]), askedBytes) + " "
}
