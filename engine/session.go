package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/working"
)

func (e *Engine) sessions() working.Keeper {
	return working.Keeper{DB: e.db, Server: e.cfg.Working, Turns: e.cfg.SessionTurns, TTL: e.cfg.SessionTTL, Now: e.now}
}

// writeSession runs fn on a session of a user whom this view may change.
func (e *Engine) writeSession(ctx context.Context, ref memory.SessionRef, fn func(working.Session) error) error {
	if err := cmp.Or(e.mayWrite(ref.User), checkName("session", ref.Session, true)); err != nil {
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
	return fn(e.sessions().Session(e.cfg.Working, user, ref.Session))
}

func (e *Engine) addTurns(ctx context.Context, store working.Store, user int64, episodes []memory.Episode) error {
	bySession := map[string][]memory.Episode{}
	for _, episode := range episodes {
		if episode.Session != "" {
			bySession[episode.Session] = append(bySession[episode.Session], episode)
		}
	}
	for name, turns := range bySession {
		_, err := e.sessions().Session(store, user, name).Update(ctx, func(s *working.State) { s.AddTurns(e.cfg.SessionTurns, turns...) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Session returns a session's working memory. One that is unknown or has expired is empty.
func (e *Engine) Session(ctx context.Context, ref memory.SessionRef) (memory.Session, error) {
	user, err := e.user(ctx, ref.User)
	if err = cmp.Or(err, checkName("session", ref.Session, true)); err != nil {
		return memory.Session{}, err
	}
	return e.loadSession(ctx, user, ref.Session, nil)
}

// loadSession reads working memory, for a query if a is set.
func (e *Engine) loadSession(ctx context.Context, user journal.User, name string, a *retrieval.Request) (memory.Session, error) {
	var state working.State
	err := e.sessions().Read(ctx, func(store working.Store) (err error) {
		state, err = e.sessions().Session(store, user.ID, name).Load(ctx)
		return err
	})
	if err != nil {
		return memory.Session{}, err
	}
	session := memory.Session{Session: name, Task: state.Task, Scratchpad: state.Scratchpad, Expires: state.Expires}
	err = e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if state.Expires.IsZero() {
			session.Turns = []memory.Episode{}
			return nil
		}
		if session.Earlier, err = retrieval.Earlier(tx, user.ID, name, a); err != nil {
			return err
		}
		session.Turns, err = episodic.Get(tx, user, state.Keys()...)
		return err
	})
	return session, err
}

func (e *Engine) gatherSession(ctx context.Context, a *asking) error {
	if a.Query.Session == "" {
		return nil
	}
	session, err := e.loadSession(ctx, a.user, a.Query.Session, &a.Request)
	if err == nil {
		filter := a.Query.Filter()
		session.Turns = slices.DeleteFunc(session.Turns, func(t memory.Episode) bool { return !filter.Admits(t.Project, t.Tags, t.Time) })
		a.Session = &session
	}
	return err
}

// UpdateSession edits a session's task state and scratchpad, and renews its time to live.
func (e *Engine) UpdateSession(ctx context.Context, change memory.SessionChange) (memory.Session, error) {
	if err := validateChange(change); err != nil {
		return memory.Session{}, err
	}
	redacted := memory.Redacted{}
	change = e.cleanChange(change, redacted)
	session, err := e.changeSession(ctx, change.SessionRef, func(s *working.State) { applyChange(s, change) })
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
	errs := []error{checkText("note", c.Note, false, MaxTextBytes)}
	if c.Goal != nil {
		errs = append(errs, checkText("goal", *c.Goal, false, maxLabelBytes))
	}
	if c.Scratchpad != nil {
		errs = append(errs, checkText("scratchpad", *c.Scratchpad, false, MaxTextBytes))
	}
	fields := []string{"decisions", "approvals", "paths", "constraints", "remove"}
	for i, items := range [][]string{c.Decisions, c.Approvals, c.Paths, c.Constraints, c.Remove} {
		if len(items) > maxTaskItems {
			return memory.Errorf(memory.ErrTooLarge, fields[i], "it has %d items, over the limit of %d; send fewer", len(items), maxTaskItems)
		}
		for _, item := range items {
			errs = append(errs, checkText(fields[i], item, true, maxLabelBytes))
		}
	}
	return cmp.Or(errs...)
}

func applyChange(s *working.State, c memory.SessionChange) {
	edit := func(list *[]string, additions []string) {
		*list = slices.DeleteFunc(*list, func(item string) bool { return slices.Contains(c.Remove, item) })
		for _, item := range additions {
			if !slices.Contains(*list, item) {
				*list = append(*list, item)
			}
		}
	}
	edit(&s.Task.Decisions, c.Decisions)
	edit(&s.Task.Approvals, c.Approvals)
	edit(&s.Task.Paths, c.Paths)
	edit(&s.Task.Constraints, c.Constraints)
	if c.Goal != nil {
		s.Task.Goal = *c.Goal
	}
	if c.Scratchpad != nil {
		s.Scratchpad = *c.Scratchpad
	}
	if c.Note != "" {
		s.Scratchpad = strings.TrimPrefix(s.Scratchpad+"\n"+c.Note, "\n")
	}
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
	err = e.read(ctx, owner.User, func(tx *sqldb.Tx, user journal.User) error {
		checkpoints, err := working.Checkpoints(tx, user.ID)
		page = pageOf(checkpoints)
		return err
	})
	return page, err
}

// Resume adds a checkpoint's task state and scratchpad to a session. What the
// session holds already stays, but for its goal.
func (e *Engine) Resume(ctx context.Context, r memory.Resumption) (memory.Session, error) {
	var c memory.Checkpoint
	err := e.read(ctx, r.User, func(tx *sqldb.Tx, user journal.User) (err error) {
		c, err = working.FindCheckpoint(tx, user.ID, r.ID)
		return named(err, "checkpoint", r.ID)
	})
	if err != nil {
		return memory.Session{}, err
	}
	return e.changeSession(ctx, r.SessionRef, func(s *working.State) {
		change := memory.SessionChange{Decisions: c.Task.Decisions, Approvals: c.Task.Approvals, Paths: c.Task.Paths, Constraints: c.Task.Constraints}
		if !strings.Contains(s.Scratchpad, c.Scratchpad) {
			change.Note = c.Scratchpad
		}
		applyChange(s, change)
		s.Task.Goal = cmp.Or(c.Task.Goal, s.Task.Goal)
	})
}
