package engine

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/retrieval"
)

const (
	// describeWait is how long a query waits for the embeddings of procedures.
	describeWait = 2 * time.Second
	// procedureSources is how many of a procedure's sources stand in the evidence.
	procedureSources = 3
	maxStepsTaken    = 1000
	// maxProcedureCounts bounds the users whose counts are cached.
	maxProcedureCounts = 100_000
)

func deriveTaskNotes(_ context.Context, _ journal.User, batch []encoded) (func(*journal.Write) error, error) {
	keys := make([]memory.Key, len(batch))
	var notes []procedural.Note
	for i, m := range batch {
		keys[i] = m.Key
		if note, ok := procedural.Read(m.Episode); ok {
			notes = append(notes, note)
		}
	}
	return func(w *journal.Write) error {
		return procedural.Save(w, keys, notes, func(key memory.Key) (string, error) {
			episodes, err := episodic.Get(w.Tx, w.User, key)
			if len(episodes) == 0 {
				return "", err
			}
			return episodes[0].Text, err
		})
	}, nil
}

func (e *Engine) gatherProcedures(ctx context.Context, a *asking) error {
	matches, err := procedural.BookPart.Of(a.mind).Match(procedural.Search{Query: a.Query, Vector: a.vector, Embed: func(texts []string) ([][]int8, error) {
		ctx, cancel := context.WithTimeout(ctx, describeWait)
		defer cancel()
		return e.embedder.Documents(ctx, texts)
	}})
	for _, m := range matches {
		p := retrieval.Procedure{ID: m.ID, Name: m.Name, Time: m.Time, Score: m.Fit, Sources: m.Sources[:min(len(m.Sources), procedureSources)]}
		for _, step := range m.Steps {
			p.Steps = append(p.Steps, retrieval.Step{Name: step.Name, Optional: step.Optional})
		}
		a.Procedures = append(a.Procedures, p)
	}
	return err
}

// withBook runs fn on a user's procedures, once their latest messages are in them.
func (e *Engine) withBook(ctx context.Context, q memory.ProcedureQuery, fn func(*procedural.Book, memory.Filter)) error {
	if err := cmp.Or(checkName("project", q.Project, false), checkTags(q.Tags), checkTime("as_of", q.AsOf)); err != nil {
		return err
	}
	user, _, err := e.catchUpTail(ctx, q.User)
	if err != nil {
		return err
	}
	filter := memory.Filter{Project: q.Project, Tags: e.redactor.Texts(q.Tags, nil), AsOf: q.AsOf}
	if user.ID == 0 {
		fn(new(procedural.Book), filter)
		return nil
	}
	m, err := e.minds.Hold(ctx, user, procedural.BookPart)
	if err != nil {
		return err
	}
	defer m.Release()
	fn(procedural.BookPart.Of(m), filter)
	return nil
}

// Procedures lists how a user's tasks are done: what they told, newest first,
// and then what was learned from their sessions, best supported first.
func (e *Engine) Procedures(ctx context.Context, q memory.ProcedureQuery) (page memory.Page[memory.Procedure], err error) {
	err = e.withBook(ctx, q, func(b *procedural.Book, f memory.Filter) { page.Items = b.List(f) })
	return page, err
}

// Procedure returns one procedure, of whichever project.
func (e *Engine) Procedure(ctx context.Context, item memory.Item) (p memory.Procedure, err error) {
	found := false
	err = e.withBook(ctx, memory.ProcedureQuery{User: item.User}, func(b *procedural.Book, _ memory.Filter) { p, _, found = b.Find(item.ID) })
	if err == nil && !found {
		err = named(memory.ErrNotFound, "procedure", item.ID)
	}
	return p, err
}

// NextStep finds the procedure that a session is following, and what comes next in it.
func (e *Engine) NextStep(ctx context.Context, q memory.NextQuery) (s memory.Suggestion, err error) {
	err = cmp.Or(e.mayRead(q.User), checkName("session", q.Session, false), checkRange("steps", len(q.Steps), maxStepsTaken))
	if err == nil && q.Session == "" && len(q.Steps) == 0 {
		err = invalid("session", "it is blank; name one, or give the steps taken so far")
	}
	steps := make([]string, len(q.Steps))
	for i, step := range q.Steps {
		err, steps[i] = cmp.Or(err, checkName("steps", step, true)), strings.TrimSpace(step)
	}
	if err != nil {
		return s, err
	}
	if off, err := e.isOff(ctx, q.User); off || err != nil {
		return new(procedural.Book).Next(memory.Filter{}, "", nil), err
	}
	err = e.withBook(ctx, q.ProcedureQuery, func(b *procedural.Book, f memory.Filter) { s = b.Next(f, q.Session, steps) })
	return s, err
}

// eraseProcedure names the messages that tell a procedure, or that are its steps.
func eraseProcedure(w *journal.Write, id string) (bool, []memory.Key, error) {
	if !procedural.IsID(id) {
		return false, nil, nil
	}
	book, err := procedural.Load(w.Tx, w.User)
	if err != nil {
		return false, nil, err
	}
	_, messages, found := book.Find(id)
	return found, messages, nil
}

// procedureCounts spares stats from working out procedures that have not changed.
type procedureCounts struct {
	mu     sync.Mutex
	byUser map[int64]procedureCount
}

type procedureCount struct {
	version procedural.Version
	n       int
}

func (e *Engine) countProcedures(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	versions, err := procedural.Versions(tx, owners)
	if err != nil {
		return err
	}
	counts := &e.procedureCounts
	counts.mu.Lock()
	defer counts.mu.Unlock()
	if counts.byUser == nil || len(counts.byUser) > maxProcedureCounts {
		counts.byUser = map[int64]procedureCount{}
	}
	for user, version := range versions {
		if counts.byUser[user].version != version {
			book, err := procedural.Load(tx, journal.User{ID: user})
			if err != nil {
				return err
			}
			counts.byUser[user] = procedureCount{version, book.Count()}
		}
		stats.Procedures += counts.byUser[user].n
	}
	return nil
}

func (e *Engine) checkTaskNotes(ctx context.Context, user journal.User) ([]string, error) {
	return nil, e.db.Read(ctx, func(tx *sqldb.Tx) error {
		_, err := procedural.Load(tx, user)
		return err
	})
}
