package sqldb

import (
	"context"

	"github.com/rem-rag/remrag/memory"
)

// rewriteLimit is the size up to which [DB.Scrub] rewrites the whole file.
const rewriteLimit = 64 << 20

// Outside runs fn on SQLite's writer, outside any transaction, for statements
// such as VACUUM. On PostgreSQL, which does its own upkeep, it does nothing.
func (db *DB) Outside(ctx context.Context, fn func(*Tx) error) error {
	s, ok := db.backend.(*sqlite)
	if !ok {
		return nil
	}
	return db.use(func() error { return s.submit(&writeJob{ctx: ctx, fn: fn, alone: true}) })
}

// Embedded reports whether the record is a SQLite file.
func (db *DB) Embedded() bool {
	_, ok := db.backend.(*sqlite)
	return ok
}

// Scrub removes the last copies of deleted rows from SQLite's files, and gives
// free space back. Deleted rows are zeroed at once, but older copies stay in
// the log and, rarely, in the slack of pages that were reshuffled. Only a
// rewrite clears those, so Scrub does one while the file is small.
func (db *DB) Scrub(ctx context.Context) error { return db.compact(ctx, rewriteLimit) }

// Compact is [DB.Scrub] with a rewrite at any size. Writers wait meanwhile.
func (db *DB) Compact(ctx context.Context) error {
	if !db.Embedded() {
		return memory.Errorf(memory.ErrInvalid, "store", "its record is in PostgreSQL; to rewrite that, run VACUUM FULL there")
	}
	return db.compact(ctx, 1<<62)
}

func (db *DB) compact(ctx context.Context, limit int64) error {
	return db.Outside(ctx, func(tx *Tx) error {
		size, err := fileSize(tx)
		if err != nil {
			return err
		}
		statement := `PRAGMA incremental_vacuum`
		if size <= limit {
			statement = `VACUUM`
		}
		if err := tx.Each(statement, nil, func(Row) error { return nil }); err != nil {
			return err
		}
		var busy, logged, moved int
		if err := tx.Row(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &logged, &moved); err != nil {
			return err
		}
		if busy != 0 {
			return memory.Errorf(memory.ErrUnavailable, "store", "a reader kept old pages in the log; run `remrag compact` when it is done")
		}
		return nil
	})
}

// Damage lists what SQLite's own checks find wrong with the file.
func Damage(tx *Tx) ([]string, error) {
	if tx.postgres {
		return nil, nil
	}
	return Column[string](tx, `SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok'
		UNION ALL SELECT DISTINCT 'rows of ' || "table" || ' point to missing rows of ' || parent FROM pragma_foreign_key_check`)
}

func fileSize(tx *Tx) (int64, error) {
	return One[int64](tx, `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`)
}
