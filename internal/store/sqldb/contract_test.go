package sqldb_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rem-rag/remrag/episodic/postgres"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/memory"
)

// An opener opens the same store each time, as another process would.
type opener func() (*sqldb.DB, error)

func (open opener) must(t *testing.T) *sqldb.DB {
	t.Helper()
	db, err := open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func onPostgres(t *testing.T, server *postgres.Server) opener {
	return func() (*sqldb.DB, error) { return sqldb.OpenPostgres(t.Context(), server, server.Schema(), 4) }
}

func onBoth(t *testing.T, test func(*testing.T, opener)) {
	t.Run("sqlite", func(t *testing.T) {
		dir := t.TempDir()
		test(t, func() (*sqldb.DB, error) { return sqldb.OpenSQLite(t.Context(), dir) })
	})
	t.Run("postgres", func(t *testing.T) { test(t, onPostgres(t, servertest.Record(t, servertest.Namespace()))) })
}

func put(name string) func(*sqldb.Tx) error {
	return func(tx *sqldb.Tx) error { return sqldb.SetSetting(tx, name, name) }
}

func wantSettings(t *testing.T, db *sqldb.DB, want ...string) {
	t.Helper()
	err := db.Read(t.Context(), func(tx *sqldb.Tx) error {
		got, err := sqldb.Column[memory.Role](tx, `SELECT value FROM settings WHERE name <> '?' AND name > ? ORDER BY name`, "")
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("settings = %q, want %q", got, want)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTextKeepsItsBytesAndItsOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		db := open.must(t)
		names := []string{"a", "B", "a\x00", "a\x00b", "a\x01", "a\x01\x01", "a\x02", "é", "_", "a b", "$1 ? '", "\U0001F600", "\uFFFD"}
		for _, name := range names {
			sqltest.Write(t, db, put(name))
		}
		slices.Sort(names)
		wantSettings(t, db, names...)
	})
}

func TestAReadSeesOneSnapshotAndAFailedWriteLeavesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		db, other := open.must(t), open.must(t)
		err := db.Read(t.Context(), func(tx *sqldb.Tx) error {
			before, err := sqldb.Setting(tx, "a")
			sqltest.Write(t, other, put("a"))
			if after, _ := sqldb.Setting(tx, "a"); after != before {
				t.Errorf("a read saw %q, then %q", before, after)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		err = db.Write(t.Context(), func(tx *sqldb.Tx) error {
			return errors.Join(put("b")(tx), tx.Exec(`INSERT INTO settings (name, value) VALUES ('a', '')`))
		})
		if err == nil || errors.Is(err, memory.ErrUnavailable) {
			t.Errorf("a duplicate key gave %v, want an error that is no outage", err)
		}
		wantSettings(t, db, "a")
	})
}

func TestConcurrentFirstStartsMigrateOnceAndShareLocks(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		dbs := make([]*sqldb.DB, 4)
		var starts sync.WaitGroup
		for i := range dbs {
			starts.Go(func() { dbs[i] = open.must(t) })
		}
		if starts.Wait(); t.Failed() {
			return
		}
		sqltest.Write(t, dbs[0], func(tx *sqldb.Tx) error {
			repeated, err := sqldb.Column[int64](tx, `SELECT version_id FROM schema_versions GROUP BY version_id HAVING COUNT(*) > 1`)
			if len(repeated) > 0 {
				t.Errorf("migrations %v ran twice", repeated)
			}
			return err
		})
		for _, db := range dbs[1:] {
			unlock, err := db.TryLock(t.Context(), "job")
			if unlock == nil {
				t.Fatalf("a free lock was refused: %v", err)
			}
			if second, _ := dbs[0].TryLock(t.Context(), "job"); second != nil {
				t.Error("two processes hold one lock")
			}
			unlock()
		}
	})
}

func TestScenarioUpgradeOnPostgres(t *testing.T) {
	server := servertest.Record(t, servertest.Namespace())
	open := onPostgres(t, server)
	db := open.must(t)
	sqltest.Write(t, db, put("kept"))
	run := func(statement string) { sqltest.Write(t, db, func(tx *sqldb.Tx) error { return tx.Exec(statement) }) }

	// The table that is left makes migration 6 fail at its last statement.
	run(`DELETE FROM schema_versions WHERE version_id = 6; ALTER TABLE users DROP vectors_seq, DROP graph_seq; DROP TABLE sinks CASCADE`)
	if _, err := open(); err == nil {
		t.Fatal("the migration did not fail")
	}
	run(`DROP TABLE tombstones`)
	wantSettings(t, open.must(t), "kept")

	run(`INSERT INTO schema_versions (version_id, is_applied) VALUES (999, true)`)
	_, err := open()
	if !errors.Is(err, memory.ErrConflict) || !strings.Contains(err.Error(), "999") || !strings.Contains(err.Error(), fmt.Sprint("format ", sqldb.Format())) {
		t.Errorf("a newer store gave %v, want a refusal that names both formats", err)
	}
	wantSettings(t, db, "kept")
}

func TestPostgresAcknowledgesNoWriteAfterASwallowedError(t *testing.T) {
	db := onPostgres(t, servertest.Record(t, servertest.Namespace())).must(t)
	err := db.Write(t.Context(), func(tx *sqldb.Tx) error {
		err := put("a")(tx)
		_ = tx.Exec(`SELECT 1 / 0`)
		return err
	})
	if err == nil {
		t.Error("a write that was rolled back was acknowledged")
	}
	wantSettings(t, db)
}

func TestPostgresOutage(t *testing.T) {
	for name, fail := range map[string]func(*servertest.Proxy){"cut": (*servertest.Proxy).Cut, "stalled": (*servertest.Proxy).Stall} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct := servertest.Record(t, servertest.Namespace())
			proxy := servertest.NewProxy(t, servertest.URL(t, servertest.Postgres))
			server, err := postgres.New(proxy.URL, direct.Schema())
			if err != nil {
				t.Fatal(err)
			}
			db, other := onPostgres(t, server).must(t), onPostgres(t, direct).must(t)
			unlock, err := db.TryLock(t.Context(), "job")
			if unlock == nil {
				t.Fatal(err)
			}
			err = db.Write(t.Context(), func(tx *sqldb.Tx) error {
				err := put("first")(tx)
				fail(proxy)
				return errors.Join(err, put("second")(tx))
			})
			if !errors.Is(err, memory.ErrUnavailable) {
				t.Errorf("a write during the outage = %v, want unavailable", err)
			}

			// The process is now as good as dead, and its lock passes to another.
			proxy.Cut()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			for taken := (func())(nil); taken == nil; {
				if taken, err = other.TryLock(ctx, "job"); err != nil {
					t.Fatal(err)
				}
			}
			proxy.Mend()
			unlock()
			sqltest.Write(t, db, put("later"))
			wantSettings(t, db, "later")
		})
	}
}
