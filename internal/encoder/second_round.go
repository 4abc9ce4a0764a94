package encoder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// roundSize is how many messages a round sees to.
	roundSize = 120
	// One call takes at most this many messages or pairs, and bytes, which small local models can hold.
	callItems, callBytes = 20, 4000
	// leastWords is the length below which a message is not worth sending, unless it answers a question.
	leastWords = 3
)

// A consultation is one pass's use of the LLM. What the LLM fails to do becomes a warning.
type consultation struct {
	*SecondReader
	consolidation.SecondReading
	called   bool
	refusals int
}

// errLeft means that the rest of a round is left for a later pass.
var errLeft = errors.New("the LLM failed")

// round has the LLM read some of a user's messages, and then settle their doubts. It reports whether more may wait.
func (c *consultation) round(ctx context.Context, id int64) (more bool, err error) {
	e := c.Encoder
	var user journal.User
	var needy []episodic.Needy
	err = e.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Get(tx, id); err != nil {
			return err
		}
		if off, err := journal.SwitchedOff(tx, user.Tenant, user.Name); off || err != nil {
			return err
		}
		needy, err = episodic.InNeed(tx, id, c.leastNeed(), roundSize)
		return err
	})
	if err != nil || len(needy) == 0 {
		return false, sqldb.IgnoreMissing(err)
	}
	keys := each.Map(needy, func(n episodic.Needy) memory.Key { return n.Key })
	wanted := each.Where(needy, func(n episodic.Needy) bool { return c.Everything || n.Need == episodic.Unsure })
	if err = c.read(ctx, user, wanted); err == nil {
		err = c.settle(ctx, user, keys)
	}
	if err == nil {
		err = journal.Step(ctx, e.DB, id, func(w *journal.Write) error {
			switch {
			case w.User.Erasures != user.Erasures:
				return nil // one of them may have new words
			case c.Everything:
				return episodic.SetNeed(w, keys, episodic.NoNeed)
			}
			return episodic.SetNeed(w, keys, episodic.PassedOver)
		})
	}
	if errors.Is(err, errLeft) || errors.Is(err, memory.ErrNotFound) {
		return false, ctx.Err()
	}
	return len(needy) == roundSize, err
}

// read sends those of some messages that the LLM has not read, and may.
func (c *consultation) read(ctx context.Context, user journal.User, wanted []episodic.Needy) error {
	e := c.Encoder
	var batch []message
	err := e.DB.Read(ctx, func(tx *sqldb.Tx) error {
		keys := each.Distinct(each.Map(wanted, func(n episodic.Needy) memory.Key { return n.Key }))
		read, err := semantic.FindingsIn(tx, user.ID, keys)
		if err == nil {
			batch, err = loadMessages(tx, user, slices.DeleteFunc(keys, func(key memory.Key) bool { _, done := read[key]; return done }))
		}
		return err
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	// Readings are not stored, and only the local one tells whose words are whose.
	r := &run{Encoder: e}
	if batch, err = r.withTurnsBefore(ctx, user, batch); err != nil {
		return err
	}
	if err := r.read(ctx, batch); err != nil {
		return err
	}
	if e.Reader != nil && slices.ContainsFunc(batch, func(m message) bool { return m.reading.Version < e.ReaderVersion() }) {
		return errLeft // the local model is down, and has been warned of
	}
	batch = slices.DeleteFunc(batch, func(m message) bool {
		said := m.ownWords()
		words := text.CountWords(said.Text)
		return words == 0 || words < leastWords && said.Asked == "" || !c.Everything && !claims.Unsure(m.reading)
	})
	for part := range each.Runs(batch, callItems, callBytes, func(m message) int { return m.ownWords().Bytes() }) {
		if part, err = c.sendable(ctx, user, part); err == nil {
			err = halving(part, func(part []message) error { return c.readPart(ctx, user, part) })
		}
		if err != nil {
			return c.fail(ctx, user, keysOf(part), "read messages", err)
		}
	}
	return nil
}

func (r *run) withTurnsBefore(ctx context.Context, user journal.User, batch []message) ([]message, error) {
	return batch, r.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		for i := 0; i < len(batch) && err == nil; i++ {
			batch[i].before, err = episodic.TurnsBefore(tx, user, batch[i].Episode, reader.TurnsBefore)
		}
		return err
	})
}

