package graphmem

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// The bounds of a walk, beside fanOut and maxFrontier.
const (
	maxDepth      = 3 // hops after a path of roles has been followed
	maxPaths      = 3
	maxQueryBytes = 1000
	maxQueryWords = 32
	maxReached    = 32
)

// What a walk's scores are multiplied by.
const (
	namedWeight     = 0.25 // for an entity that the query names, which keywords find too
	unnamedWeight   = 0.15 // for a role whose holder has no name, likewise
	unmatchedWeight = 0.7  // for an edge whose type and far end the query does not mention
	hopWeight       = 0.7  // for each further hop
	olderWeight     = 0.8  // for each earlier source of one edge
)

// Reached is a message that a walk ties to the query.
type Reached struct {
	Key   memory.Key
	Score float64 // from 0 to 1
	// Names are the entities through which it was reached.
	Names []string
}

// A stop is an entity that a walk has come to.
type stop struct {
	memory.Entity
	weight float64
	// subject says that the query is about this entity, so that all its edges
	// count. Elsewhere only an edge that matches the query does.
	subject bool
	// lost says that the query asks for something beyond it, by a role that no edge has.
	lost bool
	// via is the edges that led here and have not been counted yet.
	via []Edge
	// spent is the verbs that have been matched on the way.
	spent []string
}

type walk struct {
	view
	query   string
	words   []string // of the query, less its stopwords
	terms   []string // their stems
	types   []string // the types of edge that they may name
	visited map[string]bool
	reached map[memory.Key]Reached
}

// Walk returns the messages that the graph ties to a query, best first. It
// follows the roles in the query ("my sister's husband") and goes on from
// there and from the query's names, with bounded depth and fan-out.
func Walk(ctx context.Context, graph Reader, filter memory.Filter, query string) ([]Reached, error) {
	w := walk{
		view:  view{ctx: ctx, graph: graph, filter: filter},
		query: text.Clip(query, maxQueryBytes), visited: map[string]bool{}, reached: map[memory.Key]Reached{},
	}
	w.words = contentWords(w.query)
	w.words = w.words[:min(len(w.words), maxQueryWords)]
	for _, word := range w.words {
		w.terms, w.types = append(w.terms, text.Stem(word)), append(w.types, forms(word)...)
	}
	frontier := w.start()
	for depth := 0; depth < maxDepth && len(frontier) > 0; depth++ {
		frontier = w.expand(frontier)
	}
	if w.err != nil {
		return nil, w.err
	}
	reached := slices.SortedFunc(maps.Values(w.reached), func(a, b Reached) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), slices.Compare(a.Names, b.Names), cmp.Compare(b.Key, a.Key))
	})
	return reached[:min(len(reached), maxReached)], nil
}

// start returns the first stops: where the query's paths end, what it names,
// and who it asks about.
func (w *walk) start() []stop {
	found := w.lookup(append([]string{speakerWord}, w.words...))
	speakers := found[0]
	var stops []stop
	paths := pathsIn(w.query)
	for _, path := range paths[:min(len(paths), maxPaths)] {
		t := w.follow(path, speakers)
		if t.steps == 0 && (path.owner == "" || isSpeaker(speakers, named(path.owner))) {
			continue
		}
		lost := t.steps < len(path.steps)
		// The more there are that a role may mean, the less each tells.
		weight := min(1, 3/float64(len(t.ends)))
		if t.steps == 0 {
			weight *= hopWeight
		}
		for _, edge := range t.edges {
			if edge.To.Kind != memory.EntityRole || edge.From.Kind != memory.EntitySpeaker {
				w.count(edge, weight)
			}
		}
		for _, e := range t.ends {
			s := stop{Entity: e, weight: weight, subject: e.Kind != memory.EntitySpeaker, lost: lost}
			if e.Kind == memory.EntityRole && t.steps == 1 && !lost {
				s.weight = unnamedWeight
			}
			stops = append(stops, s)
		}
	}

	said := " " + ID(w.query) + " "
	mentioned := func(e memory.Entity) bool { return strings.Contains(said, " "+ID(e.Name)+" ") }
	names := appendNew(nil, each.Where(slices.Concat(found[1:]...), mentioned)...)
	for word := range strings.FieldsSeq(w.query) {
		// It may be the short form of a longer name.
		covered := slices.ContainsFunc(names, func(e memory.Entity) bool { return hasWords(e.Name, word) })
		if i := slices.Index(w.words, ID(word)); i >= 0 && capitalized(word) && len(found[1+i]) > 0 && !covered {
			names = appendNew(names, named(w.words[i]))
		}
	}
	names = slices.DeleteFunc(names, func(e memory.Entity) bool { return isSpeaker(speakers, e) })
	for _, e := range w.withAliases(names) {
		stops = append(stops, stop{Entity: e, weight: namedWeight, subject: true})
	}

	asked := each.Where(speakers, mentioned)
	if slices.ContainsFunc(paths, func(p path) bool { return p.owner == "" }) || hasWords(w.query, "I") {
		asked = appendNew(asked, self(speakers)...)
	}
	for _, e := range speakers {
		// Everything touches a speaker, so no walk goes through one.
		w.visited[ID(e.Name)] = !slices.Contains(asked, e)
	}
	for _, e := range asked {
		stops = append(stops, stop{Entity: e, weight: namedWeight})
	}
	return stops
}

