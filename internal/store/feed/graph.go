package feed

import (
	"context"
	"fmt"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// graphIndex is a graph server as the outbox sees it.
type graphIndex struct{ graphmem.Server }

func (x graphIndex) State(ctx context.Context) (outbox.State, error) {
	if exists, err := x.Exists(ctx); !exists {
		return outbox.Absent, err
	}
	return outbox.Present, nil
}

func (x graphIndex) Read(tx *sqldb.Tx, deltas []journal.Delta) (func(context.Context) error, error) {
	changes := make([]graphmem.Change, len(deltas))
	for i, d := range deltas {
		c := &changes[i]
		c.User, c.Keys = d.User.ID, d.Keys
		if err := graphmem.Changed(tx, d, func(s graphmem.Source) { c.Sources = append(c.Sources, s) }); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) error { return x.Apply(ctx, changes) }, nil
}

func (x graphIndex) Drop(ctx context.Context, user int64) error { return x.Graph(user).Drop(ctx) }

func (x graphIndex) Held(ctx context.Context, fn func(user int64, item string)) error {
	return x.Each(ctx, func(user int64, key memory.Key, relation memory.Relation) { fn(user, fmt.Sprint(key, relation)) })
}

func (graphIndex) Recorded(tx *sqldb.Tx, user journal.User, fn func(item string)) error {
	return graphmem.Changed(tx, journal.Delta{User: user}, func(s graphmem.Source) {
		for _, relation := range s.Relations {
			fn(fmt.Sprint(s.Key, relation))
		}
	})
}
