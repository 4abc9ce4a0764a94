// Package graphtest is the contract that every graph back end must meet.
package graphtest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// Run tests a back end. open returns an empty graph, of a different user each time.
func Run(t *testing.T, open func(t *testing.T) graphmem.Graph) {
	t.Run("answers as a plain list of its sources does", func(t *testing.T) { testAgainstList(t, open(t)) })
	t.Run("keeps users apart", func(t *testing.T) { testUsersApart(t, open(t), open(t)) })
	t.Run("joins two messages by a name", func(t *testing.T) { testWalk(t, open(t)) })
}

var (
	start    = time.Date(2024, 1, 1, 0, 0, 0, 1000, time.UTC)
	entities = []memory.Entity{
		{Name: memory.UserName, Kind: memory.EntitySpeaker},
		{Name: "Ilse", Kind: memory.EntityName},
		{Name: "ILSE", Kind: memory.EntityName},
		{Name: "ilse", Kind: memory.EntityConcept},
		{Name: "Ilse Çelik", Kind: memory.EntityName},
		{Name: "Bora Bora", Kind: memory.EntityName},
		{Name: "O'Neill \"}) $x `\\", Kind: memory.EntityName},
		{Name: "user's sister", Kind: memory.EntityRole},
		{Name: "learn 陶芸", Kind: memory.EntityGoal},
	}
	types   = []string{"sister", "live_in", "not_live_in", "live_with", "a`b]->(c"}
	filters = []memory.Filter{
		{AllProjects: true},
		{}, {Project: "p"}, {Tags: []string{"a"}}, {Project: "q", Tags: []string{"a", "b"}}, {AsOf: start.Add(2 * time.Hour)},
	}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomSource(r *rand.Rand, key memory.Key) graphmem.Source {
	s := graphmem.Source{
		Key: key, Time: start.Add(time.Duration(r.IntN(5)) * time.Hour),
		Project: pick(r, "", "", "p", "q"), Tags: pick(r, nil, []string{"a"}, []string{"b", "a"}),
	}
	for range r.IntN(4) {
		relation := memory.Relation{From: pick(r, entities...), Type: pick(r, types...), To: pick(r, entities...)}
		if r.IntN(3) == 0 { // one relation gets more sources than an edge lists
			relation = memory.Relation{From: entities[0], Type: types[0], To: entities[1]}
		}
		s.Relations = each.AppendNew(s.Relations, relation)
	}
	return s
}

func testAgainstList(t *testing.T, g graphmem.Graph) {
	r := rand.New(rand.NewPCG(1, 2))
	held := list{}
	for range 12 {
		var sources []graphmem.Source
		for _, n := range r.Perm(40)[:8] {
			s := randomSource(r, memory.Key(n+1))
			sources, held[s.Key] = append(sources, s), s
		}
		must(t, g.Put(t.Context(), sources...))
		gone := []memory.Key{memory.Key(1 + r.IntN(40)), memory.Key(1 + r.IntN(40)), 99}
		must(t, g.Delete(t.Context(), gone...))
		for _, key := range gone {
			delete(held, key)
		}
		compare(t, g, held, pick(r, filters...))
	}
	for _, filter := range filters {
		compare(t, g, held, filter)
	}
	for key := range held {
		must(t, g.Delete(t.Context(), key))
	}
	compare(t, g, list{}, memory.Filter{})
}

func compare(t *testing.T, g graphmem.Graph, held list, filter memory.Filter) {
	t.Helper()
	hops := []graphmem.Hop{{Entity: "nobody", Limit: 5}, {Entity: "ilse"}}
	words := []string{"nobody", "sister"}
	for _, e := range entities {
		id := graphmem.ID(e.Name)
		hops = append(hops, graphmem.Hop{Entity: id, Limit: 100}, graphmem.Hop{Entity: id, Limit: 2},
			graphmem.Hop{Entity: id, Types: []string{"live"}, Limit: 3}, graphmem.Hop{Entity: id, Types: []string{"live_in", types[4]}, Limit: 100})
		words = append(words, graphmem.Words(e)...)
	}
	edges, err := g.Neighbours(t.Context(), filter, hops)
	must(t, err)
	found, err := g.Lookup(t.Context(), filter, words, 2)
	must(t, err)
	all := held.edges(filter)
	for i, hop := range hops {
		if diff := cmp.Diff(neighbours(all, hop), edges[i], cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("hop %+v with filter %+v (-want +got):\n%s", hop, filter, diff)
		}
	}
	for i, word := range words {
		if diff := cmp.Diff(lookup(all, word, 2), found[i], cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("lookup of %q with filter %+v (-want +got):\n%s", word, filter, diff)
		}
	}
}

// A list is the plainest graph there can be.
type list map[memory.Key]graphmem.Source

func (l list) edges(filter memory.Filter) []graphmem.Edge {
	sources := each.Where(slices.Collect(maps.Values(l)), func(s graphmem.Source) bool { return filter.Admits(s.Project, s.Tags, s.Time) })
	slices.SortFunc(sources, func(a, b graphmem.Source) int { return int(b.Key - a.Key) })
	slices.SortStableFunc(sources, func(a, b graphmem.Source) int { return b.Time.Compare(a.Time) })
	var edges []graphmem.Edge
	for _, s := range sources {
		for _, relation := range s.Relations {
			i := slices.IndexFunc(edges, func(e graphmem.Edge) bool { return e.Relation == relation })
			if i < 0 {
				edges = append(edges, graphmem.Edge{Relation: relation, Time: s.Time, Sources: []memory.Key{s.Key}})
			} else if len(edges[i].Sources) < graphmem.MaxSources {
				edges[i].Sources = append(edges[i].Sources, s.Key)
			}
		}
	}
	slices.SortFunc(edges, graphmem.CompareEdges)
	return edges
}

func neighbours(all []graphmem.Edge, hop graphmem.Hop) (edges []graphmem.Edge) {
	for _, e := range all {
		touches := graphmem.ID(e.From.Name) == hop.Entity || graphmem.ID(e.To.Name) == hop.Entity
		typed := len(hop.Types) == 0 || slices.Contains(hop.Types, e.Type) || slices.Contains(hop.Types, graphmem.Verb(e.Type))
		if touches && typed && len(edges) < hop.Limit {
			edges = append(edges, e)
		}
	}
	return edges
}

func lookup(all []graphmem.Edge, word string, limit int) (found []memory.Entity) {
	for _, edge := range all {
		for _, e := range []memory.Entity{edge.From, edge.To} {
			if slices.Contains(graphmem.Words(e), word) && !slices.Contains(found, e) {
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, graphmem.CompareEntities)
	return found[:min(len(found), limit)]
}

func said(key memory.Key, text string) graphmem.Source {
	return graphmem.Extract(memory.Episode{Key: key, Message: memory.Message{Text: text, Time: start}})
}

func testUsersApart(t *testing.T, a, b graphmem.Graph) {
	ofA, ofB := said(1, "Ilse is my sister."), said(1, "Ilse lives in Ghent.")
	must(t, a.Put(t.Context(), ofA, said(2, "Ilse likes jazz.")))
	must(t, b.Put(t.Context(), ofB))
	must(t, b.Delete(t.Context(), 2))
	compare(t, a, list{1: ofA, 2: said(2, "Ilse likes jazz.")}, memory.Filter{})
	must(t, a.Drop(t.Context()))
	compare(t, a, list{}, memory.Filter{})
	compare(t, b, list{1: ofB}, memory.Filter{})
	must(t, a.Put(t.Context(), ofA))
	compare(t, a, list{1: ofA}, memory.Filter{})
}

func testWalk(t *testing.T, g graphmem.Graph) {
	must(t, g.Put(t.Context(), said(1, "My sister Ilse married Tomas."), said(2, "Tomas repairs violins."), said(3, "Anders sells boats.")))
	reached, err := graphmem.Walk(t.Context(), g, memory.Filter{}, "what does my sister's husband do?")
	must(t, err)
	if len(reached) != 2 || reached[0].Key != 1 || reached[1].Key != 2 {
		t.Errorf("reached %+v, want messages 1 and 2", reached)
	}
}
