// Package exchange takes memories out of a store and into one: export and
// import, as JSON Lines or as Markdown pages, the copying of a user, and reindexing.
package exchange

import (
	"cmp"
	"context"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// A Store is one tenant's memories.
type Store struct {
	Door
	DB     *sqldb.DB
	Tenant string
	// DefaultUser owns the imported records that name nobody.
	DefaultUser string
	Redactor    *redact.Redactor
	Encoder     *encoder.Encoder
	Sleeper     *consolidation.Consolidator
	Sessions    working.Keeper
	Now         func() time.Time
	Progress    memory.Progress
}

// A Door is the way in that every other caller takes, so that an import obeys the same rules.
type Door interface {
	MayWrite(user string) error
	// Clean returns a message as it would be stored. Its text is blank if nothing would be.
	Clean(memory.Message, memory.Redacted) (memory.Message, error)
	// Append stores messages, and leaves them in the backlog.
	Append(context.Context, []memory.Message) (memory.Receipt, error)
	Assert(context.Context, memory.Assertion) error

	Remember(context.Context, ...memory.Message) (memory.Receipt, error)
	Get(context.Context, memory.Item) (memory.Detail, error)
	Correct(context.Context, memory.Correction) (memory.Detail, error)
	Facts(context.Context, memory.FactQuery) (memory.Page[memory.Fact], error)
	CorrectFact(context.Context, memory.FactCorrection) (memory.Fact, error)
	RetractFact(context.Context, memory.Item) (memory.Fact, error)
	Procedures(context.Context, memory.ProcedureQuery) (memory.Page[memory.Procedure], error)
}

// read runs fn on a snapshot of a user.
func (s *Store) read(ctx context.Context, name string, fn func(*sqldb.Tx, journal.User) error) error {
	_, err := journal.Read(ctx, s.DB, s.Tenant, name, func(tx *sqldb.Tx, user journal.User) (any, error) { return nil, fn(tx, user) })
	return err
}

// lookup returns a user, and whether their memory is switched off.
func (s *Store) lookup(ctx context.Context, name string) (user journal.User, off bool, err error) {
	err = s.read(ctx, name, func(tx *sqldb.Tx, found journal.User) (err error) {
		user = found
		off, err = journal.SwitchedOff(tx, s.Tenant, name)
		return err
	})
	return user, off, err
}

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