func isSpeaker(speakers []memory.Entity, e memory.Entity) bool {
	id := ID(e.Name)
	return slices.ContainsFunc(speakers, func(speaker memory.Entity) bool { return ID(speaker.Name) == id })
}

// expand counts the edges of the best new stops, and returns the stops beyond them.
func (w *walk) expand(frontier []stop) []stop {
	slices.SortStableFunc(frontier, func(a, b stop) int { return cmp.Compare(b.weight, a.weight) })
	var (
		stops []stop
		hops  []Hop
	)
	for _, s := range frontier {
		id := ID(s.Name)
		if w.visited[id] || len(stops) == maxFrontier {
			continue
		}
		w.visited[id] = true
		// An old edge of the type asked for must not be crowded out by newer ones.
		typed, newest := Hop{id, w.types, fanOut}, Hop{id, nil, fanOut}
		if len(typed.Types) == 0 {
			typed.Limit = 0
		}
		if s.Kind == memory.EntitySpeaker {
			newest.Limit = 0
		}
		stops, hops = append(stops, s), append(hops, typed, newest)
	}
	var next []stop
	edges := w.neighbours(hops)
	for i, s := range stops {
		all := slices.Concat(edges[2*i], edges[2*i+1])
		// The more is said of an entity, the less one edge that does not match tells.
		unmatched := unmatchedWeight * min(1, 4/float64(len(edges[2*i+1])+1))
		for _, edge := range all {
			if beyond, ok := w.cross(s, hops[2*i].Entity, edge, unmatched); ok {
				next = append(next, beyond)
			}
		}
	}
	return w.underAllNames(next)
}

// underAllNames adds a stop for each other name of the first few subjects.
func (w *walk) underAllNames(stops []stop) []stop {
	left := maxPaths
	for _, s := range slices.Clone(stops) {
		if left > 0 && s.subject && s.Kind == memory.EntityName && !w.visited[ID(s.Name)] {
			left--
			for _, s.Entity = range w.withAliases([]memory.Entity{s.Entity})[1:] {
				stops = append(stops, s)
			}
		}
	}
	return stops
}

// cross counts one edge of the stop with this id, and returns the stop at its
// far end if that is worth expanding.
func (w *walk) cross(s stop, id string, edge Edge, unmatched float64) (stop, bool) {
	other, _ := edge.far(id)
	verb := Verb(edge.Type)
	typed := edge.among(w.types) && !Loose(edge.Type) && !slices.Contains(s.spent, verb)
	worded := !w.visited[ID(other.Name)] && w.mentions(other)
	beyond := stop{Entity: other, weight: s.weight * hopWeight, spent: s.spent}
	if typed {
		beyond.spent = append(slices.Clip(s.spent), verb)
	}

	matched := typed || worded
	if s.Kind == memory.EntitySpeaker {
		// A verb alone says little: "where did I put my passport?" is not about
		// everything that was ever put somewhere.
		matched = typed && (worded || w.asksOnlyFor(edge))
	}
	switch {
	case matched:
		for _, e := range append(slices.Clip(s.via), edge) {
			w.count(e, s.weight)
		}
		beyond.subject = s.subject && len(s.spent) == 0 || other.Kind == memory.EntityGoal
	case s.subject:
		w.count(edge, s.weight*unmatched)
		fallthrough
	default:
		beyond.via = append(slices.Clip(s.via), edge)
	}

	if twin, ok := edge.twin(id); ok && s.subject {
		s.Entity, s.weight = twin, s.weight*hopWeight
		return s, true
	}
	if s.lost && edge.definite(other) {
		beyond.subject = true
	}
	return beyond, (edge.definite(other) || other.Kind == memory.EntityGoal) && !edge.negated() && len(beyond.via) < 2
}

// mentions reports whether the question has a word of the entity's name.
func (w *walk) mentions(e memory.Entity) bool {
	if e.Kind == memory.EntitySpeaker || e.Kind == memory.EntityRole {
		return false
	}
	terms := text.ContentTerms(e.Name)
	has := func(term string) bool { return slices.Contains(w.terms, term) }
	if e.Kind == memory.EntityName { // "Locker 37" is not "Locker 31"
		return len(terms) > 0 && !slices.ContainsFunc(terms, func(term string) bool { return !has(term) })
	}
	return slices.ContainsFunc(terms, has)
}

// asksOnlyFor reports whether the question holds no more than a speaker and the
// type of this edge, as "what are my goals?" does.
func (w *walk) asksOnlyFor(edge Edge) bool {
	speaker := text.Words(edge.From.Name)
	return each.Count(w.words, func(word string) bool { return !slices.Contains(speaker, word) }) == 1
}

// count credits the sources of an edge.
func (w *walk) count(edge Edge, score float64) {
	for _, key := range edge.Sources {
		r := w.reached[key]
		r.Key, r.Score = key, max(r.Score, score)
		for _, e := range [...]memory.Entity{edge.From, edge.To} {
			if e.Kind != memory.EntitySpeaker && e.Kind != memory.EntityRole && !slices.Contains(r.Names, e.Name) {
				r.Names = append(r.Names, e.Name)
			}
		}
		w.reached[key] = r
		score *= olderWeight
	}
}