// ownWords returns m with only what its speaker says for themselves, and the question that it may answer.
func (m message) ownWords() llm.Said {
	own := llm.Said{Message: m.Message}
	own.Asked, _ = m.secondTurn().Question()
	own.Text = strings.Join(each.Map(m.reading.OwnWords(m.Message), func(span memory.Span) string { return reader.Words(m.Text, span) }), "\n[…]\n")
	return own
}

// sendable drops the messages that were erased or ruled on by hand meanwhile, or that hold what was to be forgotten.
// It drops the turns before them likewise.
func (c *consultation) sendable(ctx context.Context, user journal.User, batch []message) (left []message, err error) {
	erasures := user.Erasures
	err = c.Encoder.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Get(tx, user.ID); err == nil {
			left, err = stillOpen(tx, user, batch)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	err = c.withFacts(ctx, user, func(facts semantic.Views) {
		left = slices.DeleteFunc(left, func(m message) bool { return len(facts.Hidden(m.Episode)) > 0 })
		for i, m := range left {
			if user.Erasures != erasures || len(m.before) > 0 && len(facts.Hidden(m.before[0])) > 0 {
				left[i].before = nil
			}
		}
	})
	return left, err
}

// stillOpen returns the messages that have the same words as before, and no mark by hand.
func stillOpen(tx *sqldb.Tx, user journal.User, batch []message) (open []message, err error) {
	stored, err := episodic.Get(tx, user, keysOf(batch)...)
	for _, m := range batch {
		if err == nil && slices.ContainsFunc(stored, func(e memory.Episode) bool { return e.Key == m.Key && e.Text == m.Text }) {
			var marked bool
			if marked, err = semantic.MarkedByHand(tx, user.ID, m.Key); !marked {
				open = append(open, m)
			}
		}
	}
	return open, err
}

func (c *consultation) withFacts(ctx context.Context, user journal.User, fn func(semantic.Views)) error {
	m, err := c.Encoder.Minds.Hold(ctx, user, semantic.LedgerPart)
	if err != nil {
		return err
	}
	defer m.Release()
	fn(semantic.LedgerPart.Of(m).Views().At(c.Encoder.Clock()))
	return nil
}

// halving calls ask with items, and with the halves of any that the LLM declines, or has no room to answer.
func halving[T any](items []T, ask func([]T) error) error {
	if len(items) == 0 {
		return nil
	}
	err := ask(items)
	if len(items) == 1 || !errors.Is(err, llm.ErrDeclined) && !errors.Is(err, llm.ErrCutOff) {
		return err
	}
	if err := halving(items[:len(items)/2], ask); err != nil {
		return err
	}
	return halving(items[len(items)/2:], ask)
}

// A callError is the LLM's, as opposed to the store's.
type callError struct{ error }

func (e callError) Unwrap() error { return e.error }

// readPart makes one call, stores what it finds, and has that count.
func (c *consultation) readPart(ctx context.Context, user journal.User, part []message) error {
	e := c.Encoder
	c.called = true
	found, rejected, err := c.LLM.Read(ctx, each.Map(part, message.ownWords), c.Attributes)
	if errors.Is(err, llm.ErrDeclined) && len(part) == 1 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("message %.80q was skipped, and no facts are inferred from it: %v", part[0].ID, err))
		e.Tasks.Warn(ctx, "have the LLM read message "+part[0].Ref, err)
		found = make([][]reader.Finding, 1)
	} else if err != nil {
		return callError{err}
	}
	if rejected > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%d of the LLM's facts were dropped, for a wrong shape or a quotation that their source does not hold", rejected))
	}
	part = slices.Clone(part)
	for i := range part {
		for _, f := range found[i] {
			if f.Text = c.Redactor.Text(f.Text, nil); f.FitsIn(part[i].Text) { // it may quote across what was left out
				part[i].findings = append(part[i].findings, f)
			}
		}
	}
	var jobs []episodic.Job
	inferred := 0
	// What was paid for is kept, even if the caller has gone.
	err = journal.Step(context.WithoutCancel(ctx), e.DB, user.ID, func(w *journal.Write) error {
		open, err := stillOpen(w.Tx, w.User, part)
		jobs, inferred = nil, 0
		return cmp.Or(err, each.Try(open, func(m message) error {
			news, err := semantic.SaveFindings(w, m.Key, m.findings)
			n := each.Count(m.overlaid().Statements, func(s reader.Statement) bool { return s.Wording != "" })
			if err != nil || !news || n == 0 {
				return err
			}
			jobs, inferred = append(jobs, episodic.Job{User: user.ID, Key: m.Key}), inferred+n
			return episodic.Enqueue(w, e.LeaseEnd(), m.Key)
		}))
	})
	if err != nil {
		return err
	}
	c.Inferred += inferred
	return e.Encode(ctx, jobs)
}

