package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/webhook"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/working"
)

// Remember stores messages and waits until they are in every index.
func (e *Engine) Remember(ctx context.Context, messages ...memory.Message) (memory.Receipt, error) {
	return e.Ingest(ctx, memory.Batch{Messages: messages, Wait: true})
}

// Ingest stores all of a batch or none of it, though a large one comes into view in parts.
// Once it returns without an error the messages are durable and can be found by keyword.
// A failure to encode them is no error: the receipt counts them as pending, and says why.
func (e *Engine) Ingest(ctx context.Context, batch memory.Batch) (memory.Receipt, error) {
	wait := batch.Wait || !e.encoder.HasRoom()
	in, err := e.store(ctx, batch.Messages, storeOptions{lease: wait, turns: true})
	if err != nil {
		return memory.Receipt{}, err
	}
	if wait {
		if in.receipt.Pending, err = e.encoder.EncodeNow(ctx, in.jobs); err != nil {
			in.warn("stored, and found by keyword, but not yet encoded: %v", err)
		}
		e.encoder.RereadSome(ctx)
	} else {
		e.encoder.Wake()
	}
	if err := e.sleeper.AfterWrite(ctx, slices.Collect(maps.Keys(in.added))...); err != nil {
		in.warn("stored, but the sleep that was due failed: %v", err)
	}
	if wait {
		e.deliverIntake(ctx, in)
	}
	return in.receipt, nil
}

type storeOptions struct {
	// lease keeps workers off the new messages for a while, since the caller will encode them.
	lease bool
	// turns adds the messages to their sessions' working memory.
	turns bool
}

// An intake is a batch on its way into the record.
type intake struct {
	storeOptions
	now      time.Time
	messages []memory.Message
	receipt  memory.Receipt
	// jobs are the batch's messages that are in the backlog, resent ones too.
	jobs  []episodic.Job
	added map[int64][]memory.Episode // by user
	// accepted is set if it is too late to refuse the batch.
	accepted bool
}

func (e *Engine) newIntake(messages []memory.Message, options storeOptions) *intake {
	in := &intake{storeOptions: options, now: e.now(), messages: slices.Clone(messages), added: map[int64][]memory.Episode{}}
	in.receipt.IDs = make([]string, len(messages))
	return in
}

func (in *intake) warn(format string, args ...any) {
	in.receipt.Warnings = each.AppendNew(in.receipt.Warnings, fmt.Sprintf(format, args...))
}

// blame names the message that an error is about, where there are several.
func (in *intake) blame(err error, i int) error {
	if len(in.messages) == 1 {
		return err
	}
	return valid.Within(err, fmt.Sprintf("messages[%d]", i))
}

// store validates messages and commits them, with their place in the backlog.
func (e *Engine) store(ctx context.Context, messages []memory.Message, options storeOptions) (*intake, error) {
	if len(messages) == 0 {
		return nil, valid.Errorf("messages", "the list is empty; give at least one")
	}
	in, redacted := e.newIntake(messages, options), memory.Redacted{}
	var kept []int
	for i := range in.messages {
		m := &in.messages[i]
		if err := cmp.Or(Validate(*m), e.mayWrite(m.User)); err != nil {
			return nil, in.blame(err, i)
		}
		m.Role = cmp.Or(m.Role, memory.RoleUser)
		if m.Time.IsZero() {
			// A microsecond each keeps untimed messages in the order given.
			m.Time = in.now.Add(time.Duration(i) * time.Microsecond)
		}
		m.Time = m.Time.Truncate(time.Microsecond)
		if !m.Ephemeral {
			var err error
			if *m, err = e.clean(*m, redacted); err != nil {
				return nil, in.blame(err, i)
			}
		}
		if m.Ephemeral || m.Text == "" {
			in.receipt.Skipped++
			continue
		}
		kept = append(kept, i)
	}
	in.receipt.Redacted = reported(redacted)
	if len(kept) == 0 {
		return in, nil
	}
	if err := e.commit(ctx, in, kept); err != nil {
		return nil, err
	}
	in.receipt.Pending = len(in.jobs)
	e.sendTurns(ctx, in)
	return in, nil
}

// sendTurns follows the commit where working memory is on a server.
func (e *Engine) sendTurns(ctx context.Context, in *intake) {
	if !in.turns || e.cfg.Working == nil {
		return
	}
	if failure, lost := e.servers.SendTurns(ctx, in.added); lost != nil {
		in.warn("stored, but not added to working memory: %v", lost)
	} else if failure != nil {
		in.warn("stored, and added to working memory once its server is back: %v", failure)
	}
}

// storePart stores the messages at these positions within tx.
func (e *Engine) storePart(tx *sqldb.Tx, in *intake, positions []int) error {
	byUser := map[string][]int{}
	for _, i := range positions {
		byUser[in.messages[i].User] = append(byUser[in.messages[i].User], i)
	}
	// A fixed order of users keeps two replicas from deadlocking.
	return each.Try(slices.Sorted(maps.Keys(byUser)), func(name string) error { return e.storeUser(tx, in, name, byUser[name]) })
}

