package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
)

const maxStepsTaken = 1000

// withBook runs fn on a user's procedures, once their latest messages are in them.
func (e *Engine) withBook(ctx context.Context, q memory.ProcedureQuery, fn func(*procedural.Book, memory.Filter)) error {
	if err := cmp.Or(valid.Name("project", q.Project, false), valid.Tags(q.Tags), valid.Time("as_of", q.AsOf)); err != nil {
		return err
	}
	return withIndex(ctx, e, q.User, procedural.BookPart, func(book *procedural.Book) error {
		fn(book, memory.Filter{Project: q.Project, AllProjects: q.AllProjects, Tags: e.redactor.Texts(q.Tags, nil), AsOf: q.AsOf})
		return nil
	})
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
		err = valid.NotFound(memory.ErrNotFound, "procedure", item.ID)
	}
	return p, err
}

// NextStep finds the procedure that a session is following, and what comes next in it.
func (e *Engine) NextStep(ctx context.Context, q memory.NextQuery) (s memory.Suggestion, err error) {
	err = cmp.Or(e.mayRead(q.User), valid.Name("session", q.Session, false), valid.Range("steps", len(q.Steps), maxStepsTaken))
	if err == nil && q.Session == "" && len(q.Steps) == 0 {
		err = valid.Errorf("session", "it is blank; name one, or give the steps taken so far")
	}
	steps := make([]string, len(q.Steps))
	for i, step := range q.Steps {
		err, steps[i] = cmp.Or(err, valid.Name("steps", step, true)), strings.TrimSpace(step)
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
