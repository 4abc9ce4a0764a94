package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/memory"
)

// Outside runs fn on SQLite's writer, outside any transaction, for statements
// such as VACUUM. On PostgreSQL, which does its own upkeep, it does nothing.
func (db *DB) Outside(ctx context.Context, fn func(*Tx) error) error {
	s, ok := db.backend.(*sqlite)
	if !ok {
		return nil
	}
	return db.use(func() error { return s.submit(&writeJob{ctx: ctx, fn: fn, alone: true}) })
}

// Dir returns the folder of the embedded store, or "" if the record is on a server.
func (db *DB) Dir() string {
	if s, ok := db.backend.(*sqlite); ok {
		return s.dir
	}
	return ""
}

// Embedded reports whether the record is a SQLite file.
func (db *DB) Embedded() bool {
	_, ok := db.backend.(*sqlite)
	return ok
}

// erasuresSetting counts the erasures whose rows may still be in SQLite's files.
const erasuresSetting = "unscrubbed"

// NoteErasure records that tx deletes what must leave the disk, so that any process can finish that with [DB.Scrub].
func NoteErasure(tx *Tx) error {
	if tx.postgres {
		return nil
	}
	n, err := Unscrubbed(tx)
	return cmp.Or(err, SetSetting(tx, erasuresSetting, strconv.Itoa(n+1)))
}

// Unscrubbed counts the erasures that wait for [DB.Scrub].
func Unscrubbed(tx *Tx) (int, error) {
	if tx.postgres {
		return 0, nil
	}
	return Optional[int](tx, `SELECT CAST(value AS INTEGER) FROM settings WHERE name = ?`, erasuresSetting)
}

// ErrBeingRead means that the log cannot be emptied yet.
var ErrBeingRead = memory.Errorf(memory.ErrUnavailable, "store",
	"a reader, such as a backup, still sees what was deleted; that goes once the reader has left, while remrag runs or when it next does")

// readerWaits are how long each try at emptying the log waits for its readers. Writers wait meanwhile, and then get as long.
var readerWaits = []time.Duration{20 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond}

// Scrub removes the last copies of erased rows from SQLite's files, at a cost that
// does not grow with the store. It returns [ErrBeingRead] in place of waiting long for a reader.
func (db *DB) Scrub(ctx context.Context) error { return db.scrub(ctx, readerWaits) }

// TryScrub is [DB.Scrub] for a caller who has other things to do, and hardly waits at all.
func (db *DB) TryScrub(ctx context.Context) error { return db.scrub(ctx, readerWaits[:1]) }

func (db *DB) scrub(ctx context.Context, waits []time.Duration) error {
	if !db.Embedded() {
		return nil
	}
	if n, err := Read(ctx, db, Unscrubbed); err != nil || n == 0 {
		return err
	}
	if err := db.wipeAll(ctx); err != nil {
		return err
	}
	if err := db.shrink(ctx); err != nil {
		return err
	}
	return db.emptyLog(ctx, waits)
}

// shrink gives the free pages back, a few at a time, if they are an eighth of the file.
func (db *DB) shrink(ctx context.Context) error {
	free, err := Read(ctx, db, func(tx *Tx) (int, error) {
		return Optional[int](tx, `SELECT freelist_count FROM pragma_freelist_count, pragma_page_count WHERE 8 * freelist_count >= page_count`)
	})
	for ; free > 0 && err == nil; free -= pagesPerTurn {
		err = db.Outside(ctx, func(tx *Tx) error { return pragma(tx, fmt.Sprintf("incremental_vacuum(%d)", pagesPerTurn)) })
	}
	return err
}

func pragma(tx *Tx, setting string) error {
	return tx.Each(`PRAGMA `+setting, nil, func(Row) error { return nil })
}

func (db *DB) emptyLog(ctx context.Context, waits []time.Duration) error {
	s := db.backend.(*sqlite)
	err := db.Outside(ctx, func(tx *Tx) error {
		if err := pragma(tx, busyTimeout(waits[0])); err != nil {
			return err
		}
		log, err := s.checkpoint("TRUNCATE")
		if err = errors.Join(err, pragma(tx, busyTimeout(writeWait))); err != nil {
			return err
		}
		if log.busy {
			return ErrBeingRead
		}
		if _, err := os.Stat(s.lockFile(wipedMark)); err != nil {
			return memory.Errorf(memory.ErrUnavailable, "store", "its pages could not be wiped; check that the disk has room")
		}
		return dropSetting(tx, erasuresSetting)
	})
	if !errors.Is(err, ErrBeingRead) || len(waits) == 1 || background.Pause(ctx, waits[0]) != nil {
		return err
	}
	return db.emptyLog(ctx, waits[1:])
}

// Compact rewrites SQLite's file, which gives all free space back. Writers wait meanwhile.
func (db *DB) Compact(ctx context.Context) error {
	if !db.Embedded() {
		return memory.Errorf(memory.ErrInvalid, "store", "its record is in PostgreSQL; to rewrite that, run VACUUM FULL there")
	}
	if err := db.wipeAll(ctx); err != nil {
		return err
	}
	if err := db.Outside(ctx, func(tx *Tx) error { return tx.Exec(`VACUUM`) }); err != nil {
		return err
	}
	return db.emptyLog(ctx, readerWaits)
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

// These are the sizes up to which [DB.Reclaim] rewrites the file: one that takes well under
// a second, and one for a caller who can wait, if no other process has the store open.
const quickRewriteLimit, patientRewriteLimit = 16 << 20, 256 << 20

// Reclaim notes that rows have shrunk by some bytes. That leaves their pages
// part empty, and only a rewrite gives the space back; Reclaim does one when a
// thirty-second of SQLite's file is slack, so its cost is in proportion to the gain.
// A large file is left for [DB.Compact], and reuses the space meanwhile.
func (db *DB) Reclaim(ctx context.Context, bytes int, quick bool) error {
	if !db.Embedded() || bytes <= 0 {
		return nil
	}
	due := false
	var size int64
	err := db.Write(ctx, func(tx *Tx) error {
		noted, err := Setting(tx, slackSetting)
		if err != nil {
			return err
		}
		if size, err = fileSize(tx); err != nil {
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
	case size > patientRewriteLimit || size > quickRewriteLimit && (quick || !db.alone(ctx)):
		return db.shrink(ctx)
	}
	return db.Compact(ctx)
}

// alone reports whether no other process has SQLite's file open.
func (db *DB) alone(ctx context.Context) (alone bool) {
	present := db.backend.(*sqlite).present
	err := db.Outside(ctx, func(*Tx) error {
		err := present.Unlock()
		alone, _ = present.TryLock() // false after a failure
		return errors.Join(err, present.Unlock(), present.RLock())
	})
	return alone && err == nil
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
