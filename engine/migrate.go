package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/transfer"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Migrate copies a whole store, with its keys and live sessions, into an empty
// one, and fills the destination's servers. One of the two must keep its record
// embedded. The source is left as it is, and nothing is embedded again. If it is
// interrupted, calling it again resumes; until then the destination cannot be opened.
func Migrate(ctx context.Context, from, to Config) (migrated memory.Migrated, err error) {
	if from.Record != nil && to.Record != nil {
		return migrated, valid.Errorf("destination", "both records are in PostgreSQL; use pg_dump, then `remrag rebuild`")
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

// Reindex embeds a whole store anew with cfg's embedder, which becomes the
// store's model. If it is interrupted, calling it again resumes. Meanwhile the
// store can be opened, and what has no vector yet is found by keyword.
func Reindex(ctx context.Context, cfg Config) (err error) {
	e, err := open(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if e.embedder == nil {
		return valid.Errorf("embedder", "it is none, so there is nothing to embed with; choose another")
	}
	return e.exchange().Reindex(ctx)
}

// Rebuild empties the indexes that are on servers, for every tenant, and fills
// them again from the record. It embeds nothing. Queries stay right meanwhile,
// and after an interruption it goes on from where it was.
func (e *Engine) Rebuild(ctx context.Context) (memory.Rebuilt, error) { return e.servers.Rebuild(ctx) }
