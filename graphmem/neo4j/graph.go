package neo4j

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// batchSize is how many keys, or relations, one statement takes.
const batchSize = 2000

// Graph returns the graph of one user.
func (s *Server) Graph(user int64) graphmem.Graph { return graph{s, user} }

type graph struct {
	*Server
	user int64
}

func (g graph) prefix() string { return fmt.Sprintf("%s:%d:", g.namespace, g.user) }

func (g graph) source(key memory.Key) string { return g.prefix() + strconv.FormatInt(int64(key), 10) }

// id is hashed, since Neo4j cannot index a long value.
func (g graph) id(entityID string) string { return g.prefix() + ids.Derive("", entityID) }

func (g graph) node(e memory.Entity) params {
	node := params{
		"uid": g.prefix() + ids.Derive("", string(e.Kind), e.Name), "id": g.id(graphmem.ID(e.Name)),
		"name": e.Name, "kind": string(e.Kind),
	}
	if words := graphmem.Words(e); len(words) > 0 {
		node["words"], node["named_by"] = words, g.prefix()
	}
	return node
}

const removeSources = `
UNWIND $sources AS source
MATCH (a)-[r:STATES {source: source}]->(b)
DELETE r
WITH collect(a) + collect(b) AS ends
UNWIND ends AS e
WITH DISTINCT e WHERE NOT EXISTS { (e)--() }
DELETE e`

const addEntities = `
UNWIND $entities AS entity
MERGE (e:RemragEntity {uid: entity.uid}) ON CREATE SET e += entity, e:$($namespace)`

const addRelations = `
UNWIND $relations AS relation
MATCH (a:RemragEntity {uid: relation.from})
MATCH (b:RemragEntity {uid: relation.to})
CREATE (a)-[r:STATES]->(b) SET r = relation.properties`

// A batch is changes that share a transaction.
type batch struct {
	sources   []string
	entities  []params
	relations []params
	seen      map[any]bool // the uids among entities
}

func (b *batch) add(g graph, s graphmem.Source) {
	for _, relation := range s.Relations {
		from, to := g.node(relation.From), g.node(relation.To)
		for _, node := range []params{from, to} {
			if !b.seen[node["uid"]] {
				b.entities, b.seen[node["uid"]] = append(b.entities, node), true
			}
		}
		b.relations = append(b.relations, params{"from": from["uid"], "to": to["uid"], "properties": params{
			"source": g.source(s.Key), "key": int64(s.Key), "type": relation.Type, "verb": graphmem.Verb(relation.Type),
			"at": s.Time.UnixMicro(), "project": s.Project, "tags": append([]string{}, s.Tags...),
		}})
	}
}

func (s *Server) flush(ctx context.Context, b *batch) error {
	values := params{"namespace": s.namespace, "sources": b.sources, "entities": b.entities, "relations": b.relations}
	statements := []string{removeSources, addEntities, addRelations}
	switch {
	case len(b.sources) == 0:
		return nil
	case len(b.relations) == 0:
		statements = statements[:1]
	}
	*b = batch{seen: map[any]bool{}}
	return s.write(ctx, values, statements...)
}

// Apply replaces each key's relationships in one transaction.
func (s *Server) Apply(ctx context.Context, changes []graphmem.Change) error {
	b := &batch{seen: map[any]bool{}}
	for _, c := range changes {
		g, stated := graph{s, c.User}, each.By(c.Sources, sourceKey)
		for _, key := range c.Keys {
			b.sources = append(b.sources, g.source(key))
			if b.add(g, stated[key]); max(len(b.sources), len(b.relations)) >= batchSize {
				if err := s.flush(ctx, b); err != nil {
					return err
				}
			}
		}
	}
	return s.flush(ctx, b)
}

func sourceKey(s graphmem.Source) memory.Key { return s.Key }

func (g graph) Put(ctx context.Context, sources ...graphmem.Source) error {
	return g.Apply(ctx, []graphmem.Change{{User: g.user, Keys: each.Map(sources, sourceKey), Sources: sources}})
}

func (g graph) Delete(ctx context.Context, keys ...memory.Key) error {
	return g.Apply(ctx, []graphmem.Change{{User: g.user, Keys: keys}})
}

func (g graph) Drop(ctx context.Context) error { return g.removeAll(ctx, g.prefix()) }

// admitted is [memory.Filter] on the relationship r.
const admitted = `($everywhere OR r.project IN $projects) AND r.at <= $until AND all(tag IN $tags WHERE tag IN r.tags)`

