package graphmem

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// An Index is a [Graph] in this process. The zero value is empty. Readers may
// run together, but not beside Put, Delete or Drop. No method fails.
type Index struct {
	sources   map[memory.Key]*source
	labels    map[memory.Entity]*label
	nodes     map[string]*node
	words     map[string][]*label
	types     map[string]*edgeType
	verbs     map[string][]*edgeType
	relations map[relationKey]*relation
	links     int // pairs of a relation and a source
}

type source struct {
	key       memory.Key
	at        int64
	project   string
	tags      []string
	relations []*relation
	dead      bool
}

// A label is one spelling of an entity.
type label struct {
	memory.Entity
	node *node
	uses int
}

type node struct {
	id    string
	edges []adjacent
}

// adjacent keeps the type beside the relation, so that a hop by type reads only this list.
type adjacent struct {
	*edgeType
	*relation
}

type edgeType struct {
	name   string
	number int // its place among the index's types
}

type relationKey struct {
	from, to *label
	kind     *edgeType
}

type relation struct {
	relationKey
	sources []*source // oldest first
}

func compareSources(a, b *source) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key))
}

// Put implements [Graph].
func (x *Index) Put(_ context.Context, sources ...Source) error {
	if x.sources == nil {
		*x = Index{
			sources: make(map[memory.Key]*source, len(sources)), labels: map[memory.Entity]*label{}, nodes: map[string]*node{},
			words: map[string][]*label{}, types: map[string]*edgeType{}, verbs: map[string][]*edgeType{},
			relations: make(map[relationKey]*relation, len(sources)),
		}
	}
	x.remove(each.Map(sources, func(s Source) memory.Key { return s.Key }))
	for _, s := range sources {
		if len(s.Relations) == 0 {
			continue
		}
		stored := &source{key: s.Key, at: s.Time.UnixMicro(), project: s.Project, tags: s.Tags, relations: make([]*relation, len(s.Relations))}
		x.sources[s.Key] = stored
		x.links += len(s.Relations)
		for i, said := range s.Relations {
			r := x.relation(said)
			at, _ := slices.BinarySearchFunc(r.sources, stored, compareSources)
			r.sources, stored.relations[i] = slices.Insert(r.sources, at, stored), r
		}
	}
	return nil
}

func (x *Index) relation(said memory.Relation) *relation {
	kind := x.types[said.Type]
	if kind == nil {
		kind = &edgeType{said.Type, len(x.types)}
		x.types[said.Type] = kind
		x.verbs[Verb(said.Type)] = append(x.verbs[Verb(said.Type)], kind)
	}
	key := relationKey{x.label(said.From), x.label(said.To), kind}
	r := x.relations[key]
	if r == nil {
		r = &relation{relationKey: key}
		x.relations[key] = r
		key.from.uses++
		key.to.uses++
		key.from.node.edges = append(key.from.node.edges, adjacent{kind, r})
		if key.to.node != key.from.node {
			key.to.node.edges = append(key.to.node.edges, adjacent{kind, r})
		}
	}
	return r
}

func (x *Index) label(e memory.Entity) *label {
	if l := x.labels[e]; l != nil {
		return l
	}
	id := ID(e.Name)
	if x.nodes[id] == nil {
		x.nodes[id] = &node{id: id}
	}
	l := &label{Entity: e, node: x.nodes[id]}
	x.labels[e] = l
	for _, word := range Words(e) {
		if list := x.words[word]; len(list) == 0 || list[len(list)-1] != l {
			x.words[word] = append(list, l)
		}
	}
	return l
}

// Delete implements [Graph].
func (x *Index) Delete(_ context.Context, keys ...memory.Key) error {
	x.remove(keys)
	return nil
}

// remove goes over each affected list once, however many keys there are.
func (x *Index) remove(keys []memory.Key) {
	relations, nodes, words := map[*relation]bool{}, map[*node]bool{}, map[string]bool{}
	for _, key := range keys {
		if s := x.sources[key]; s != nil {
			s.dead = true
			x.links -= len(s.relations)
			delete(x.sources, key)
			for _, r := range s.relations {
				relations[r] = true
			}
		}
	}
	for r := range relations {
		if r.sources = slices.DeleteFunc(r.sources, func(s *source) bool { return s.dead }); len(r.sources) > 0 {
			continue
		}
		delete(x.relations, r.relationKey)
		for _, l := range [...]*label{r.from, r.to} {
			nodes[l.node] = true
			if l.uses--; l.uses == 0 {
				delete(x.labels, l.Entity)
				for _, word := range Words(l.Entity) {
					words[word] = true
				}
			}
		}
	}
	for n := range nodes {
		if n.edges = slices.DeleteFunc(n.edges, func(a adjacent) bool { return len(a.sources) == 0 }); len(n.edges) == 0 {
			delete(x.nodes, n.id)
		}
	}
	for word := range words {
		if x.words[word] = slices.DeleteFunc(x.words[word], func(l *label) bool { return l.uses == 0 }); len(x.words[word]) == 0 {
			delete(x.words, word)
		}
	}
}

