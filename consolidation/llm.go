package consolidation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// One call reads at most this many messages and bytes, which small local models can hold.
	readingMessages, readingBytes = 40, 8000
	// leastReadingWords is the length below which a message is not worth sending.
	leastReadingWords = 3
	// maxRefusals is how many refused replies make a pass stop asking for
	// summaries, and how many passes try the same messages for facts.
	maxRefusals = 3
)

// A consultation is one sleep's use of the LLM. What the LLM fails to do is
// noted as a warning, and the sleep goes on without it.
type consultation struct {
	*Consolidator
	user journal.User
	// stopped is set once further calls would be wasted.
	stopped  bool
	refusals int
	inferred int
	warnings []string
}

// consult has the LLM propose facts before a pass, while their messages are
// still whole. It returns nil if the pass is to do without: nobody pays for a
// dry run, and no write waits for a model.
func (c *Consolidator) consult(ctx context.Context, user journal.User, o options) (*consultation, error) {
	if c.LLM == nil || o.dryRun || o.quick {
		return nil, nil
	}
	off, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) (bool, error) { return journal.SwitchedOff(tx, user.Tenant, user.Name) })
	if off || err != nil {
		return nil, err
	}
	begun := &consultation{Consolidator: c, user: user}
	return begun, begun.inferFacts(ctx)
}

func (c *consultation) fail(ctx context.Context, task string, err error) {
	if errors.Is(err, llm.ErrReply) {
		c.refusals++
	}
	c.stopped = !errors.Is(err, llm.ErrReply) && !errors.Is(err, llm.ErrDeclined) || c.refusals >= maxRefusals
	c.warnings = append(c.warnings, fmt.Sprintf("the LLM could not %s: %v", task, err))
	c.Tasks.Warn(ctx, "have the LLM "+task, err)
}

// inferFacts has the LLM read what the person has said since it last did. A batch
// that it declines is halved until the message at fault stands alone. It returns only the store's errors.
func (c *consultation) inferFacts(ctx context.Context) error {
	for limit := readingMessages; !c.stopped; {
		var progress llm.Progress
		var batch []memory.Episode
		var last memory.Key
		err := c.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
			if progress, err = llm.LoadProgress(tx, c.user.ID); err == nil {
				batch, last, err = unread(tx, c.user, progress.LastKey, limit)
			}
			return err
		})
		if err != nil || last == progress.LastKey {
			return err
		}
		if batch, err = c.withoutHidden(ctx, batch); err != nil {
			return err
		}
		facts, failure := c.propose(ctx, batch)
		if declined := errors.Is(failure, llm.ErrDeclined); declined && len(batch) > 1 {
			limit = len(batch) / 2
			continue
		} else if declined {
			c.warnings = append(c.warnings, fmt.Sprintf("message %.80q was skipped, and no facts are inferred from it: %v", batch[0].ID, failure))
			c.Tasks.Warn(ctx, "have the LLM read message "+batch[0].Ref, failure)
			limit, failure = readingMessages, nil
		}
		switch {
		case failure == nil:
			progress = llm.Progress{LastKey: last}
		case !errors.Is(failure, llm.ErrReply):
			return ctx.Err()
		case progress.Refusals+1 < maxRefusals:
			progress.Refusals++
		default:
			progress = llm.Progress{LastKey: last}
			c.warnings = append(c.warnings, fmt.Sprintf("after %d refused replies, the LLM will not be asked about these %d messages again", maxRefusals, len(batch)))
		}
		err = journal.Step(ctx, c.DB, c.user.ID, func(w *journal.Write) error { return c.saveInferences(w, batch, facts, progress) })
		if errors.Is(err, memory.ErrNotFound) {
			return nil // the user was forgotten meanwhile
		}
		if err != nil || failure != nil {
			return err
		}
	}
	return nil
}

// unread returns up to limit of the person's messages after a key, and the last key that it passed.
func unread(tx *sqldb.Tx, user journal.User, after memory.Key, limit int) (batch []memory.Episode, last memory.Key, err error) {
	bytes := 0
	for last = after; last < user.LastKey; {
		episodes, err := episodic.After(tx, user, last, 2*readingMessages)
		if err != nil || len(episodes) == 0 {
			return batch, last, err
		}
		for _, m := range episodes {
			if m.Role == memory.RoleUser && m.Origin == "" && text.CountWords(m.Text) >= leastReadingWords {
				if bytes += min(len(m.Text), llm.MaxSourceBytes); bytes > readingBytes || len(batch) == limit {
					return batch, last, nil
				}
				batch = append(batch, m)
			}
			last = m.Key
		}
	}
	return batch, last, nil
}

// withoutHidden drops the messages that hold what their speaker asked to have forgotten.
func (c *consultation) withoutHidden(ctx context.Context, batch []memory.Episode) ([]memory.Episode, error) {
	m, err := c.Minds.Hold(ctx, c.user, semantic.LedgerPart)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	facts := semantic.LedgerPart.Of(m).Views()
	return slices.DeleteFunc(batch, func(e memory.Episode) bool { return len(facts.Hidden(e)) > 0 }), nil
}

func (c *consultation) propose(ctx context.Context, batch []memory.Episode) ([]llm.Fact, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	messages := each.Map(batch, func(m memory.Episode) memory.Message { return m.Message })
	facts, rejected, err := c.LLM.Facts(ctx, messages)
	if err != nil && !errors.Is(err, llm.ErrDeclined) {
		c.fail(ctx, "propose facts", err)
	}
	if rejected > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("%d of the LLM's facts were dropped, for a wrong shape or a quotation that their source does not hold", rejected))
	}
	return facts, err
}

// saveInferences stores the facts whose messages are still as the LLM read them.
func (c *consultation) saveInferences(w *journal.Write, batch []memory.Episode, facts []llm.Fact, progress llm.Progress) error {
	for _, fact := range facts {
		read := batch[fact.Quote.Message]
		now, err := episodic.Get(w.Tx, w.User, read.Key)
		if err != nil {
			return err
		}
		if len(now) == 0 || now[0].Text != read.Text {
			continue
		}
		added, err := semantic.SaveInference(w, read, memory.Inference{Source: read.ID, Quote: fact.Quote.Text, Text: c.Redactor.Text(fact.Text, nil), Kind: fact.Kind})
		if err != nil {
			return err
		}
		if added {
			c.inferred++
		}
	}
	return progress.Save(w.Tx, w.User.ID)
}

// rewriteDrafts has the LLM write a pass's summaries. Any that it does not keeps its extract.
func (s *pass) rewriteDrafts(ctx context.Context) error {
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
	s.report.Warnings = append(s.report.Warnings, slices.Compact(slices.Clone(c.warnings))...)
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
