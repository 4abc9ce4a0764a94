package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/working"
)

func (e *Engine) sessions() working.Keeper { return e.servers.Sessions }

// writeSession runs fn on a session of a user whom this view may change.
func (e *Engine) writeSession(ctx context.Context, ref memory.SessionRef, fn func(working.Session) error) error {
	if err := cmp.Or(e.mayWrite(ref.User), valid.Name("session", ref.Session, true)); err != nil {
		return err
	}
	var user int64
	err := e.write(ctx, ref.User, func(w *journal.Write) error {
		if user = w.User.ID; e.cfg.Working != nil {
			return nil
		}
		if err := working.Sweep(w.Tx, user, e.now()); err != nil {
			return err
		}
		return fn(e.sessions().Session(working.InRecord(w.Tx), user, ref.Session))
	})
	if err != nil || e.cfg.Working == nil {
		return err
	}
	return fn(e.sessions().Session(e.sessions().Server, user, ref.Session))
}

// Session returns a session's working memory. One that is unknown or has expired is empty.
func (e *Engine) Session(ctx context.Context, ref memory.SessionRef) (memory.Session, error) {
	user, err := e.user(ctx, ref.User)
	if err = cmp.Or(err, valid.Name("session", ref.Session, true)); err != nil {
		return memory.Session{}, err
	}
	return e.retriever.WorkingMemory(ctx, user, ref.Session)
}

// UpdateSession edits a session's task state and scratchpad, and renews its time to live.
func (e *Engine) UpdateSession(ctx context.Context, change memory.SessionChange) (memory.Session, error) {
	if err := validateChange(change); err != nil {
		return memory.Session{}, err
	}
	redacted := memory.Redacted{}
	change = e.cleanChange(change, redacted)
	session, err := e.changeSession(ctx, change.SessionRef, func(s *working.State) { s.Apply(change) })
	session.Redacted = reported(redacted)
	return session, err
}

func (e *Engine) changeSession(ctx context.Context, ref memory.SessionRef, change func(*working.State)) (memory.Session, error) {
	if err := e.mayKeep(ctx, ref); err != nil {
		return memory.Session{}, err
	}
	err := e.writeSession(ctx, ref, func(s working.Session) error {
		_, err := s.Update(ctx, change)
		return err
	})
	if err != nil {
		return memory.Session{}, err
	}
	return e.Session(ctx, ref)
}

// maxTaskItems bounds each list of one change.
const maxTaskItems = 1000

func validateChange(c memory.SessionChange) error {
	errs := []error{valid.Text("note", c.Note, false, MaxTextBytes)}
	if c.Goal != nil {
		errs = append(errs, valid.Text("goal", *c.Goal, false, valid.MaxLabelBytes))
	}
	if c.Scratchpad != nil {
		errs = append(errs, valid.Text("scratchpad", *c.Scratchpad, false, MaxTextBytes))
	}
	fields := []string{"decisions", "approvals", "paths", "constraints", "remove"}
	for i, items := range [][]string{c.Decisions, c.Approvals, c.Paths, c.Constraints, c.Remove} {
		if len(items) > maxTaskItems {
			return memory.Errorf(memory.ErrTooLarge, fields[i], "it has %d items, over the limit of %d; send fewer", len(items), maxTaskItems)
		}
		for _, item := range items {
			errs = append(errs, valid.Text(fields[i], item, true, valid.MaxLabelBytes))
		}
	}
	return cmp.Or(errs...)
}

// ClearSession ends a session's working memory at once. Its messages stay.
func (e *Engine) ClearSession(ctx context.Context, ref memory.SessionRef) (memory.Session, error) {
	err := e.writeSession(ctx, ref, func(s working.Session) error { return s.Clear(ctx) })
	return memory.Session{Session: ref.Session, Turns: []memory.Episode{}}, err
}

// Checkpoint copies a session's task state and scratchpad to the record, where they do not expire.
func (e *Engine) Checkpoint(ctx context.Context, ref memory.SessionRef) (memory.Checkpoint, error) {
	session, err := e.Session(ctx, ref)
	if err = cmp.Or(err, e.mayKeep(ctx, ref)); err != nil {
		return memory.Checkpoint{}, err
	}
	if session.Expires.IsZero() {
		return memory.Checkpoint{}, memory.Errorf(memory.ErrNotFound, "session",
			"%.80q has no working memory, or it has expired; set its task state first", ref.Session)
	}
	c := memory.Checkpoint{ID: ids.New("c"), Session: ref.Session, Time: e.now(), Task: session.Task, Scratchpad: session.Scratchpad}
	return c, e.write(ctx, ref.User, func(w *journal.Write) error { return working.SaveCheckpoint(w.Tx, w.User.ID, c) })
}

// Checkpoints returns a user's checkpoints, newest first.
func (e *Engine) Checkpoints(ctx context.Context, owner memory.Owner) (page memory.Page[memory.Checkpoint], err error) {
	return readPage(ctx, e, owner.User, func(tx *sqldb.Tx, user journal.User) ([]memory.Checkpoint, error) {
		return working.Checkpoints(tx, user.ID)
	})
}

// Resume adds a checkpoint's task state and scratchpad to a session. What the
// session holds already stays, but for its goal.
func (e *Engine) Resume(ctx context.Context, r memory.Resumption) (memory.Session, error) {
	c, err := read(ctx, e, r.User, func(tx *sqldb.Tx, user journal.User) (memory.Checkpoint, error) {
		return working.FindCheckpoint(tx, user.ID, r.ID)
	})
	if err != nil {
		return memory.Session{}, valid.NotFound(err, "checkpoint", r.ID)
	}
	return e.changeSession(ctx, r.SessionRef, func(s *working.State) { s.Resume(c) })
}

// Fold sums up a session's turns in a few quoted sentences, which its queries then
// show. A long scratchpad is saved to a checkpoint and cut to its last lines and
// those that mention the task state. The task state and the last turns stay as they are.
func (e *Engine) Fold(ctx context.Context, ref memory.SessionRef) (folded memory.Folded, err error) {
	if err := cmp.Or(e.mayWrite(ref.User), valid.Name("session", ref.Session, true), e.mayKeep(ctx, ref)); err != nil {
		return folded, err
	}
	user, err := e.user(ctx, ref.User)
	if err != nil {
		return folded, err
	}
	unlock, err := e.sleeper.Lock(ctx, user)
	if err != nil {
		return folded, err
	}
	defer unlock()
	folded.Contract, err = e.sleeper.FoldTurns(ctx, user, ref.Session)
	if err == nil && folded.Contract.OK {
		folded.Checkpoint, err = e.foldScratchpad(ctx, ref)
	}
	if err != nil {
		return memory.Folded{}, err
	}
	folded.Session, err = e.Session(ctx, ref)
	return folded, err
}

// foldScratchpad returns the id of the checkpoint that holds what it cut, if anything.
func (e *Engine) foldScratchpad(ctx context.Context, ref memory.SessionRef) (string, error) {
	session, err := e.Session(ctx, ref)
	if err != nil || consolidation.FoldScratchpad(session.Scratchpad, session.Task) == session.Scratchpad {
		return "", err
	}
	saved, err := e.Checkpoint(ctx, ref)
	if err != nil {
		return "", err
	}
	_, err = e.changeSession(ctx, ref, func(s *working.State) {
		// What was added since the checkpoint is in no other place.
		if added, found := strings.CutPrefix(s.Scratchpad, saved.Scratchpad); found {
			s.Scratchpad = consolidation.FoldScratchpad(saved.Scratchpad, s.Task) + added
		}
	})
	return saved.ID, err
}