// Drop implements [Graph].
func (x *Index) Drop(context.Context) error {
	*x = Index{}
	return nil
}

// Bytes estimates the memory that x holds.
func (x *Index) Bytes() int {
	return 120*len(x.sources) + 150*len(x.labels) + 110*len(x.nodes) + 70*len(x.words) + 140*len(x.relations) + 20*x.links
}

// newest returns the place of the newest admitted source before the given place, or -1.
func (r *relation) newest(filter memory.Filter, before int) int {
	for i := before - 1; i >= 0; i-- {
		if s := r.sources[i]; filter.Admits(s.project, s.tags, time.UnixMicro(s.at)) {
			return i
		}
	}
	return -1
}

func (r *relation) said() memory.Relation {
	return memory.Relation{From: r.from.Entity, Type: r.kind.name, To: r.to.Entity}
}

// Neighbours implements [Reader].
func (x *Index) Neighbours(_ context.Context, filter memory.Filter, hops []Hop) ([][]Edge, error) {
	found := make([][]Edge, len(hops))
	for i, hop := range hops {
		if n := x.nodes[hop.Entity]; n != nil && hop.Limit > 0 {
			found[i] = n.hop(x.wanted(hop.Types), hop.Limit, filter)
		}
	}
	return found, nil
}

// wanted marks, by number, the types that a hop admits. It is nil if it admits all.
func (x *Index) wanted(types []string) []bool {
	if len(types) == 0 {
		return nil
	}
	wanted := make([]bool, len(x.types))
	for _, name := range types {
		if kind := x.types[name]; kind != nil {
			wanted[kind.number] = true
		}
		for _, kind := range x.verbs[name] {
			wanted[kind.number] = true
		}
	}
	return wanted
}

func (n *node) hop(wanted []bool, limit int, filter memory.Filter) []Edge {
	type choice struct {
		*relation
		at int64
	}
	var best []choice
	trim := func() {
		slices.SortFunc(best, func(a, b choice) int {
			if a.at != b.at {
				return cmp.Compare(b.at, a.at)
			}
			return compareRelations(a.said(), b.said())
		})
		best = best[:min(len(best), limit)]
	}
	full := false
	// Later edges tend to be newer, so going backwards soon raises the bar.
	for _, a := range slices.Backward(n.edges) {
		if wanted != nil && !wanted[a.number] || full && a.sources[len(a.sources)-1].at < best[limit-1].at {
			continue
		}
		i := a.newest(filter, len(a.sources))
		if i < 0 || full && a.sources[i].at < best[limit-1].at {
			continue
		}
		if best = append(best, choice{a.relation, a.sources[i].at}); len(best) == 2*limit {
			trim()
			full = true
		}
	}
	trim()
	var edges []Edge
	for _, c := range best {
		e := Edge{Relation: c.said(), Time: time.UnixMicro(c.at).UTC()}
		for i := c.newest(filter, len(c.sources)); i >= 0 && len(e.Sources) < MaxSources; i = c.newest(filter, i) {
			e.Sources = append(e.Sources, c.sources[i].key)
		}
		edges = append(edges, e)
	}
	return edges
}

// Lookup implements [Reader].
func (x *Index) Lookup(_ context.Context, filter memory.Filter, words []string, limit int) ([][]memory.Entity, error) {
	found := make([][]memory.Entity, len(words))
	for i, word := range words {
		labels := slices.Clone(x.words[word])
		slices.SortFunc(labels, func(a, b *label) int { return CompareEntities(a.Entity, b.Entity) })
		for _, l := range labels {
			if len(found[i]) < limit && l.admitted(filter) {
				found[i] = append(found[i], l.Entity)
			}
		}
	}
	return found, nil
}

func (l *label) admitted(filter memory.Filter) bool {
	return slices.ContainsFunc(l.node.edges, func(a adjacent) bool {
		return (a.from == l || a.to == l) && a.newest(filter, len(a.sources)) >= 0
	})
}

// The indexes that are held in memory for a user.
var (
	IndexPart        = &mind.Part[Index]{CatchUp: (*Index).catchUp, Bytes: (*Index).Bytes}
	AssociationsPart = &mind.Part[Associations]{
		New:     func() *Associations { return &Associations{} },
		CatchUp: (*Associations).CatchUp,
		Bytes:   func(a *Associations) int { return 64 * len(*a) },
	}
)

func (x *Index) catchUp(tx *sqldb.Tx, d journal.Delta) error {
	var sources []Source
	if err := Changed(tx, d, func(s Source) { sources = append(sources, s) }); err != nil {
		return err
	}
	ctx := context.Background() // an Index never waits
	return cmp.Or(x.Delete(ctx, d.Keys...), x.Put(ctx, sources...))
}
