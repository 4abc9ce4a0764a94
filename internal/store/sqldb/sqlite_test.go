package sqldb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rem-rag/remrag/memory"
)

func openIn(t *testing.T, dir string) *DB {
	t.Helper()
	db, err := OpenSQLite(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func mustWrite(t *testing.T, db *DB, statement string, args ...any) {
	t.Helper()
	if err := db.Write(t.Context(), func(tx *Tx) error { return tx.Exec(statement, args...) }); err != nil {
		t.Fatal(err)
	}
}

func countSettings(t *testing.T, db *DB) (n int) {
	t.Helper()
	if err := db.Read(t.Context(), func(tx *Tx) error { return tx.Row(`SELECT COUNT(*) FROM settings`).Scan(&n) }); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestWriterIsSyncedAndScrubs(t *testing.T) {
	db := openIn(t, filepath.Join(t.TempDir(), "a b#c%"))
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "secure_delete": "1", "auto_vacuum": "2", "foreign_keys": "1"} {
		var got string
		if err := db.Outside(t.Context(), func(tx *Tx) error { return tx.Row(`PRAGMA ` + pragma).Scan(&got) }); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", pragma, got, err, want)
		}
	}
}

func TestAFailedWriteSparesThoseThatShareItsCommit(t *testing.T) {
	db := openIn(t, t.TempDir())
	var writers sync.WaitGroup
	for i := range 60 {
		writers.Go(func() {
			err := db.Write(t.Context(), func(tx *Tx) error {
				err := SetSetting(tx, fmt.Sprint(i), "x")
				switch i % 3 {
				case 1:
					return errors.New("changed my mind")
				case 2:
					panic("a bug")
				}
				return err
			})
			if (err == nil) != (i%3 == 0) {
				t.Errorf("write %d: %v", i, err)
			}
		})
	}
	writers.Wait()
	if n := countSettings(t, db); n != 20 {
		t.Errorf("%d rows, want 20", n)
	}
}

func TestReadsAndCancelledWritesDoNotWaitForTheWriter(t *testing.T) {
	db := openIn(t, t.TempDir())
	inside, finish := make(chan struct{}), make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		err := db.Write(t.Context(), func(tx *Tx) error {
			err := SetSetting(tx, "slow", "x")
			close(inside)
			<-finish
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	<-inside
	if n := countSettings(t, db); n != 0 {
		t.Errorf("a reader sees %d uncommitted rows", n)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if err := db.Write(ctx, func(tx *Tx) error { return SetSetting(tx, "late", "x") }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	close(finish)
	writer.Wait()
	if n := countSettings(t, db); n != 1 {
		t.Errorf("%d rows, want 1", n)
	}
}

func TestAFullDiskLosesNothingMore(t *testing.T) {
	db := openIn(t, t.TempDir())
	mustWrite(t, db, `INSERT INTO settings VALUES ('kept', 'x')`)
	limit := func(pages int) {
		if err := db.Outside(t.Context(), func(tx *Tx) error { return tx.Exec(fmt.Sprint(`PRAGMA max_page_count = `, pages)) }); err != nil {
			t.Fatal(err)
		}
	}
	limit(1)
	err := db.Write(t.Context(), func(tx *Tx) error { return SetSetting(tx, "big", strings.Repeat("x", 1<<20)) })
	if !errors.Is(err, memory.ErrUnavailable) || !strings.Contains(err.Error(), "the disk is full") {
		t.Errorf("got %v", err)
	}
	if err := db.Writable(t.Context()); err == nil || !strings.Contains(err.Error(), "the disk is full") {
		t.Errorf("Writable = %v", err)
	}
	limit(1 << 20)
	ok(t, db.Writable(t.Context()))
	mustWrite(t, db, `INSERT INTO settings VALUES ('later', 'x')`)
	if n := countSettings(t, db); n != 2 {
		t.Errorf("%d rows, want 2", n)
	}
}

func TestScenarioUpgradeANewerStoreIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	db := openIn(t, dir)
	mustWrite(t, db, `INSERT INTO `+versionTable+` (version_id, is_applied) VALUES (4096, 1)`)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	before, err := os.ReadFile(filepath.Join(dir, FileName))
	if err != nil {
		t.Fatal(err)
	}
	_, err = OpenSQLite(t.Context(), dir)
	if err == nil || !strings.Contains(err.Error(), "format 4096") || !strings.Contains(err.Error(), fmt.Sprint("format ", Format())) {
		t.Errorf("got %v, want both formats named", err)
	}
	if after, err := os.ReadFile(filepath.Join(dir, FileName)); err != nil || !bytes.Equal(before, after) {
		t.Errorf("the file changed (%v)", err)
	}
}

func TestScenarioUpgradeAnInterruptedMigrationCanBeRerun(t *testing.T) {
	// A table in the way stops a migration after its first statement.
	s := &sqlite{dir: t.TempDir()}
	raw, err := s.connect()
	if err != nil {
		t.Fatal(err)
	}
	defer raw.Close()
	if _, err := raw.ExecContext(t.Context(), `CREATE TABLE deliveries (x)`); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenSQLite(t.Context(), s.dir); err == nil || !strings.Contains(err.Error(), "migrate") {
		t.Fatalf("got %v, want the migration to fail", err)
	}
	if _, err := raw.ExecContext(t.Context(), `DROP TABLE deliveries`); err != nil {
		t.Fatal(err)
	}
	mustWrite(t, openIn(t, s.dir), `DELETE FROM api_keys`)
}

func TestFirstOpensAndLocksExcludeEachOther(t *testing.T) {
	dir := t.TempDir()
	dbs := make([]*DB, 4)
	var openers sync.WaitGroup
	for i := range dbs {
		openers.Go(func() {
			db, err := OpenSQLite(t.Context(), dir)
			if dbs[i] = db; err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { _ = db.Close() })
		})
	}
	if openers.Wait(); t.Failed() {
		return
	}
	for _, holder := range dbs {
		unlock, err := holder.TryLock(t.Context(), "sleep")
		if unlock == nil {
			t.Fatalf("a free lock was not taken: %v", err)
		}
		for _, rival := range dbs {
			if again, err := rival.TryLock(t.Context(), "sleep"); again != nil || err != nil {
				t.Fatalf("a held lock was taken again (%v)", err)
			}
		}
		unlock()
	}
}
