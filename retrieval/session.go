package retrieval

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// WorkingMemory returns a session with its turns. One that is unknown or has expired is empty.
func (r *Retriever) WorkingMemory(ctx context.Context, user journal.User, session string) (memory.Session, error) {
	state, err := r.loadState(ctx, user, session)
	if err != nil {
		return memory.Session{}, err
	}
	return r.sessionOf(ctx, user, session, state, nil)
}

func (r *Retriever) loadState(ctx context.Context, user journal.User, name string) (state working.State, err error) {
	err = r.Servers.Sessions.Read(ctx, func(store working.Store) (err error) {
		state, err = r.Servers.Sessions.Session(store, user.ID, name).Load(ctx)
		return err
	})
	return state, err
}

// sessionOf adds to a session's state what the record holds of it, for a query if asked is set.
func (r *Retriever) sessionOf(ctx context.Context, user journal.User, name string, state working.State, asked *Request) (memory.Session, error) {
	session := memory.Session{Session: name, Task: state.Task, Scratchpad: state.Scratchpad, Expires: state.Expires}
	err := r.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if state.Expires.IsZero() {
			session.Turns = []memory.Episode{}
			return nil
		}
		if session.Earlier, err = earlier(tx, user.ID, name, asked); err != nil {
			return err
		}
		session.Turns, err = episodic.Get(tx, user, state.Keys()...)
		return err
	})
	return session, err
}

// earlier returns the lines of a session's summaries. Given a query, it leaves
// out what that may not see, what is no longer true and what was to be forgotten.
func earlier(tx *sqldb.Tx, user int64, session string, asked *Request) (lines []string, err error) {
	summaries, err := semantic.SessionSummaries(tx, user, session)
	for _, s := range summaries {
		if asked != nil && !asked.Query.Filter().Admits(s.Project, s.Tags, s.Time) {
			continue
		}
		var outdated []Statement
		if asked != nil && asked.Standing != nil {
			outdated = outdatedIn(s, asked.Standing)
		}
		_, body, _ := strings.Cut(s.Text, "\n")
		if asked != nil && asked.Withhold != nil {
			body = asked.Withhold(s.Key, time.Time{}, body)
		}
		for line := range strings.Lines(body) {
			line = strings.TrimSpace(line)
			if line != "" && !slices.ContainsFunc(outdated, func(statement Statement) bool { return statement.In(line) }) {
				lines = append(lines, line)
			}
		}
	}
	return lines, err
}
