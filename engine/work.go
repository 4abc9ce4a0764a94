package engine

import (
	"cmp"
	"context"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

const maxWorkSessions = 200

// Briefing returns the block that a coding agent's session starts with: the rules, the
// project's commands and decisions, and a handoff. Given a command's output, it
// returns only what resolved the same errors before.
func (e *Engine) Briefing(ctx context.Context, q memory.BriefingQuery) (memory.Answer, error) {
	err := cmp.Or(e.mayRead(q.User), valid.Name("project", q.Project, false), valid.Name("session", q.Session, false),
		valid.Text("output", q.Output, false, MaxTextBytes), valid.Range("max_chars", q.MaxChars, valid.MaxBlockChars), valid.Time("now", q.Now))
	if err != nil {
		return memory.Answer{}, err
	}
	q.Output = e.redactor.Text(q.Output, nil)
	return e.retriever.Briefing(ctx, e.caller(), q)
}

func listWork[T any](ctx context.Context, e *Engine, q memory.WorkQuery, list func(context.Context, retrieval.Caller, memory.WorkQuery) (T, error)) (none T, err error) {
	if err := cmp.Or(e.mayRead(q.User), valid.Name("project", q.Project, true), valid.Range("limit", q.Limit, maxWorkSessions)); err != nil {
		return none, err
	}
	return list(ctx, e.caller(), q)
}

// Commands lists how a project is formatted, linted, built and tested, in the order in which that is usually done.
func (e *Engine) Commands(ctx context.Context, q memory.WorkQuery) (memory.Page[memory.Command], error) {
	return listWork(ctx, e, q, e.retriever.Commands)
}

// Fixes lists a project's failures that were resolved, the latest first.
func (e *Engine) Fixes(ctx context.Context, q memory.WorkQuery) (memory.Page[memory.Fix], error) {
	return listWork(ctx, e, q, e.retriever.Fixes)
}

// Handoffs lists what each of a project's sessions left for the next, the latest first.
func (e *Engine) Handoffs(ctx context.Context, q memory.WorkQuery) (memory.Page[memory.Handoff], error) {
	return listWork(ctx, e, q, e.retriever.Handoffs)
}