func (e *Engine) storeUser(tx *sqldb.Tx, in *intake, name string, positions []int) error {
	if off, err := journal.SwitchedOff(tx, e.access.Tenant, name); off || err != nil {
		in.skipOff(len(positions))
		return err
	}
	w, err := journal.BeginNamed(tx, e.access.Tenant, name)
	if err == nil {
		positions, err = in.admit(w, positions)
	}
	if err != nil {
		return err
	}
	var added []memory.Episode
	var fresh, resent []memory.Key
	for _, i := range positions {
		episode, isNew, err := episodic.Append(w, in.messages[i], in.now)
		if in.accepted && errors.Is(err, memory.ErrConflict) {
			in.receipt.Skipped++
			in.warn("not stored, since another write took its id meanwhile: %v", in.blame(err, i))
			continue
		}
		if err != nil {
			return in.blame(err, i)
		}
		in.receipt.IDs[i] = episode.ID
		if isNew {
			added, fresh = append(added, episode), append(fresh, episode.Key)
		} else {
			resent = append(resent, episode.Key)
		}
	}
	in.receipt.Added += len(fresh)
	in.receipt.Duplicates += len(resent)
	in.added[w.User.ID] = append(in.added[w.User.ID], added...)

	waiting, err := episodic.Queued(tx, w.User.ID, e.encoder.Stage(), each.Distinct(resent))
	if err != nil {
		return err
	}
	for _, key := range slices.Concat(waiting, fresh) {
		in.jobs = append(in.jobs, episodic.Job{User: w.User.ID, Key: key})
	}
	due := in.now
	if in.lease {
		due = due.Add(encoder.LeaseTime)
	}
	if err := cmp.Or(episodic.Enqueue(w, due, fresh...), e.emitStored(w, added)); err != nil {
		return err
	}
	if in.turns && e.cfg.Working == nil {
		return e.sessions().AddTurns(tx.Context(), working.InRecord(tx), w.User.ID, added)
	}
	return nil
}

// deliverIntake is deliver for a batch whose caller waits.
func (e *Engine) deliverIntake(ctx context.Context, in *intake) {
	behind, err := e.servers.Deliver(ctx, slices.Sorted(maps.Keys(in.added))...)
	if err == nil {
		return
	}
	pending := in.receipt.Duplicates // which may have been waiting since their first sending
	for user, episodes := range in.added {
		if slices.Contains(behind, user) {
			pending += len(episodes)
		}
	}
	in.receipt.Pending = max(in.receipt.Pending, pending)
	in.warn("stored, and found by queries, but not yet on every server: %v", err)
}

// Flush encodes the whole store's backlog, reads again what an older reader read,
// sends all that to the servers, and tells Config.Progress.
// If the embedder fails it does all that can be done without, and returns an error
// that is a [memory.ErrUnavailable].
func (e *Engine) Flush(ctx context.Context) error {
	if e.access.ReadOnly {
		return e.mayWrite("")
	}
	return e.encoder.Flush(ctx)
}

// TakeNote stores an agent's note, and waits until it is in every index. A note
// counts, rules too, but never overrides what the person said.
func (e *Engine) TakeNote(ctx context.Context, note memory.Note) (memory.NoteReceipt, error) {
	if err := valid.Choice("scope", note.Scope, memory.ReachProject, memory.ReachEverywhere); err != nil {
		return memory.NoteReceipt{}, err
	}
	m := memory.Message{User: note.User, Text: note.Text, Tags: note.Tags, Project: note.Project, Origin: memory.OriginNote}
	if err := Validate(m); err != nil {
		return memory.NoteReceipt{}, err
	}
	excluded, err := e.ProjectExcluded(ctx, memory.ProjectRef{User: m.User, Project: m.Project})
	if err != nil {
		return memory.NoteReceipt{}, err
	}
	if excluded {
		note.Scope = memory.ReachProject // where it is dropped
	}
	if note.Scope == "" && m.Project != "" {
		found, err := e.claimsOf(ctx, m)
		if err != nil {
			return memory.NoteReceipt{}, err
		}
		if claims.AboutThePerson(found) {
			note.Scope = memory.ReachEverywhere
		}
	}
	if note.Scope == memory.ReachEverywhere {
		m.Project = ""
	}
	receipt, err := e.Remember(ctx, m)
	return memory.NoteReceipt{Receipt: receipt, Project: m.Project}, err
}

// Webhooks names the URLs that are told when a message is stored, a fact is
// replaced or a sleep has finished.
type Webhooks struct {
	URLs []string
	// Secret signs each request.
	Secret string
}

// emitStored queues events within the write that causes them. They hold ids, no text.
func (e *Engine) emitStored(w *journal.Write, episodes []memory.Episode) error {
	if len(e.receivers) == 0 {
		return nil
	}
	return each.Try(episodes, func(m memory.Episode) error {
		about := map[string]any{"id": m.ID, "ref": m.Ref, "session": m.Session, "role": m.Role}
		return webhook.Emit(w, e.receivers, "message.stored", about, e.now())
	})
}

func (e *Engine) countWebhooks(tx *sqldb.Tx, backlogs map[string]int) error {
	for _, r := range e.receivers {
		n, err := r.Waiting(tx)
		if err != nil {
			return err
		}
		backlogs["webhooks"] += n
	}
	return nil
}
