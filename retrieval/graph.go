package retrieval

import (
	"cmp"
	"context"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Graph returns the piece of a user's graph around an entity, or around the user.
func (r *Retriever) Graph(ctx context.Context, caller Caller, q memory.GraphQuery) (piece memory.Graph, err error) {
	query := r.newQuery(caller, memory.Query{User: q.User, Project: q.Project, Tags: q.Tags, AsOf: q.AsOf})
	query.Query.AllProjects = q.AllProjects
	degraded, err := query.withGraph(ctx, func(ctx context.Context, graph graphmem.Reader) (err error) {
		piece, err = graphmem.Piece(ctx, graph, query.Query.Filter(), q.Entity, cmp.Or(q.Depth, 2), cmp.Or(q.Limit, 100))
		return err
	}, nil)
	if err != nil {
		return memory.Graph{}, err
	}
	piece.Degraded = degraded
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) error { return nameSources(tx, query.user, &piece) })
	return piece, err
}

// standing says which edges are open for q, while its mind is held with the ledger.
func (q *query) standing() *graphmem.Standing {
	return graphmem.NewStanding(semantic.LedgerPart.Of(q.mind).View(q.Query.Project, q.Query.AsOf, nil).Across(q.Query.AllProjects).At(q.Query.Now, q.Query.Session).UpTo(q.newest))
}

// withGraph runs read on the open edges of a user's graph, once their latest messages
// are in it, and after it then, unless that is nil. It returns the names of the sources that fell short.
func (q *query) withGraph(ctx context.Context, read func(context.Context, graphmem.Reader) error, then func() error) (degraded []string, err error) {
	var behind bool
	if q.user, behind, err = q.Backlog.CatchUp(ctx, q.caller.Tenant, q.Query.User); err != nil {
		return nil, err
	}
	if q.user.ID == 0 {
		return nil, read(ctx, &graphmem.Index{})
	}
	if behind {
		degraded = append(degraded, "backlog")
	}
	q.graphRoute = q.Servers.RouteGraph(ctx, q.user)
	var failure error
	err = q.withMind(ctx, append(q.graphRoute.Parts, semantic.LedgerPart), func(ctx context.Context) (err error) {
		if failure, err = q.readGraph(ctx, read); err == nil && then != nil {
			err = then()
		}
		return err
	})
	if failure != nil {
		degraded = append(degraded, "graph")
		q.Tasks.Warn(ctx, "use the graph server, so the record answered", failure)
	}
	return degraded, err
}

// nameSources gives each edge the ids of the messages that the record says state
// it, and drops the edges and nodes that a lagging server holds beyond that.
func nameSources(tx *sqldb.Tx, user journal.User, piece *memory.Graph) error {
	var keys []memory.Key
	for _, edge := range piece.Edges {
		keys = append(keys, edge.Keys...)
	}
	keys = each.Distinct(keys)
	byKey, err := episodic.ByKey(tx, user, keys)
	if err != nil {
		return err
	}
	stated, err := graphmem.Stated(tx, user.ID, keys)
	if err != nil {
		return err
	}
	edges, linked := piece.Edges[:0], map[string]bool{}
	for _, edge := range piece.Edges {
		for _, key := range edge.Keys {
			if slices.Contains(stated[key], [3]string{edge.From, edge.Type, edge.To}) {
				if len(edge.Sources) == 0 {
					edge.Time, edge.Project = valid.Writable(byKey[key].Time.UTC()), byKey[key].Project // a newer source may be closed
				}
				edge.Sources = append(edge.Sources, byKey[key].ID)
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
