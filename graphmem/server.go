package graphmem

import (
	"context"

	"github.com/rem-rag/remrag/memory"
)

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
