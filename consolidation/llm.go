package consolidation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// readingBytes is the most that one call summarizes, which small local models can hold.
const readingBytes = 8000

// A SecondReading is what came of having the LLM read.
type SecondReading struct {
	Inferred int
	Warnings []string
	// Stopped is set once further calls would be wasted.
	Stopped bool
}

// A consultation is one sleep's use of the LLM. What the LLM fails to do is
// noted as a warning, and the sleep goes on without it.
type consultation struct {
	*Consolidator
	SecondReading
	refusals int
}

// consult has the LLM read what waits for it before a pass, so that the pass knows
// those facts. It returns nil if the pass is to do without: nobody pays for a
// dry run, and no write waits for a model.
func (c *Consolidator) consult(ctx context.Context, user journal.User, o options) (*consultation, error) {
	if c.LLM == nil || o.dryRun || o.quick {
		return nil, nil
	}
	off, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) (bool, error) { return journal.SwitchedOff(tx, user.Tenant, user.Name) })
	if off || err != nil {
		return nil, err
	}
	read, err := c.ReadSecond(ctx, user.ID)
	return &consultation{Consolidator: c, SecondReading: read}, err
}

func (c *consultation) fail(ctx context.Context, task string, err error) {
	if errors.Is(err, llm.ErrReply) {
		c.refusals++
	}
	c.Stopped = !errors.Is(err, llm.ErrReply) && !errors.Is(err, llm.ErrDeclined) || c.refusals >= llm.MaxRefusals
	c.Warnings = append(c.Warnings, fmt.Sprintf("the LLM could not %s: %v", task, err))
	c.Tasks.Warn(ctx, "have the LLM "+task, err)
}

// rewriteDrafts has the LLM write a pass's summaries. Any that it does not keeps its extract.
func (s *pass) rewriteDrafts(ctx context.Context) error {
	c := s.consultation
	if c == nil {
		return nil
	}
	for _, draft := range s.plan.Summaries {
		if !c.Stopped {
			c.rewrite(ctx, draft)
		}
	}
	s.report.Counts.Inferred = c.Inferred
	s.report.Warnings = append(s.report.Warnings, slices.Compact(slices.Clone(c.Warnings))...)
	return ctx.Err()
}

func (c *consultation) rewrite(ctx context.Context, draft *Draft) {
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
	summary, err := c.LLM.Summarize(ctx, messages)
	if err != nil {
		c.fail(ctx, "write a summary, which quotes its sources instead", err)
		return
	}
	quotes := each.Map(summary.Quotes, func(q llm.Quote) semantic.Quote { return semantic.Quote{Source: keys[q.Message], Text: q.Text} })
	draft.Rewrite(c.Redactor.Text(summary.Title, nil), c.Redactor.Text(summary.Text, nil), quotes)
}
