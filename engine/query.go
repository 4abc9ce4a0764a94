package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

func (e *Engine) caller() retrieval.Caller {
	return retrieval.Caller{Tenant: e.access.Tenant, ReadOnly: e.access.ReadOnly, Trial: e.trial}
}

// WithTrial returns a view whose queries are ranked under trial. It serves this
// module's tools, which fit the weights and measure them.
func (e *Engine) WithTrial(trial rank.Trial) *Engine {
	return &Engine{core: e.core, access: e.access, trial: trial}
}

// Query returns the block for an agent's next reply, and the evidence behind
// it. The same store, query and Now give the same block.
func (e *Engine) Query(ctx context.Context, q memory.Query) (memory.Answer, error) {
	if err := cmp.Or(e.mayRead(q.User), validateQuery(q)); err != nil {
		return memory.Answer{}, err
	}
	redacted := memory.Redacted{}
	q, err := e.cleanQuery(q, redacted)
	if err != nil {
		return memory.Answer{}, err
	}
	answer, err := e.retriever.Answer(ctx, e.caller(), q)
	if err == nil {
		answer.Redacted = reported(redacted)
	}
	return answer, err
}

// Profile returns a few lines on who a user is now, the most important first.
// They change only when the user's facts do, so they can stand in a cached system prompt.
func (e *Engine) Profile(ctx context.Context, q memory.ProfileQuery) (memory.Profile, error) {
	if err := cmp.Or(e.mayRead(q.User), valid.Name("project", q.Project, false), valid.Range("max_chars", q.MaxChars, valid.MaxBlockChars)); err != nil {
		return memory.Profile{}, err
	}
	return e.retriever.Profile(ctx, e.caller(), q)
}

// Search returns a page of the memories that meet all the given criteria, grouped
// by warrant. Following its cursor shows each once, whatever arrives meanwhile.
func (e *Engine) Search(ctx context.Context, s memory.Search) (memory.Findings, error) {
	if err := cmp.Or(e.mayRead(s.User), validateSearch(s)); err != nil {
		return memory.Findings{}, err
	}
	redacted := memory.Redacted{}
	s.Text, s.Entity = e.redactor.Text(strings.TrimSpace(s.Text), redacted), e.redactor.Text(strings.TrimSpace(s.Entity), redacted)
	s.Tags = e.redactor.Texts(s.Tags, redacted)
	found, err := e.retriever.Search(ctx, e.caller(), s)
	if err == nil {
		found.Redacted = reported(redacted)
	}
	return found, err
}

// Select ranks as [Engine.Query] does, but returns whole messages and nothing
// else. A selection with a test reads all of the user's messages.
func (e *Engine) Select(ctx context.Context, s memory.Selection) (selected memory.Selected, err error) {
	if err := cmp.Or(e.mayRead(s.Query.User), validateQuery(s.Query)); err != nil {
		return selected, err
	}
	var only map[memory.Key]bool
	var archived []memory.Key
	if s.Where != nil {
		only = map[memory.Key]bool{}
		for episode, err := range e.Messages(ctx, s.Query.User) {
			if err != nil {
				return selected, err
			}
			if !s.Where(episode) {
				continue
			}
			if only[episode.Key] = true; episode.Archived {
				archived = append(archived, episode.Key)
			}
		}
		if len(only) == 0 {
			return selected, nil
		}
	}
	if s.Query, err = e.cleanQuery(s.Query, memory.Redacted{}); err != nil {
		return selected, err
	}
	return e.retriever.Select(ctx, e.caller(), s, only, archived)
}

const (
	maxGraphDepth = 3
	maxGraphEdges = 1000
)

// Graph returns the piece of a user's graph around an entity, or around the user.
func (e *Engine) Graph(ctx context.Context, q memory.GraphQuery) (memory.Graph, error) {
	err := cmp.Or(
		valid.Name("entity", q.Entity, false), valid.Range("depth", q.Depth, maxGraphDepth), valid.Range("limit", q.Limit, maxGraphEdges),
		valid.Name("project", q.Project, false), valid.Tags(q.Tags), valid.Time("as_of", q.AsOf), e.mayRead(q.User),
	)
	if err != nil {
		return memory.Graph{}, err
	}
	q.Entity, q.Tags = e.redactor.Text(q.Entity, nil), e.redactor.Texts(q.Tags, nil)
	return e.retriever.Graph(ctx, e.caller(), q)
}

// Trace returns how a past query was answered.
func (e *Engine) Trace(ctx context.Context, item memory.Item) (memory.Trace, error) {
	waiting, err := e.waitingTraces(ctx, item.User)
	if err != nil {
		return memory.Trace{}, err
	}
	if at := slices.IndexFunc(waiting, func(t memory.Trace) bool { return t.ID == item.ID }); at >= 0 {
		return waiting[at], nil
	}
	trace, err := read(ctx, e, item.User, func(tx *sqldb.Tx, user journal.User) (memory.Trace, error) { return traces.Find(tx, user.ID, item.ID) })
	return trace, valid.NotFound(err, "trace", item.ID)
}

// Traces returns the traces kept for a user, newest first.
func (e *Engine) Traces(ctx context.Context, owner memory.Owner) (page memory.Page[memory.Trace], err error) {
	waiting, err := e.waitingTraces(ctx, owner.User)
	if err != nil {
		return page, err
	}
	return readPage(ctx, e, owner.User, func(tx *sqldb.Tx, user journal.User) ([]memory.Trace, error) {
		saved, err := traces.List(tx, user.ID)
		byID := each.By(saved, func(t memory.Trace) string { return t.ID })
		all := append(each.Where(waiting, func(t memory.Trace) bool { return byID[t.ID].ID == "" }), saved...)
		return all[:min(len(all), max(len(saved), e.cfg.MaxTraces))], err
	})
}

// waitingTraces returns those that could not be saved. It must come before a look at the saved ones.
func (e *Engine) waitingTraces(ctx context.Context, name string) ([]memory.Trace, error) {
	e.retriever.SaveLog(ctx)
	user, err := e.user(ctx, name)
	return e.retriever.WaitingTraces(user), err
}
