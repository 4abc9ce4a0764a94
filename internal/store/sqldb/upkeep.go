package sqldb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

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

// slackSetting counts the bytes by which rows have shrunk since the file was last rewritten for that.
const slackSetting = "slack"

// patientRewriteLimit is the size up to which [DB.Reclaim] rewrites the file for a caller who can wait.
const patientRewriteLimit = 256 << 20

// Reclaim notes that rows have shrunk by some bytes. That leaves their pages
// part empty, and only a rewrite gives the space back; Reclaim does one when a
// thirty-second of SQLite's file is slack, so its cost is in proportion to the gain.
// A large file is left for [DB.Compact], and reuses the space meanwhile.
func (db *DB) Reclaim(ctx context.Context, bytes int, quick bool) error {
	if !db.Embedded() || bytes <= 0 {
		return nil
	}
	due := false
	err := db.Write(ctx, func(tx *Tx) error {
		noted, err := Setting(tx, slackSetting)
		if err != nil {
			return err
		}
		size, err := fileSize(tx)
		if err != nil {
			return err
		}
		slack, _ := strconv.ParseInt(noted, 10, 64) // blank at first
		slack += int64(bytes)
		if due = 32*slack >= size; due {
			slack = 0
		}
		return SetSetting(tx, slackSetting, strconv.FormatInt(slack, 10))
	})
	switch {
	case err != nil || !due:
		return err
	case quick:
		return db.Scrub(ctx)
	}
	return db.compact(ctx, patientRewriteLimit)
}

// Backup writes a consistent copy of the embedded store to a new file, while
// reads and writes go on. The file appears whole or not at all.
func (db *DB) Backup(ctx context.Context, path string) error {
	s, ok := db.backend.(*sqlite)
	if !ok {
		return memory.Errorf(memory.ErrInvalid, "store", "its record is in PostgreSQL; back that up with pg_dump, or use `remrag migrate`")
	}
	if _, err := os.Lstat(path); err == nil {
		return memory.Errorf(memory.ErrConflict, "destination", "%s exists already; name a new one", path)
	}
	if err := db.use(func() error { return s.backup(ctx, path) }); err != nil {
		return fmt.Errorf("back up to %s: %w", path, err)
	}
	return nil
}

func (s *sqlite) backup(ctx context.Context, path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(dir, ".backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	source, err := s.connect()
	if err == nil {
		_, err = source.ExecContext(ctx, `VACUUM INTO ?`, partial.Name())
		err = errors.Join(err, source.Close())
	}
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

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

// Inconsistencies lists the ways in which the record's tables contradict each other.
func Inconsistencies(tx *Tx) (problems []string, err error) {
	for _, rule := range invariants {
		var n int
		if err := tx.Row(rule.count).Scan(&n); err != nil {
			return problems, err
		}
		if n > 0 {
			problems = append(problems, fmt.Sprintf("%d %s", n, rule.problem))
		}
	}
	return problems, nil
}
