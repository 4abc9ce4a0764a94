package retrieval

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/memory"
)

// A query lets go of its user's mind whenever it waits for a model or a server.
// If the mind has changed when it comes back, what it has worked out is void. It
// then makes another pass, in which the replies that it has had cost nothing.

// maxPasses bounds them. The last one waits for nothing.
const maxPasses = 24

var (
	errMoved    = errors.New("the user's memories changed meanwhile")
	errRestless = errors.New("the user's memories kept changing while the query waited")
)

// waits is what a query knows of its slow calls.
type waits struct {
	replies map[call]reply
	pass    int
	// moved is set once the pass is void, and abandon then ends its context.
	moved   bool
	abandon context.CancelFunc
}

// A call is what was asked of whom.
type call struct{ of, about string }

type reply struct {
	value any
	err   error
}

// withMind runs pass while q.mind is held with these parts, and again if it was abandoned.
func (q *query) withMind(ctx context.Context, parts []mind.AnyPart, pass func(context.Context) error) (err error) {
	if q.mind, err = q.Minds.Hold(ctx, q.user, parts...); err != nil {
		return err
	}
	defer q.mind.Release()
	for q.waits = (waits{replies: map[call]reply{}, pass: 1}); ; q.pass++ {
		passCtx, abandon := context.WithCancel(ctx)
		q.moved, q.abandon = false, abandon
		err := pass(passCtx)
		if abandon(); !q.moved {
			return err
		}
	}
}

// wait runs slow, which must not touch the mind, without holding that. If it
// returns an error, the pass's context may have ended: the caller must then
// look at nothing that it took from the mind before.
func (q *query) wait(slow func()) error {
	switch {
	case q.pass == maxPasses:
		return errRestless
	case q.moved:
		return errMoved
	}
	if q.moved = q.mind.Aside(slow); q.moved {
		q.abandon()
		return errMoved
	}
	return nil
}

// aside waits for a slow call, unless an earlier pass has.
func aside[T any](q *query, c call, slow func() (T, error)) (value T, err error) {
	if _, known := q.replies[c]; !known {
		err := q.wait(func() {
			value, err := slow()
			q.replies[c] = reply{value, err}
		})
		if err != nil {
			return value, err
		}
	}
	return q.replies[c].value.(T), q.replies[c].err
}

// asideEach is [aside] for a call that gives a value for each text. A later pass asks only about the texts that are new.
func asideEach[T any](q *query, of string, texts []string, slow func([]string) ([]T, error)) ([]T, error) {
	whole := call{of: of + ", as a whole"}
	missing := each.Where(texts, func(text string) bool { return q.replies[call{of, text}].value == nil })
	if len(missing) > 0 && q.replies[whole].err == nil {
		err := q.wait(func() {
			values, err := slow(missing)
			if err == nil && len(values) != len(missing) {
				err = fmt.Errorf("%s gave %d results for %d texts", of, len(values), len(missing))
			}
			if q.replies[whole] = (reply{err: err}); err == nil {
				for i, text := range missing {
					q.replies[call{of, text}] = reply{value: values[i]}
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if err := q.replies[whole].err; err != nil {
		return nil, err
	}
	return each.Map(texts, func(text string) T { return q.replies[call{of, text}].value.(T) }), nil
}

// readGraph runs read on the open edges of the user's graph, as [feed.Servers.ReadGraph] does.
func (q *query) readGraph(ctx context.Context, read func(context.Context, graphmem.Reader) error) (failure, err error) {
	return q.Servers.ReadGraph(ctx, q.graphRoute, q.mind, func(ctx context.Context, graph graphmem.Reader) error {
		if _, inMemory := graph.(*graphmem.Index); !inMemory {
			graph = graphAside{q, graph}
		}
		return read(ctx, q.standing().Reader(graph))
	})
}

// graphAside asks a graph's server. It hands out copies, which the caller may change. One query has one filter.
type graphAside struct {
	q      *query
	server graphmem.Reader
}

func (g graphAside) Neighbours(ctx context.Context, filter memory.Filter, hops []graphmem.Hop) ([][]graphmem.Edge, error) {
	found, err := aside(g.q, call{"neighbours", fmt.Sprintf("%#v", hops)}, func() ([][]graphmem.Edge, error) { return g.server.Neighbours(ctx, filter, hops) })
	return each.Map(found, func(edges []graphmem.Edge) []graphmem.Edge {
		return each.Map(edges, func(e graphmem.Edge) graphmem.Edge {
			e.Sources = slices.Clone(e.Sources)
			return e
		})
	}), err
}

func (g graphAside) Lookup(ctx context.Context, filter memory.Filter, words []string, limit int) ([][]memory.Entity, error) {
	found, err := aside(g.q, call{"lookup", fmt.Sprintf("%q %d", words, limit)}, func() ([][]memory.Entity, error) { return g.server.Lookup(ctx, filter, words, limit) })
	return each.Map(found, slices.Clone), err
}
