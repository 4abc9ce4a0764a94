package engine

import (
	"context"
	"fmt"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// An invariant counts the rows that break it.
type invariant struct{ problem, count string }

var invariants = []invariant{
	{"messages are neither encoded nor in the backlog; run `remrag reindex`",
		`SELECT COUNT(*) FROM messages m WHERE chars > 0
		AND NOT EXISTS (SELECT 1 FROM encodings e WHERE e.user_id = m.user_id AND e.key = m.key)
		AND NOT EXISTS (SELECT 1 FROM backlog b WHERE b.user_id = m.user_id AND b.key = m.key)`},
	{"messages are missing from their user's sequence of changes; export them and import them into a new store",
		`SELECT COUNT(*) FROM messages m JOIN users u ON u.id = m.user_id WHERE m.key > u.last_key
		OR NOT EXISTS (SELECT 1 FROM changes c WHERE c.user_id = m.user_id AND c.key = m.key AND c.seq <= u.seq)`},
	{"messages have lost part of their history; restore a backup to get it back",
		`SELECT COUNT(*) FROM messages m WHERE version > 1
		AND version - 1 <> (SELECT COUNT(*) FROM revisions r WHERE r.user_id = m.user_id AND r.key = m.key)`},
}

// A userCheck lists what is wrong with one user's memories.
type userCheck func(context.Context, journal.User) ([]string, error)

func (e *Engine) userChecks() []userCheck {
	return []userCheck{
		e.checkVectors,
		e.checkSleep,
		e.checkEdges,
		e.checkTaskNotes,
	}
}

// Check reads the whole store, of every tenant, and lists what is damaged or
// inconsistent. It changes nothing.
func (e *Engine) Check(ctx context.Context) (memory.Checkup, error) {
	problems := []string{}
	err := e.db.Read(ctx, func(tx *sqldb.Tx) error {
		damage, err := sqldb.Damage(tx)
		if problems = append(problems, damage...); err != nil || len(damage) > 0 {
			return err
		}
		for _, rule := range invariants {
			var n int
			if err := tx.Row(rule.count).Scan(&n); err != nil {
				return err
			}
			if n > 0 {
				problems = append(problems, fmt.Sprintf("%d %s", n, rule.problem))
			}
		}
		return nil
	})
	if err == nil {
		err = e.eachUser(ctx, func(user journal.User) error {
			for _, check := range e.userChecks() {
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
		problems = append(problems, e.checkDrift(ctx)...)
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

// eachUser calls fn for every user of every tenant, outside any transaction.
func (e *Engine) eachUser(ctx context.Context, fn func(journal.User) error) error {
	for after := int64(0); ; {
		var users []journal.User
		err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
			users, err = journal.ListAll(tx, after, maxPageSize)
			return err
		})
		if err != nil || len(users) == 0 {
			return err
		}
		for _, user := range users {
			if err := fn(user); err != nil {
				return err
			}
		}
		after = users[len(users)-1].ID
	}
}
