// Package graphmem holds each user's graph of entities, and walks it for a query.
//
// The edges are kept in the record, and a [Graph] is an index over them: [Index]
// in this process, or a server. All policy lives above that interface, so every
// back end gives the same answers. Programs use it through package engine.
package graphmem

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A Backend is a server that holds the graphs of all users.
type Backend interface {
	// Graph returns the graph of one user, which is empty until something is put in it.
	Graph(user int64) Graph
}

// A Graph is one user's entities and edges. Package graphtest holds its contract.
type Graph interface {
	Reader
	// Put replaces the edges of each source with those that it now has. Each
	// source is given once.
	Put(ctx context.Context, sources ...Source) error
	// Delete removes the edges of these sources, and every entity left without one.
	Delete(ctx context.Context, keys ...memory.Key) error
	// Drop removes everything.
	Drop(ctx context.Context) error
}

// A Reader answers from the sources that a filter admits, as if there were no others.
type Reader interface {
	// Neighbours returns, for each hop, its first edges in the order of [CompareEdges].
	Neighbours(ctx context.Context, filter memory.Filter, hops []Hop) ([][]Edge, error)
	// Lookup returns, for each word, the first limit entities that have it
	// among their [Words], in the order of [CompareEntities].
	Lookup(ctx context.Context, filter memory.Filter, words []string, limit int) ([][]memory.Entity, error)
}

// A Source is a message with the relations that it states, none of them twice.
type Source struct {
	Key       memory.Key
	Time      time.Time
	Project   string
	Tags      []string
	Relations []memory.Relation
}

// A Hop asks for the edges into and out of one entity.
type Hop struct {
	// Entity is an [ID].
	Entity string
	// Types, unless empty, admits only edges whose type or whose [Verb] is among them.
	Types []string
	Limit int
}

// MaxSources bounds the sources that one [Edge] lists.
const MaxSources = 4

// An Edge is a relation with the messages that state it. Relations whose
// entities are spelled differently are different edges.
type Edge struct {
	memory.Relation
	// Time is that of the newest source, in UTC and to the microsecond.
	Time time.Time
	// Sources is the newest few. Of two at one time, the higher key comes first.
	Sources []memory.Key
}

// ID returns what all spellings of a name have in common.
func ID(name string) string {
	return cmp.Or(strings.Join(text.Words(name), " "), name)
}

// speakerWord looks up every speaker.
const speakerWord = "*"

// Words returns the words under which an entity is looked up. Only names and
// speakers have any.
func Words(e memory.Entity) []string {
	switch e.Kind {
	case memory.EntityName:
		return text.Words(e.Name)
	case memory.EntitySpeaker:
		return []string{speakerWord}
	}
	return nil
}

// Verb returns a type of edge without its negation and its ending: "home" for
// "not_home" and for "home_past".
func Verb(edgeType string) string {
	verb, _, _ := strings.Cut(strings.TrimPrefix(edgeType, negated), "_")
	return verb
}

const negated = "not_"

// edgePerhaps leads from a role to a name that stood beside it.
const edgePerhaps = "perhaps"

// Loose reports whether a type of edge only ties a message to what it mentions, and states nothing.
func Loose(edgeType string) bool {
	return edgeType == memory.EdgeMentions || edgeType == memory.EdgeNear || edgeType == edgePerhaps
}

func named(name string) memory.Entity { return memory.Entity{Name: name, Kind: memory.EntityName} }

// hasWords reports whether s holds all the words of part, in a row. A blank part is in nothing.
func hasWords(s, part string) bool {
	return part != "" && strings.Contains(" "+ID(s)+" ", " "+ID(part)+" ")
}

// CompareEdges puts the newest edge first, and breaks ties by content.
func CompareEdges(a, b Edge) int {
	return cmp.Or(b.Time.Compare(a.Time), compareRelations(a.Relation, b.Relation))
}

func compareRelations(a, b memory.Relation) int {
	return cmp.Or(CompareEntities(a.From, b.From), cmp.Compare(a.Type, b.Type), CompareEntities(a.To, b.To))
}

// CompareEntities orders entities by name, byte by byte, and then by kind.
func CompareEntities(a, b memory.Entity) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// A Server is a [Backend] that can be set up, fed in bulk and audited. Package
// graphmem/neo4j makes one. An outage is a [memory.ErrUnavailable].
type Server interface {
	Backend
	// Exists reports whether Create has run, and the data has not been lost since.
	Exists(ctx context.Context) (bool, error)
	Create(ctx context.Context) error
	// Destroy removes every graph.
	Destroy(ctx context.Context) error
	Apply(ctx context.Context, changes []Change) error
	// Each calls fn for every relation of every source of every user.
	Each(ctx context.Context, fn func(user int64, key memory.Key, relation memory.Relation)) error
}

// A Change replaces all that some keys of one user state.
type Change struct {
	User int64
	Keys []memory.Key
	// Sources is what those keys state now. A key that has none states nothing.
	Sources []Source
}
