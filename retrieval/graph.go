package retrieval

import (
	"cmp"
	"context"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Graph returns the piece of a user's graph around an entity, or around the user.
func (r *Retriever) Graph(ctx context.Context, caller Caller, q memory.GraphQuery) (piece memory.Graph, err error) {
	filter := memory.Filter{Project: q.Project, Tags: q.Tags, AsOf: q.AsOf}
	user, degraded, err := r.withGraph(ctx, caller, q.User, func(ctx context.Context, graph graphmem.Reader) (err error) {
		piece, err = graphmem.Piece(ctx, graph, filter, q.Entity, cmp.Or(q.Depth, 2), cmp.Or(q.Limit, 100))
		return err
	})
	if err != nil {
		return memory.Graph{}, err
	}
	piece.Degraded = degraded
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) error { return nameSources(tx, user, &piece) })
	return piece, err
}

// withGraph runs fn on a user's graph, once their latest messages are in it. It
// returns the names of the sources that fell short.
func (r *Retriever) withGraph(ctx context.Context, caller Caller, name string, fn func(context.Context, graphmem.Reader) error) (user journal.User, degraded []string, err error) {
	user, behind, err := r.Backlog.CatchUp(ctx, caller.Tenant, name)
	if err != nil {
		return user, nil, err
	}
	if user.ID == 0 {
		return user, nil, fn(ctx, &graphmem.Index{})
	}
	if behind {
		degraded = append(degraded, "backlog")
	}
	route := r.Servers.RouteGraph(ctx, user)
	m, err := r.Minds.Hold(ctx, user, route.Parts...)
	if err != nil {
		return user, nil, err
	}
	defer m.Release()
	failure, err := r.Servers.ReadGraph(ctx, route, m, fn)
	if failure != nil {
		degraded = append(degraded, "graph")
		r.Tasks.Warn(ctx, "use the graph server, so the record answered", failure)
	}
	return user, degraded, err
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
