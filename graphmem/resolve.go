package graphmem

import (
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// lookupLimit bounds the entities that one word may stand for.
	lookupLimit = 32
	// fanOut bounds the edges that are followed from one entity.
	fanOut = 16
	// maxFrontier bounds the entities that are expanded at one depth.
	maxFrontier = 12
)

// A view is a graph as one request may see it. Its methods keep the first error,
// and find nothing after it.
type view struct {
	ctx    context.Context
	graph  Reader
	filter memory.Filter
	err    error
}

func (v *view) neighbours(hops []Hop) [][]Edge {
	if v.err == nil && len(hops) > 0 {
		var edges [][]Edge
		if edges, v.err = v.graph.Neighbours(v.ctx, v.filter, hops); v.err == nil {
			return edges
		}
	}
	return make([][]Edge, len(hops))
}

func (v *view) lookup(words []string) [][]memory.Entity {
	if v.err == nil && len(words) > 0 {
		var entities [][]memory.Entity
		if entities, v.err = v.graph.Lookup(v.ctx, v.filter, words, lookupLimit); v.err == nil {
			return entities
		}
	}
	return make([][]memory.Entity, len(words))
}

// far returns the end of e that is not the entity with this id, and whether e points to it.
func (e Edge) far(id string) (other memory.Entity, forward bool) {
	if ID(e.From.Name) == id {
		return e.To, true
	}
	return e.From, false
}

func (e Edge) negated() bool { return strings.HasPrefix(e.Type, negated) }

func (e Edge) among(types []string) bool {
	return slices.Contains(types, e.Type) || slices.Contains(types, Verb(e.Type))
}

// definite reports whether an end of e is one particular person or thing. In text
// without capitals, only the type may show that.
func (e Edge) definite(end memory.Entity) bool {
	return end.Kind == memory.EntityName || end.Kind == memory.EntityRole || end.Kind == memory.EntityConcept && memory.Attribute(e.Type).NamesPerson()
}

// twin returns the other name that e gives to the entity with this id: an
// alias, or "user's sister" for Ilse.
func (e Edge) twin(id string) (memory.Entity, bool) {
	other, forward := e.far(id)
	if e.Type == memory.EdgeAlias || e.Type == edgePerhaps {
		return other, true
	}
	if !forward && e.To.Kind == memory.EntityName && other.Kind == memory.EntitySpeaker && !Loose(e.Type) && !e.negated() {
		return roleEntity(other, e.Type), true
	}
	return memory.Entity{}, false
}

// appendNew appends those of more whose ids are not in list, while there is room.
func appendNew(list []memory.Entity, more ...memory.Entity) []memory.Entity {
	for _, e := range more {
		id := ID(e.Name)
		if len(list) < maxFrontier && !slices.ContainsFunc(list, func(known memory.Entity) bool { return ID(known.Name) == id }) {
			list = append(list, e)
		}
	}
	return list
}

// withAliases adds the other names of entities: their stated aliases, and their
// long and short forms.
func (v *view) withAliases(entities []memory.Entity) []memory.Entity {
	var hops []Hop
	for _, e := range entities {
		if e.Kind == memory.EntityName {
			hops = append(hops, Hop{ID(e.Name), []string{memory.EdgeAlias}, fanOut})
		}
	}
	all := slices.Clone(entities)
	for i, edges := range v.neighbours(hops) {
		for _, edge := range edges {
			alias, _ := edge.far(hops[i].Entity)
			all = appendNew(all, alias)
		}
	}
	var words, owners []string
	for _, e := range all {
		if e.Kind == memory.EntityName {
			for _, word := range shortForms(e.Name) {
				words, owners = append(words, word), append(owners, ID(e.Name))
			}
		}
	}
	for i, sharing := range v.lookup(words) {
		// "Tomas" is "Tomas Berg" only while no other Tomas is known.
		var long []memory.Entity
		for _, e := range sharing {
			if ID(e.Name) != words[i] && slices.Contains(shortForms(e.Name), words[i]) {
				long = appendNew(long, e)
			}
		}
		switch {
		case len(long) == 1 && owners[i] == words[i]:
			all = appendNew(all, long[0])
		case len(long) == 1 && owners[i] == ID(long[0].Name):
			if short := slices.IndexFunc(sharing, func(e memory.Entity) bool { return ID(e.Name) == words[i] }); short >= 0 {
				all = appendNew(all, sharing[short])
			}
		}
	}
	return all
}

// shortForms returns the single words by which a name may go. "Locker 31" has none.
func shortForms(name string) []string {
	words := text.Words(name)
	if len(words) == 0 || len(words) > 3 || strings.ContainsAny(name, "0123456789") {
		return nil
	}
	return slices.Compact([]string{words[0], words[len(words)-1]})
}

// self returns who "I" is: the user or, where messages name their speakers, any of them.
func self(speakers []memory.Entity) []memory.Entity {
	if len(speakers) > 1 && slices.Contains(speakers, theUser) || len(speakers) == 0 {
		return []memory.Entity{theUser}
	}
	return appendNew(nil, speakers...)
}

// Resolve returns the entities that a name, an alias or a phrase such as "my
// sister" stands for. The first is always the name as it was given.
func Resolve(ctx context.Context, graph Reader, filter memory.Filter, name string) ([]memory.Entity, error) {
	v := view{ctx: ctx, graph: graph, filter: filter}
	entities := v.resolve(name)
	return entities, v.err
}

func (v *view) resolve(name string) []memory.Entity {
	entities := []memory.Entity{named(name)}
	if paths := pathsIn(name); len(paths) == 1 {
		if t := v.follow(paths[0], v.lookup([]string{speakerWord})[0]); t.steps == len(paths[0].steps) {
			return appendNew(entities, t.ends...)
		}
	}
	entities = v.withAliases(entities)
	for _, edge := range v.neighbours([]Hop{{ID(name), nil, fanOut}})[0] {
		// With two sisters, "my sister" may be either.
		if twin, ok := edge.twin(ID(name)); ok && twin.Kind == memory.EntityRole && v.soleHolder(edge) {
			entities = appendNew(entities, twin)
		}
	}
	return entities
}

// soleHolder reports whether no other name has the role that e gives to one.
func (v *view) soleHolder(e Edge) bool {
	owner, holder := ID(e.From.Name), ID(e.To.Name)
	return !slices.ContainsFunc(v.neighbours([]Hop{{owner, []string{e.Type}, fanOut}})[0], func(rival Edge) bool {
		return ID(rival.From.Name) == owner && rival.To.Kind == memory.EntityName && ID(rival.To.Name) != holder
	})
}
