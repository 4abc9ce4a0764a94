// Package batches makes a write of many short commits happen whole or not at all.
//
// Its parts are first put aside, and then sealed. From there on each is applied
// exactly once, by the writer or, if that dies, by any other process.
package batches

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// seal is the number of the row that seals a batch.
const seal = -1

var errTakenOver = fmt.Errorf("the batch is %w: another process took this one for dead", memory.ErrUnavailable)

// Write applies each part in a transaction of its own. Once the first is about
// to be, it goes on even if ctx ends, and after a failure [Finish] does the rest.
func Write[T any](ctx context.Context, db *sqldb.DB, parts []T, apply func(*sqldb.Tx, T) error) error {
	var id string
	var unlock func()
	for unlock == nil {
		var err error
		id = ids.New("b")
		if unlock, err = db.TryLock(ctx, id); err != nil {
			return err
		}
	}
	defer unlock()
	if err := putAside(ctx, db, id, parts); err != nil {
		return err
	}
	for n, part := range parts {
		if err := applyPart(context.WithoutCancel(ctx), db, id, n, func(tx *sqldb.Tx) error { return apply(tx, part) }); err != nil {
			return fmt.Errorf("%w; all of the batch was accepted, and the rest is stored as soon as it can be", err)
		}
	}
	return nil
}

func putAside[T any](ctx context.Context, db *sqldb.DB, id string, parts []T) error {
	const insert = `INSERT INTO batch_parts (batch, n, body) VALUES (?, ?, ?)`
	for n, part := range parts {
		body, err := sqldb.ToJSON(part)
		if err == nil {
			err = db.WriteLong(ctx, func(tx *sqldb.Tx) error { return tx.Exec(insert, id, n, body) })
		}
		if err != nil {
			return err
		}
	}
	return db.Write(ctx, func(tx *sqldb.Tx) error {
		if numbers, err := numbersOf(tx, id); err != nil || len(numbers) != len(parts) {
			return cmp.Or(err, errTakenOver)
		}
		return tx.Exec(insert, id, seal, "")
	})
}

func numbersOf(tx *sqldb.Tx, id string) ([]int, error) {
	return sqldb.Column[int](tx, `SELECT n FROM batch_parts WHERE batch = ? ORDER BY n`, id)
}

// applyPart removes a part in the commit that applies it, and the seal with the last.
func applyPart(ctx context.Context, db *sqldb.DB, id string, n int, apply func(*sqldb.Tx) error) error {
	return db.WriteLong(ctx, func(tx *sqldb.Tx) error {
		if removed, err := tx.Affect(`DELETE FROM batch_parts WHERE batch = ? AND n = ?`, id, n); removed == 0 {
			return cmp.Or(err, errTakenOver)
		}
		if err := apply(tx); err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM batch_parts WHERE batch = ? AND NOT EXISTS (SELECT 1 FROM batch_parts WHERE batch = ? AND n <> ?)`, id, id, seal)
	})
}

// Finish applies the rest of each sealed batch whose writer is gone, and drops
// those that were never sealed. It calls applied after each commit of a part.
func Finish[T any](ctx context.Context, db *sqldb.DB, apply func(*sqldb.Tx, T) error, applied func()) error {
	unfinished, err := sqldb.Read(ctx, db, func(tx *sqldb.Tx) ([]string, error) {
		return sqldb.Column[string](tx, `SELECT DISTINCT batch FROM batch_parts`)
	})
	for _, id := range unfinished {
		err = errors.Join(err, finish(ctx, db, id, apply, applied))
	}
	return err
}

func finish[T any](ctx context.Context, db *sqldb.DB, id string, apply func(*sqldb.Tx, T) error, applied func()) error {
	unlock, err := db.TryLock(ctx, id)
	if unlock == nil {
		return err
	}
	defer unlock()
	numbers, err := sqldb.Read(ctx, db, func(tx *sqldb.Tx) ([]int, error) { return numbersOf(tx, id) })
	if err != nil || len(numbers) == 0 {
		return err
	}
	if numbers[0] != seal {
		return each.Try(numbers, func(n int) error { return applyPart(ctx, db, id, n, sqldb.NoteErasure) })
	}
	return each.Try(numbers[1:], func(n int) error {
		part, err := sqldb.Read(ctx, db, func(tx *sqldb.Tx) (T, error) {
			return sqldb.JSON[T](tx.Row(`SELECT body FROM batch_parts WHERE batch = ? AND n = ?`, id, n))
		})
		if err == nil {
			err = applyPart(ctx, db, id, n, func(tx *sqldb.Tx) error { return apply(tx, part) })
		}
		if err == nil {
			applied()
		}
		return err
	})
}

// Waiting counts the parts that are not yet applied.
func Waiting(tx *sqldb.Tx) (int, error) {
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM batch_parts WHERE n <> ?`, seal)
}
