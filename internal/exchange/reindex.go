package exchange

import (
	"cmp"
	"context"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/semantic"
)

// reindexSetting names the model of a reindex that has not finished.
const reindexSetting = "reindexing"

// Reindex embeds the whole store anew, for every tenant, or goes on with a reindex that was interrupted.
func (s *Store) Reindex(ctx context.Context) error {
	// The old vectors go only once the new embedder is known to work.
	if _, err := s.Encoder.Embedder.Documents(ctx, []string{"hello"}); err != nil {
		return err
	}
	if err := s.DB.Write(ctx, s.beginReindex); err != nil {
		return err
	}
	// The new vectors may have another width.
	s.Encoder.Tasks.Warn(ctx, "empty the vectors server", s.Encoder.Servers.EmptyVectors(ctx))
	if err := s.Encoder.Flush(ctx); err != nil {
		return err
	}
	if err := journal.Walk(ctx, s.DB, func(user journal.User) error { return s.Sleeper.EmbedSummaries(ctx, user) }); err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *sqldb.Tx) error { return sqldb.SetSetting(tx, reindexSetting, "") })
}

func (s *Store) beginReindex(tx *sqldb.Tx) error {
	unfinished, err := sqldb.Setting(tx, reindexSetting)
	if err != nil || unfinished == s.Encoder.Embedder.Model() {
		return err
	}
	return cmp.Or(
		s.Encoder.RecordModel(tx),
		semantic.DropAllVectors(tx),
		episodic.DropCoarseVectors(tx),
		episodic.EnqueueAll(tx),
		sqldb.SetSetting(tx, reindexSetting, s.Encoder.Embedder.Model()),
	)
}