// settle asks about the doubts that some messages cast, or are under.
func (c *consultation) settle(ctx context.Context, user journal.User, keys []memory.Key) error {
	user, err := sqldb.Read(ctx, c.Encoder.DB, func(tx *sqldb.Tx) (journal.User, error) { return journal.Get(tx, user.ID) })
	var questions []semantic.Question
	if err == nil {
		err = c.withFacts(ctx, user, func(facts semantic.Views) { questions = facts.Questions(keys) })
	}
	if err != nil {
		return err
	}
	for part := range each.Runs(questions, callItems, callBytes, func(q semantic.Question) int { return len(q.Earlier.Text) + len(q.Later.Text) }) {
		if err := halving(part, func(part []semantic.Question) error { return c.settlePart(ctx, user, part) }); err != nil {
			return c.fail(ctx, user, keys, "settle doubts", err)
		}
	}
	return nil
}

func (c *consultation) settlePart(ctx context.Context, user journal.User, part []semantic.Question) error {
	e := c.Encoder
	c.called = true
	verdicts, err := c.LLM.Settle(ctx, each.Map(part, func(q semantic.Question) llm.Pair {
		return llm.Pair{Earlier: q.Earlier.Message, Later: q.Later.Message}
	}))
	if errors.Is(err, llm.ErrDeclined) && len(part) == 1 {
		verdicts = []memory.MarkKind{memory.MarkInferredUnsure} // it stays among the doubts
	} else if err != nil {
		return callError{err}
	}
	defer e.Minds.Note(user)
	return journal.Step(context.WithoutCancel(ctx), e.DB, user.ID, func(w *journal.Write) error {
		if w.User.Erasures != user.Erasures {
			return errLeft // a verdict may be on words that are gone
		}
		for i, q := range part {
			err := q.Answer(w, verdicts[i], e.Clock())
			if err == nil && verdicts[i] == memory.MarkInferredReplaced {
				err = e.TellReplaced(w, q.Replacement)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// fail reports a call that failed, and ends the round. The messages of a refused reply are tried in a few more passes.
func (c *consultation) fail(ctx context.Context, user journal.User, keys []memory.Key, task string, err error) error {
	if _, ofCall := errors.AsType[callError](err); !ofCall {
		return err
	}
	c.Warnings = append(c.Warnings, fmt.Sprintf("the LLM could not %s: %v", task, err))
	c.Encoder.Tasks.Warn(ctx, "have the LLM "+task, err)
	if !errors.Is(err, llm.ErrReply) {
		c.Stopped = true
		return errLeft
	}
	c.refusals++
	c.Stopped = c.refusals >= llm.MaxRefusals
	var ended int
	err = journal.Step(ctx, c.Encoder.DB, user.ID, func(w *journal.Write) (err error) {
		ended, err = episodic.NoteRefusal(w, keys, llm.MaxRefusals)
		return err
	})
	if ended > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("after %d refused replies, the LLM will not be asked about %d messages again", llm.MaxRefusals, ended))
	}
	return cmp.Or(err, errLeft)
}
