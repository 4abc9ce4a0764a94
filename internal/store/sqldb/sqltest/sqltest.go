// Package sqltest opens empty records for tests.
package sqltest

import (
	"testing"

	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/store/sqldb"
)

// Open returns an empty record that is closed when the test ends. It is in
// PostgreSQL if that is [servertest.Wanted].
func Open(t testing.TB) *sqldb.DB {
	t.Helper()
	db, err := open(t)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

func open(t testing.TB) (*sqldb.DB, error) {
	if !servertest.Wanted(servertest.Postgres) {
		return sqldb.OpenSQLite(t.Context(), t.TempDir())
	}
	server := servertest.Record(t, servertest.Namespace())
	return sqldb.OpenPostgres(t.Context(), server, server.Schema(), server.Connections())
}

// Write runs fn in a transaction, and fails the test if it fails.
func Write(t testing.TB, db *sqldb.DB, fn func(*sqldb.Tx) error) {
	t.Helper()
	if err := db.Write(t.Context(), fn); err != nil {
		t.Fatal(err)
	}
}
