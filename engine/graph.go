package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/reader/encode"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

const (
	maxGraphDepth = 3
	maxGraphEdges = 1000
)

func detailOf(episode memory.Episode) memory.Detail {
	return memory.Detail{Episode: episode, Events: encode.Events(episode.Message)}
}

func deriveEdges(_ context.Context, _ journal.User, batch []encoded) (func(*journal.Write) error, error) {
	sources := make([]graphmem.Source, len(batch))
	for i, m := range batch {
		sources[i] = graphmem.Extract(m.Episode)
	}
	return func(w *journal.Write) error {
		for _, source := range sources {
			if err := graphmem.Save(w, source); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// withGraph runs fn on a user's graph, once their latest messages are in it. It
// returns the names of the sources that fell short.
func (e *Engine) withGraph(ctx context.Context, name string, fn graphReading) (user journal.User, degraded []string, err error) {
	user, behind, err := e.catchUpTail(ctx, name)
	if err != nil {
		return user, nil, err
	}
	if user.ID == 0 {
		return user, nil, fn(ctx, &graphmem.Index{})
	}
	if behind {
		degraded = append(degraded, "backlog")
	}
	route := e.route(ctx, e.feeders.graph, user, 0)
	m, err := e.minds.Hold(ctx, user, route.needs(graphmem.IndexPart)...)
	if err != nil {
		return user, nil, err
	}
	defer m.Release()
	failure, err := e.readGraph(ctx, m, user, route, fn)
	if failure != nil {
		degraded = append(degraded, "graph")
		e.warn(ctx, "use the graph server, so the record answered", failure)
	}
	return user, degraded, err
}

func (e *Engine) gatherLinks(ctx context.Context, a *asking) error {
	var reached []graphmem.Reached
	failure, err := e.readGraph(ctx, a.mind, a.user, a.graphRoute, func(ctx context.Context, graph graphmem.Reader) (err error) {
		reached, err = graphmem.Walk(ctx, graph, a.Query.Filter(), a.Query.Text)
		return err
	})
	err = errors.Join(failure, err)
	for _, r := range append(reached, graphmem.AssociationsPart.Of(a.mind).Reach(a.Similar)...) {
		a.Linked = append(a.Linked, retrieval.Link{Key: r.Key, Score: r.Score, Names: r.Names})
	}
	return err
}

// Graph returns the piece of a user's graph around an entity, or around the user.
func (e *Engine) Graph(ctx context.Context, q memory.GraphQuery) (piece memory.Graph, err error) {
	err = cmp.Or(
		checkName("entity", q.Entity, false), checkRange("depth", q.Depth, maxGraphDepth), checkRange("limit", q.Limit, maxGraphEdges),
		checkName("project", q.Project, false), checkTags(q.Tags), checkTime("as_of", q.AsOf),
	)
	if err != nil {
		return piece, err
	}
	filter := memory.Filter{Project: q.Project, Tags: e.redactor.Texts(q.Tags, nil), AsOf: q.AsOf}
	user, degraded, err := e.withGraph(ctx, q.User, func(ctx context.Context, graph graphmem.Reader) (err error) {
		piece, err = graphmem.Piece(ctx, graph, filter, e.redactor.Text(q.Entity, nil), cmp.Or(q.Depth, 2), cmp.Or(q.Limit, 100))
		return err
	})
	if err != nil {
		return memory.Graph{}, err
	}
	piece.Degraded = degraded
	err = e.db.Read(ctx, func(tx *sqldb.Tx) error { return nameSources(tx, user, &piece) })
	return piece, err
}

// nameSources gives each edge the ids of the messages that the record says state
// it, and drops the edges and nodes that a lagging server holds beyond that.
func nameSources(tx *sqldb.Tx, user journal.User, piece *memory.Graph) error {
	var keys []memory.Key
	for _, edge := range piece.Edges {
		keys = append(keys, edge.Keys...)
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	episodes, err := episodic.Get(tx, user, keys...)
	if err != nil {
		return err
	}
	stated, err := graphmem.Stated(tx, user.ID, keys)
	if err != nil {
		return err
	}
	idOf := map[memory.Key]string{}
	for _, episode := range episodes {
		idOf[episode.Key] = episode.ID
	}
	edges, linked := piece.Edges[:0], map[string]bool{}
	for _, edge := range piece.Edges {
		for _, key := range edge.Keys {
			if slices.Contains(stated[key], [3]string{edge.From, edge.Type, edge.To}) {
				edge.Sources = append(edge.Sources, idOf[key])
			}
		}
		if len(edge.Sources) > 0 {
			edges, linked[edge.From], linked[edge.To] = append(edges, edge), true, true
		}
	}
	piece.Edges = edges
	piece.Nodes = slices.DeleteFunc(piece.Nodes, func(n memory.Node) bool { return !linked[n.ID] })
	for i, n := range piece.Nodes {
		piece.Nodes[i].Aliases = slices.DeleteFunc(n.Aliases, func(alias string) bool { return !linked[graphmem.ID(alias)] })
	}
	return nil
}

func (e *Engine) checkEdges(ctx context.Context, user journal.User) ([]string, error) {
	return nil, e.db.Read(ctx, func(tx *sqldb.Tx) error {
		return graphmem.Changed(tx, journal.Delta{User: user}, func(graphmem.Source) {})
	})
}
