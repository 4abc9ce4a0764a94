package retrieval

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

const (
	// usualSessions is how many of a project's latest sessions its commands are learned from.
	usualSessions = 20
	// passedOver is how many sessions with nothing to hand over may come between those that have.
	passedOver = 30
)

// A workLog reads the sessions of a query's project, as far as the query may see
// them. Nothing of them is stored apart, so it follows every correction and erasure.
type workLog struct {
	q        *query
	ctx      context.Context
	sessions map[string]*work.Session
	messages map[string]memory.Episode // by the callers' ids
	// err is the first failure. What could not be read is taken for empty.
	err error
}

func (q *query) workLog(ctx context.Context) *workLog {
	return &workLog{q: q, ctx: ctx, sessions: map[string]*work.Session{}, messages: map[string]memory.Episode{}}
}

func readLog[T any](l *workLog, read func(*sqldb.Tx) (T, error)) T {
	value, err := sqldb.Read(l.ctx, l.q.DB, read)
	l.err = cmp.Or(l.err, err)
	return value
}

func (l *workLog) session(name string) *work.Session {
	if l.sessions[name] != nil {
		return l.sessions[name]
	}
	q := l.q
	messages := each.Where(readLog(l, func(tx *sqldb.Tx) ([]memory.Episode, error) {
		return episodic.OfSession(tx, q.user, q.Query.Project, name)
	}),
		func(m memory.Episode) bool { return q.Query.Filter().Admits(m.Project, m.Tags, m.Time) })
	for i := range messages {
		m := &messages[i]
		if m.Text = StripBlocks(m.Text); q.Withhold != nil {
			m.Text = q.Withhold(m.Key, m.Time, m.Text)
		}
		if m.Role == memory.RoleUser && q.Standing != nil {
			for _, st := range each.Where(q.Standing(m.Key), func(st Statement) bool { return st.By != 0 }) {
				m.Text = strings.Replace(m.Text, st.Text, "", 1) // it has been replaced since
			}
		}
		l.messages[m.ID] = *m
	}
	l.sessions[name] = work.Read(messages)
	return l.sessions[name]
}

// latest names up to n sessions that were active before a time, which is zero for any.
func (l *workLog) latest(before time.Time, n int) []string {
	if asOf := l.q.Query.AsOf; !asOf.IsZero() && (before.IsZero() || asOf.Before(before)) {
		before = asOf.Add(time.Microsecond)
	} else if before.IsZero() {
		before = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	return readLog(l, func(tx *sqldb.Tx) ([]string, error) {
		return episodic.LatestSessions(tx, l.q.user.ID, l.q.Query.Project, before, n)
	})
}

func (l *workLog) commands(sessions int) []memory.Command {
	return work.UsualCommands(each.Map(l.latest(time.Time{}, sessions), l.session))
}

// handoff adds to a session's own the task state that it has, or last saved.
func (l *workLog) handoff(name string) (memory.Handoff, bool) {
	h, found := l.session(name).Handoff()
	if name == "" || !l.q.Query.AsOf.IsZero() {
		return h, found
	}
	state, err := aside(l.q, call{"working memory", name}, func() (working.State, error) { return l.q.loadState(l.ctx, l.q.user, name) })
	if h.Task, h.Scratchpad, l.err = state.Task, state.Scratchpad, cmp.Or(l.err, err); state.Expires.IsZero() {
		saved := readLog(l, func(tx *sqldb.Tx) ([]memory.Checkpoint, error) { return working.Checkpoints(tx, l.q.user.ID) })
		if i := slices.IndexFunc(saved, func(c memory.Checkpoint) bool { return c.Session == name }); i >= 0 {
			h.Task, h.Scratchpad = saved[i].Task, saved[i].Scratchpad
		}
	}
	return h, found
}

// fixes returns a session's resolved failures.
func (l *workLog) fixes(name string) []memory.Fix {
	return l.session(name).Fixes(func(ended time.Time) *work.Session {
		next := readLog(l, func(tx *sqldb.Tx) (string, error) {
			return episodic.SessionAfter(tx, l.q.user.ID, l.q.Query.Project, ended)
		})
		if next == "" {
			return new(work.Session)
		}
		return l.session(next)
	})
}

// fixOf returns what resolved the failure that a message shows.
func (l *workLog) fixOf(c procedural.Clue) (memory.Fix, bool) {
	fixes := l.fixes(c.Session)
	if i := slices.IndexFunc(fixes, func(fix memory.Fix) bool { return fix.Key == c.Key }); i >= 0 {
		return fixes[i], true
	}
	return memory.Fix{}, false
}

// listWork runs list on a project's log and its latest sessions, if the user has any to show.
func listWork[T any](ctx context.Context, r *Retriever, caller Caller, w memory.WorkQuery, list func(*workLog, int) []T) (page memory.Page[T], err error) {
	q := r.newQuery(caller, memory.Query{User: w.User, Project: w.Project})
	page.Items = []T{}
	if found, err := q.findUser(ctx); !found || err != nil {
		return page, err
	}
	err = q.withMind(ctx, []mind.AnyPart{semantic.LedgerPart}, func(ctx context.Context) error {
		l := q.workLog(ctx)
		err := cmp.Or(q.addFacts(ctx), q.addHidden(ctx))
		page.Items = append([]T{}, list(l, cmp.Or(w.Limit, usualSessions))...)
		return cmp.Or(err, l.err)
	})
	return page, err
}

// Commands returns those that work in a project.
func (r *Retriever) Commands(ctx context.Context, caller Caller, w memory.WorkQuery) (memory.Page[memory.Command], error) {
	return listWork(ctx, r, caller, w, (*workLog).commands)
}

// Fixes returns a project's resolved failures, the latest first.
func (r *Retriever) Fixes(ctx context.Context, caller Caller, w memory.WorkQuery) (memory.Page[memory.Fix], error) {
	return listWork(ctx, r, caller, w, func(l *workLog, sessions int) []memory.Fix {
		fixes := slices.Concat(each.Map(l.latest(time.Time{}, sessions), l.fixes)...)
		slices.SortStableFunc(fixes, func(a, b memory.Fix) int { return b.Failed.Compare(a.Failed) })
		return fixes
	})
}

// Handoffs returns those of a project's sessions, the latest first.
func (r *Retriever) Handoffs(ctx context.Context, caller Caller, w memory.WorkQuery) (memory.Page[memory.Handoff], error) {
	return listWork(ctx, r, caller, w, func(l *workLog, sessions int) (handoffs []memory.Handoff) {
		for _, name := range l.latest(time.Time{}, sessions) {
			if h, found := l.handoff(name); found {
				handoffs = append(handoffs, h)
			}
		}
		return handoffs
	})
}
