package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/transfer"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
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
func (e *Engine) Rebuild(ctx context.Context) (memory.Rebuilt, error) {
	if err := e.mayOperate(); err != nil {
		return memory.Rebuilt{}, err
	}
	return e.servers.Rebuild(ctx)
}

// Backup copies the live embedded store, of every tenant, into a folder that
// can then be opened as a store. A destination that ends in .db is the file
// itself. It returns the file's path, and never overwrites one.
func (e *Engine) Backup(ctx context.Context, destination string) (string, error) {
	if err := e.mayOperate(); err != nil {
		return "", err
	}
	if destination == "" {
		return "", valid.Errorf("destination", "it is blank; name a folder")
	}
	if filepath.Ext(destination) != ".db" {
		destination = filepath.Join(destination, sqldb.FileName)
	}
	return destination, e.db.Backup(ctx, destination)
}

// A userCheck lists what is wrong with one user's memories.
type userCheck func(context.Context, journal.User) ([]string, error)

// Check reads the whole store, of every tenant, and lists what is damaged or
// inconsistent, and an erasure that it cannot finish. It changes no memory.
func (e *Engine) Check(ctx context.Context) (memory.Checkup, error) {
	if err := e.mayOperate(); err != nil {
		return memory.Checkup{}, err
	}
	problems := []string{}
	if err := cmp.Or(journal.PurgeAbandoned(ctx, e.db), e.minds.Scrub(ctx), e.db.Scrub(ctx)); err != nil {
		problems = append(problems, "what was erased is still in the store's files: "+err.Error())
	}
	err := e.db.ReadLong(ctx, func(tx *sqldb.Tx) error {
		damage, err := sqldb.Damage(tx)
		if problems = append(problems, damage...); err != nil || len(damage) > 0 {
			return err
		}
		broken, err := sqldb.Inconsistencies(tx)
		problems = append(problems, broken...)
		return err
	})
	if err == nil {
		err = journal.Walk(ctx, e.db, func(user journal.User) error {
			for _, check := range []userCheck{e.checkVectors, e.sleeper.CheckUser, e.checkEdges, e.checkTaskNotes, e.checkAside} {
				found, err := check(ctx, user)
				if err != nil {
					found = append(found, err.Error())
				}
				for _, problem := range found {
					problems = append(problems, fmt.Sprintf("user %q: %s", user.Name, problem))
				}
			}
			return ctx.Err()
		})
	}
	if err == nil {
		problems = append(problems, e.servers.Drift(ctx)...)
	}
	return memory.Checkup{OK: err == nil && len(problems) == 0, Problems: problems}, err
}

func (e *Engine) checkVectors(ctx context.Context, user journal.User) (problems []string, err error) {
	widths := map[int]bool{}
	err = e.db.Read(ctx, func(tx *sqldb.Tx) error {
		return semantic.ChangedEncodings(tx, journal.Delta{User: user}, func(encoding semantic.Encoding) {
			for _, p := range encoding.Passages {
				widths[len(p.Vector)] = true
			}
		})
	})
	if len(widths) > 1 {
		problems = append(problems, "vectors differ in width; run `remrag reindex`")
	}
	return problems, err
}

func (e *Engine) checkEdges(ctx context.Context, user journal.User) ([]string, error) {
	return nil, e.db.Read(ctx, func(tx *sqldb.Tx) error {
		return graphmem.Changed(tx, journal.Delta{User: user}, func(graphmem.Source) {})
	})
}

func (e *Engine) checkTaskNotes(ctx context.Context, user journal.User) ([]string, error) {
	_, err := sqldb.Read(ctx, e.db, func(tx *sqldb.Tx) (*procedural.Book, error) { return procedural.Load(tx, user) })
	return nil, err
}

func (e *Engine) checkAside(ctx context.Context, user journal.User) ([]string, error) {
	refs, err := sqldb.Read(ctx, e.db, func(tx *sqldb.Tx) ([]string, error) { return episodic.AsideOf(tx, user.Owner()) })
	return each.Map(refs, func(ref string) string {
		return "encoding the message " + ref + " failed, so it is found by keyword only; the log says why, and it can be corrected or forgotten"
	}), err
}
