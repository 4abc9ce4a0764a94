package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/transfer"
	"github.com/rem-rag/remrag/memory"
)

// Migrate copies a whole store, with its keys and live sessions, into an empty
// one, and fills the destination's servers. One of the two must keep its record
// embedded. The source is left as it is, and nothing is embedded again. If it is
// interrupted, calling it again resumes; until then the destination cannot be opened.
func Migrate(ctx context.Context, from, to Config) (migrated memory.Migrated, err error) {
	if from.Record != nil && to.Record != nil {
		return migrated, invalid("destination", "both records are in PostgreSQL; use pg_dump, then `remrag rebuild`")
	}
	var engines [2]*Engine
	from.Vectors, from.Graph = nil, nil
	for i, cfg := range []Config{from, to} {
		cfg.Embedder, cfg.Embedding, cfg.ShortLived = nil, Embedding{Provider: "none"}, false
		if engines[i], err = open(ctx, cfg); err != nil {
			return migrated, err
		}
		defer func() { err = errors.Join(err, engines[i].Close()) }()
	}
	source, destination := engines[0], engines[1]
	if err := destination.servers.Reach(ctx); err != nil {
		return migrated, err
	}
	t := transfer.Transfer{From: source.db, To: destination.db, Progress: destination.cfg.Progress}
	t.Then = func(ctx context.Context, user journal.User) error {
		return source.sessions().CopyTo(ctx, destination.sessions(), user.ID)
	}
	if migrated, err = t.Run(ctx); err != nil {
		return migrated, err
	}
	if err := destination.servers.Drain(ctx); err != nil {
		return migrated, fmt.Errorf("the record has been copied and can be used; `remrag serve` or `remrag rebuild` will fill the servers: %w", err)
	}
	return migrated, nil
}
