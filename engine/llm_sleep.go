package engine

import (
	"context"
	"slices"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// consult has the LLM propose facts before a pass, while their messages are
// still whole. It returns nil if the pass is to do without: nobody pays for a
// dry run, and no write waits for a model.
func (e *Engine) consult(ctx context.Context, user journal.User, options sleepOptions) (*consultation, error) {
	if e.llm == nil || options.dryRun || options.hurried {
		return nil, nil
	}
	if off, err := e.isOff(ctx, user.Name); off || err != nil {
		return nil, err
	}
	c := &consultation{Engine: e, user: user}
	return c, c.inferFacts(ctx)
}

// rewriteDrafts has the LLM write a pass's summaries. Any that it does not keeps its extract.
func rewriteDrafts(ctx context.Context, s *sleeping) error {
	c := s.consultation
	if c == nil {
		return nil
	}
	for _, draft := range s.plan.Summaries {
		if !c.stopped {
			c.rewrite(ctx, draft)
		}
	}
	s.report.Counts.Inferred = c.inferred
	for _, warning := range slices.Compact(slices.Clone(c.warnings)) {
		s.warn(warning)
	}
	return ctx.Err()
}

func (c *consultation) rewrite(ctx context.Context, draft *consolidation.Draft) {
	var keys []memory.Key
	var messages []memory.Message
	bytes := 0
	for _, m := range draft.Typical {
		// In a model's words, tool text would lose its label and a replaced fact its mark. What is hidden is not sent at all.
		outdated := slices.ContainsFunc(m.Footings, func(f semantic.Footing) bool { return !f.Holds() })
		size := min(len(m.Text), llm.MaxSourceBytes)
		if (m.Role == memory.RoleUser || m.Role == memory.RoleAssistant) && !outdated && len(m.Hidden) == 0 && size > 0 && bytes+size <= readingBytes {
			keys, messages, bytes = append(keys, m.Key), append(messages, m.Message), bytes+size
		}
	}
	if len(messages) == 0 {
		return
	}
	summary, err := c.llm.Summarize(ctx, messages)
	if err != nil {
		c.fail(ctx, "write a summary, which quotes its sources instead", err)
		return
	}
	quotes := make([]semantic.Quote, len(summary.Quotes))
	for i, q := range summary.Quotes {
		quotes[i] = semantic.Quote{Source: keys[q.Message], Text: q.Text}
	}
	draft.Rewrite(c.redactor.Text(summary.Title, nil), c.redactor.Text(summary.Text, nil), quotes)
}
