// Package transfer copies a whole record from one database to another.
//
// Each user arrives whole, in one transaction, with their sequence number. So a
// transfer needs no checkpoint: run again, it copies the users whose number differs.
package transfer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// unfinishedSetting is set in a destination until all has arrived.
const unfinishedSetting = "migrating"

// One transaction takes up to batchUsers users, and no more once they have batchKeys memories.
const (
	batchUsers = 200
	batchKeys  = 5000
)

// CheckWhole refuses a store that a transfer has begun to fill and not finished.
func CheckWhole(tx *sqldb.Tx) error {
	unfinished, err := sqldb.Setting(tx, unfinishedSetting)
	if err != nil || unfinished == "" {
		return err
	}
	return memory.Errorf(memory.ErrConflict, "store", "a migration into it was interrupted; run the same `remrag migrate` again to finish it")
}

// A Transfer is one copy. One of its stores must be embedded.
type Transfer struct {
	From, To *sqldb.DB
	// Then is called for each user once all rows have arrived, to move what is outside the record.
	Then     func(context.Context, journal.User) error
	Progress memory.Progress

	tables []sqldb.Table
	result memory.Migrated
}

// Run copies the record. It changes nothing in From, and To must be empty or
// hold an interrupted transfer.
func (t *Transfer) Run(ctx context.Context) (memory.Migrated, error) {
	embedded := t.From
	if !embedded.Embedded() {
		embedded = t.To
	}
	var err error
	if t.tables, err = sqldb.Read(ctx, embedded, sqldb.Tables); err != nil {
		return t.result, err
	}
	unlock, err := t.To.TryLock(ctx, "transfer")
	if unlock == nil {
		return t.result, errors.Join(err, memory.Errorf(memory.ErrConflict, "destination", "another migration is filling it; wait for that one"))
	}
	defer unlock()
	err = each.Try([]func(context.Context) error{t.begin, t.copyUsers, t.finish}, func(step func(context.Context) error) error { return step(ctx) })
	return t.result, err
}

func (t *Transfer) begin(ctx context.Context) error {
	const content = `SELECT (SELECT COUNT(*) FROM users) + (SELECT COUNT(*) FROM api_keys) + (SELECT COUNT(*) FROM switched_off)`
	err := t.From.Read(ctx, func(tx *sqldb.Tx) error {
		var held int
		if err := errors.Join(CheckWhole(tx), tx.Row(content).Scan(&held)); err != nil || held > 0 {
			return err
		}
		return memory.Errorf(memory.ErrInvalid, "source", "it is empty; check --to, REMRAG_DATA and REMRAG_NAMESPACE")
	})
	if err != nil {
		return err
	}
	return t.To.Write(ctx, func(tx *sqldb.Tx) error {
		if err := CheckWhole(tx); errors.Is(err, memory.ErrConflict) {
			return nil // this run resumes it
		} else if err != nil {
			return err
		}
		var held int
		if err := tx.Row(content).Scan(&held); err != nil {
			return err
		}
		if held > 0 {
			return memory.Errorf(memory.ErrConflict, "destination", "it holds a store already; name an empty --data folder or a new --namespace")
		}
		return sqldb.SetSetting(tx, unfinishedSetting, "yes")
	})
}

func (t *Transfer) copyUsers(ctx context.Context) error {
	wanted, err := sqldb.Read(ctx, t.From, journal.All)
	if err != nil {
		return err
	}
	held, err := sqldb.Read(ctx, t.To, journal.All)
	if err != nil {
		return err
	}
	// Those who were erased or have written since an earlier run go first, which frees their names.
	for id, user := range held {
		if source, ok := wanted[id]; !ok || source.Seq != user.Seq {
			if err := t.To.Write(ctx, func(tx *sqldb.Tx) error { return journal.Erase(tx, id) }); err != nil {
				return err
			}
			delete(held, id)
		}
	}
	ids := slices.Sorted(maps.Keys(wanted))
	missing := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return held[id].ID != 0 })
	t.result.Users = len(wanted)
	for len(missing) > 0 {
		var batch []any
		for keys := 0; len(missing) > 0 && len(batch) < batchUsers && keys < batchKeys; missing = missing[1:] {
			batch, keys = append(batch, missing[0]), keys+int(wanted[missing[0]].LastKey)
		}
		if err := t.together(ctx, func(from, to *sqldb.Tx) error { return t.copyBatch(from, to, batch) }); err != nil {
			return err
		}
		t.result.Copied += len(batch)
		t.Progress("migrating", int64(len(wanted)-len(missing)), int64(len(wanted)))
	}
	if err := each.Try(ids, func(id int64) error { return t.Then(ctx, wanted[id]) }); err != nil {
		return err
	}
	return t.checkStill(ctx, wanted)
}

// checkStill fails if the source has been written to since these were its users.
func (t *Transfer) checkStill(ctx context.Context, copied map[int64]journal.User) error {
	present, err := sqldb.Read(ctx, t.From, journal.All)
	if err != nil || maps.EqualFunc(copied, present, func(a, b journal.User) bool { return a.Seq == b.Seq }) {
		return err
	}
	return memory.Errorf(memory.ErrConflict, "source", "it was written to meanwhile; stop what uses it, and run this again to copy the difference")
}

func (t *Transfer) together(ctx context.Context, fn func(from, to *sqldb.Tx) error) error {
	return t.From.Read(ctx, func(from *sqldb.Tx) error {
		return t.To.Write(ctx, func(to *sqldb.Tx) error { return fn(from, to) })
	})
}

// ownerColumn names the column that ties a table's rows to a user, if there is one.
func ownerColumn(table sqldb.Table) string {
	switch {
	case table.Name == "users":
		return "id"
	case table.Has("user_id"):
		return "user_id"
	}
	return ""
}

func (t *Transfer) copyBatch(from, to *sqldb.Tx, ids []any) error {
	among := ` IN (?` + strings.Repeat(", ?", len(ids)-1) + `)`
	for _, table := range t.tables {
		if owner := ownerColumn(table); owner != "" {
			rows, err := table.Copy(from, to, owner+among, ids...)
			if t.result.Rows += rows; err != nil {
				return err
			}
		}
	}
	// The destination's servers have been sent nothing.
	return to.Exec(`UPDATE users SET vectors_seq = 0, graph_seq = 0 WHERE id`+among, ids...)
}

// finish copies what belongs to no user. The settings among that replace the mark of an unfinished transfer.
func (t *Transfer) finish(ctx context.Context) error {
	return t.together(ctx, func(from, to *sqldb.Tx) error {
		for _, table := range t.tables {
			if ownerColumn(table) != "" || table.Name == "sinks" || table.Name == "tombstones" {
				continue
			}
			if err := to.Exec(`DELETE FROM ` + table.Name); err != nil {
				return err
			}
			rows, err := table.Copy(from, to, `true`)
			if t.result.Rows += rows; err != nil {
				return err
			}
		}
		return nil
	})
}
