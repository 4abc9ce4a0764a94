package engine

import (
	"context"
	"errors"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// reindexSetting names the model of a reindex that has not finished.
const reindexSetting = "reindexing"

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
		return invalid("embedder", "it is none, so there is nothing to embed with; choose another")
	}
	// The old vectors go only once the new embedder is known to work.
	if _, err := e.embedder.Documents(ctx, []string{"hello"}); err != nil {
		return err
	}
	if err := e.db.Write(ctx, e.beginReindex); err != nil {
		return err
	}
	// The new vectors may have another width.
	e.warn(ctx, "empty the vectors server", e.servers.EmptyVectors(ctx))
	if err := e.Flush(ctx); err != nil {
		return err
	}
	if err := e.eachUser(ctx, func(user journal.User) error { return e.embedSummaries(ctx, user) }); err != nil {
		return err
	}
	return e.db.Write(ctx, func(tx *sqldb.Tx) error { return sqldb.SetSetting(tx, reindexSetting, "") })
}

func (e *Engine) beginReindex(tx *sqldb.Tx) error {
	unfinished, err := sqldb.Setting(tx, reindexSetting)
	if err != nil || unfinished == e.embedder.Model() {
		return err
	}
	for _, step := range []func(*sqldb.Tx) error{
		e.recordModel,
		semantic.DropAllVectors,
		episodic.DropAllFaint,
		episodic.EnqueueAll,
	} {
		if err := step(tx); err != nil {
			return err
		}
	}
	return sqldb.SetSetting(tx, reindexSetting, e.embedder.Model())
}

// Rebuild empties the indexes that are on servers, for every tenant, and fills
// them again from the record. It embeds nothing. Queries stay right meanwhile,
// and after an interruption it goes on from where it was.
func (e *Engine) Rebuild(ctx context.Context) (memory.Rebuilt, error) { return e.servers.Rebuild(ctx) }
