package feed

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// vectorIndex is a vector server as the outbox sees it.
type vectorIndex struct {
	semantic.Server
	db *sqldb.DB
	// agreed is the width that the server and the record last shared. It keeps
	// a busy record from making the server look slow.
	agreed atomic.Int64
}

// widths returns that of the server's vectors and that of the record's.
func (x *vectorIndex) widths(ctx context.Context) (held, wanted int, err error) {
	if held, err = x.Width(ctx); err != nil || held > 0 && int64(held) == x.agreed.Load() {
		return held, held, err
	}
	err = x.db.Read(ctx, func(tx *sqldb.Tx) error {
		// A store without a model has no vector, which is quicker to learn this way.
		model, err := sqldb.Setting(tx, sqldb.ModelSetting)
		if model != "" {
			wanted, err = semantic.Width(tx)
		}
		return err
	})
	if held == wanted {
		x.agreed.Store(int64(held))
	}
	return held, wanted, err
}

func (x *vectorIndex) State(ctx context.Context) (outbox.State, error) {
	held, wanted, err := x.widths(ctx)
	switch {
	case err != nil:
		return outbox.Absent, err
	case held == 0 && wanted == 0:
		return outbox.Unneeded, nil
	case held == 0:
		return outbox.Absent, nil
	case wanted != 0 && held != wanted:
		return outbox.Absent, memory.Errorf(memory.ErrConflict, "vectors",
			"the server's have %d dimensions and the store's have %d; run `remrag rebuild`, or give this store its own REMRAG_NAMESPACE", held, wanted)
	}
	return outbox.Present, nil
}

func (x *vectorIndex) Create(ctx context.Context) error {
	_, wanted, err := x.widths(ctx)
	if err != nil || wanted == 0 {
		return err
	}
	return x.Server.Create(ctx, wanted)
}

func (x *vectorIndex) Read(tx *sqldb.Tx, deltas []journal.Delta) (func(context.Context) error, error) {
	changes := make([]semantic.Change, len(deltas))
	for i, d := range deltas {
		c := &changes[i]
		c.Tenant, c.User, c.Keys = d.User.Tenant, d.User.ID, d.Keys
		if err := semantic.ChangedEncodings(tx, d, func(e semantic.Encoding) { c.Encodings = append(c.Encodings, e) }); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) error { return x.Apply(ctx, changes) }, nil
}

func (x *vectorIndex) Held(ctx context.Context, fn func(user int64, item string)) error {
	return x.Each(ctx, func(user int64, key memory.Key, span memory.Span) { fn(user, fmt.Sprint(key, span)) })
}

func (*vectorIndex) Recorded(tx *sqldb.Tx, user journal.User, fn func(item string)) error {
	return semantic.ChangedEncodings(tx, journal.Delta{User: user}, func(e semantic.Encoding) {
		for _, p := range e.Passages {
			fn(fmt.Sprint(e.Key, p.Span))
		}
	})
}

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