func filtered(filter memory.Filter, values params) params {
	values["projects"], values["tags"] = []string{"", filter.Project, filter.Also}, append([]string{}, filter.Tags...)
	values["everywhere"], values["until"] = filter.AllProjects, int64(math.MaxInt64)
	if !filter.AsOf.IsZero() {
		values["until"] = filter.AsOf.UnixMicro()
	}
	return values
}

const neighbours = `
UNWIND $hops AS hop
CALL (hop) {
	MATCH (:RemragEntity {id: hop.id})-[r:STATES]-()
	WHERE ` + admitted + ` AND (hop.types = [] OR r.type IN hop.types OR r.verb IN hop.types)
	WITH DISTINCT r ORDER BY r.at DESC, r.key DESC
	WITH startNode(r) AS a, r.type AS type, endNode(r) AS b, max(r.at) AS at, collect(r.key)[..$sources] AS keys
	ORDER BY at DESC, a.name, a.kind, type, b.name, b.kind
	RETURN collect([a.name, a.kind, type, b.name, b.kind, at, keys]) AS edges
}
RETURN hop.n, edges[..hop.limit]`

var warmHops = []graphmem.Hop{{Entity: "warm", Limit: 1}}

func (g graph) Neighbours(ctx context.Context, filter memory.Filter, hops []graphmem.Hop) ([][]graphmem.Edge, error) {
	edges, asked := make([][]graphmem.Edge, len(hops)), make([]params, len(hops))
	if len(hops) == 0 {
		return edges, nil
	}
	for n, hop := range hops {
		asked[n] = params{"n": n, "id": g.id(hop.Entity), "types": append([]string{}, hop.Types...), "limit": hop.Limit}
	}
	err := g.run(ctx, neighbours, filtered(filter, params{"hops": asked, "sources": graphmem.MaxSources}), func(row []any) {
		n := as[int64](row[0])
		for _, item := range as[[]any](row[1]) {
			fields := as[[]any](item)
			edge := graphmem.Edge{Relation: relationOf(fields), Time: time.UnixMicro(as[int64](fields[5])).UTC()}
			edge.Sources = each.Map(as[[]any](fields[6]), func(key any) memory.Key { return memory.Key(as[int64](key)) })
			edges[n] = append(edges[n], edge)
		}
	})
	return edges, err
}

const lookup = `
MATCH (e:RemragEntity {named_by: $user})
WHERE any(word IN e.words WHERE word IN $words) AND EXISTS { (e)-[r:STATES]-() WHERE ` + admitted + ` }
UNWIND [word IN e.words WHERE word IN $words] AS word
WITH DISTINCT word, e ORDER BY e.name, e.kind
RETURN word, collect([e.name, e.kind])[..$limit]`

func (g graph) Lookup(ctx context.Context, filter memory.Filter, words []string, limit int) ([][]memory.Entity, error) {
	byWord := map[string][]memory.Entity{}
	if len(words) == 0 {
		return [][]memory.Entity{}, nil
	}
	err := g.run(ctx, lookup, filtered(filter, params{"user": g.prefix(), "words": words, "limit": limit}), func(row []any) {
		word := as[string](row[0])
		for _, item := range as[[]any](row[1]) {
			byWord[word] = append(byWord[word], entityOf(as[[]any](item)))
		}
	})
	return each.Map(words, func(word string) []memory.Entity { return slices.Clone(byWord[word]) }), err
}

// Each calls fn for every relationship of the namespace.
func (s *Server) Each(ctx context.Context, fn func(user int64, key memory.Key, relation memory.Relation)) error {
	const cypher = `MATCH (a)-[r:STATES]->(b) WHERE r.source STARTS WITH $prefix
		RETURN a.name, a.kind, r.type, b.name, b.kind, r.source, r.key`
	prefix := s.namespace + ":"
	return explain(s.stream(ctx, cypher, params{"prefix": prefix}, func(row []any) {
		digits, _, _ := strings.Cut(strings.TrimPrefix(as[string](row[5]), prefix), ":")
		user, _ := strconv.ParseInt(digits, 10, 64) // 0, which is nobody, if it was tampered with
		fn(user, memory.Key(as[int64](row[6])), relationOf(row))
	}))
}

func relationOf(fields []any) memory.Relation {
	return memory.Relation{From: entityOf(fields), Type: as[string](fields[2]), To: entityOf(fields[3:])}
}

func entityOf(fields []any) memory.Entity {
	return memory.Entity{Name: as[string](fields[0]), Kind: memory.EntityKind(as[string](fields[1]))}
}

// as reads a property that someone has removed or retyped as zero, which `check` then reports.
func as[T any](v any) T {
	typed, _ := v.(T)
	return typed
}
