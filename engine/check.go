package engine

import (
	"context"
	"fmt"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

// A userCheck lists what is wrong with one user's memories.
type userCheck func(context.Context, journal.User) ([]string, error)

// Check reads the whole store, of every tenant, and lists what is damaged or
// inconsistent. It changes nothing.
func (e *Engine) Check(ctx context.Context) (memory.Checkup, error) {
	problems := []string{}
	err := e.db.Read(ctx, func(tx *sqldb.Tx) error {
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
			for _, check := range []userCheck{e.checkVectors, e.sleeper.CheckUser, e.checkEdges, e.checkTaskNotes} {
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
	return nil, e.db.Read(ctx, func(tx *sqldb.Tx) error {
		_, err := procedural.Load(tx, user)
		return err
	})
}
