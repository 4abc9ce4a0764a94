package graphmem

import (
	"context"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// Piece returns up to limit edges within depth hops of an entity, or of the
// speakers if centre is blank. Its edges have Keys, and no Sources yet. Its only
// loose edges are the mentions of a centre of which nothing is stated.
func Piece(ctx context.Context, graph Reader, filter memory.Filter, centre string, depth, limit int) (memory.Graph, error) {
	v := view{ctx: ctx, graph: graph, filter: filter}
	var frontier []memory.Entity
	if centre == "" {
		frontier = v.lookup([]string{speakerWord})[0]
	} else {
		frontier = v.resolve(centre)
	}
	centres := frontier
	v.graph = sieve{graph, func(_ memory.Key, r memory.Relation) bool { return !Loose(r.Type) }}
	p := piece{nodes: map[string]int{}, edges: map[[3]string]int{}}
	p.Nodes, p.Edges = []memory.Node{}, []memory.Edge{}
	expanded := map[string]bool{}
	for ; depth > 0; depth-- {
		// A well-connected centre leaves a third of the room to what lies beyond it.
		room := limit
		if depth > 1 {
			room -= (limit - len(p.Edges)) / 3
		}
		var hops []Hop
		for _, e := range frontier {
			if id := ID(e.Name); !expanded[id] {
				expanded[id] = true
				hops = append(hops, Hop{Entity: id, Limit: limit + 1})
			}
		}
		edges := slices.Concat(v.neighbours(hops)...)
		slices.SortStableFunc(edges, CompareEdges)
		frontier = nil
		for _, edge := range edges {
			if p.add(edge, room) {
				frontier = append(frontier, edge.From, edge.To)
			}
		}
		// Everything touches a speaker, so a piece around another entity stops there.
		frontier = slices.DeleteFunc(frontier, func(e memory.Entity) bool { return e.Kind == memory.EntitySpeaker })
	}
	waiting := p.waiting
	p.waiting = nil
	for _, edge := range waiting {
		p.add(edge, limit)
	}
	if v.graph = graph; len(p.Edges) == 0 && centre != "" {
		for _, e := range centres {
			for _, edge := range v.neighbours([]Hop{{ID(e.Name), []string{memory.EdgeMentions}, limit + 1}})[0] {
				if ID(edge.To.Name) == ID(e.Name) {
					p.add(edge, limit)
				}
			}
		}
	}
	p.Truncated = len(p.waiting) > 0
	return p.Graph, v.err
}

type piece struct {
	memory.Graph
	nodes   map[string]int
	edges   map[[3]string]int
	waiting []Edge // those that found no room
}

// add reports whether edge is new and there was room for it.
func (p *piece) add(edge Edge, room int) bool {
	from, to := ID(edge.From.Name), ID(edge.To.Name)
	key := [3]string{from, edge.Type, to}
	if i, ok := p.edges[key]; ok {
		p.Edges[i].Keys = each.AppendNew(p.Edges[i].Keys, edge.Sources...)
		return false
	}
	if len(p.Edges) >= room {
		p.waiting = append(p.waiting, edge)
		return false
	}
	p.edges[key] = len(p.Edges)
	p.Edges = append(p.Edges, memory.Edge{From: from, Type: edge.Type, To: to, Time: edge.Time, Keys: slices.Clone(edge.Sources)})
	p.place(from, edge.From)
	p.place(to, edge.To)
	if edge.Type == memory.EdgeAlias {
		first, second := &p.Nodes[p.nodes[from]], &p.Nodes[p.nodes[to]]
		first.Aliases, second.Aliases = append(first.Aliases, edge.To.Name), append(second.Aliases, edge.From.Name)
	}
	return true
}

// place adds a node. Of two spellings it keeps the one of the more definite kind.
func (p *piece) place(id string, e memory.Entity) {
	i, ok := p.nodes[id]
	if !ok {
		p.nodes[id] = len(p.Nodes)
		p.Nodes = append(p.Nodes, memory.Node{ID: id, Entity: e})
	} else if slices.Index(kinds[:], e.Kind) < slices.Index(kinds[:], p.Nodes[i].Kind) {
		p.Nodes[i].Entity = e
	}
}
