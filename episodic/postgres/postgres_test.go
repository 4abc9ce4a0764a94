package postgres_test

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/episodic/postgres"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/memory"
)

// namespace returns one that is dropped when the test ends.
func namespace(t *testing.T) string { return servertest.Record(t, servertest.Namespace()).Schema() }

func pooled(t *testing.T, database string) string {
	return strings.Replace(servertest.URL(t, servertest.PgBouncer), "/session?", "/"+database+"?", 1)
}

func open(t *testing.T, url, namespace string) (*sqldb.DB, error) {
	server, err := postgres.New(url, namespace)
	if err != nil {
		return nil, err
	}
	db, err := sqldb.OpenPostgres(t.Context(), server, server.Schema(), server.Connections())
	if err == nil {
		t.Cleanup(func() { db.Close() })
	}
	return db, err
}

func mustOpen(t *testing.T, url, namespace string) *sqldb.DB {
	t.Helper()
	db, err := open(t, url, namespace)
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func want(t *testing.T, db *sqldb.DB, query, want string) {
	t.Helper()
	if got, err := sqldb.Read(t.Context(), db, func(tx *sqldb.Tx) (string, error) { return sqldb.One[string](tx, query) }); got != want || err != nil {
		t.Errorf("%s gives %q, %v; want %q", query, got, err, want)
	}
}

func TestNamespacesStayApartBehindPgBouncer(t *testing.T) {
	url, names := pooled(t, "session")+"&statement_timeout=7s", []string{namespace(t), namespace(t)}
	for _, name := range names {
		db := mustOpen(t, url, name)
		sqltest.Write(t, db, func(tx *sqldb.Tx) error { return sqldb.SetSetting(tx, "owner", name) })
		want(t, db, `SELECT current_setting('enable_seqscan') || current_setting('statement_timeout')`, "off7s")
		unlock, err := db.TryLock(t.Context(), "job")
		if unlock == nil {
			t.Fatalf("another namespace's lock is in the way: %v", err)
		}
		if second, _ := mustOpen(t, url, name).TryLock(t.Context(), "job"); second != nil {
			t.Error("two processes hold one lock")
		}
	}
	for _, name := range names {
		want(t, mustOpen(t, servertest.URL(t, servertest.Postgres), name), `SELECT value FROM settings WHERE name = 'owner'`, name)
	}
}

func TestAPoolersRefusalsAreExplained(t *testing.T) {
	for url, advice := range map[string]string{
		pooled(t, "transaction"):                                "pool_mode = session",
		pooled(t, "missing"):                                    "no such database",
		strings.Replace(pooled(t, "session"), "@", "x@", 1):     "refused the credentials",
		strings.Replace(pooled(t, "session"), "://", "://x", 1): "refused the credentials",
	} {
		if _, err := open(t, url, namespace(t)); err == nil || !strings.Contains(err.Error(), advice) || strings.Contains(err.Error(), "that it runs") {
			t.Errorf("got %v, want %q", err, advice)
		}
	}
}

func TestAFullPoolIsNamed(t *testing.T) {
	server, err := postgres.New(pooled(t, "small")+"&connect_timeout=2", namespace(t))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		conn, err := server.Connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	if _, err := sqldb.OpenPostgres(t.Context(), server, server.Schema(), 1); !errors.Is(err, memory.ErrUnavailable) || !strings.Contains(err.Error(), "pool may be full") {
		t.Errorf("got %v", err)
	}
}

func TestConnectionsToAnotherSchemaAreRefused(t *testing.T) {
	other := servertest.Record(t, servertest.Namespace())
	mustOpen(t, servertest.URL(t, servertest.Postgres), other.Schema())
	if _, err := sqldb.OpenPostgres(t.Context(), other, namespace(t), 1); !errors.Is(err, memory.ErrConflict) || !strings.Contains(err.Error(), other.Schema()) {
		t.Errorf("got %v", err)
	}
}

func TestParametersOfTheURL(t *testing.T) {
	for parameters, refused := range map[string]string{
		"keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=9000":  "",
		"keepalives=0&gssencmode=disable&sslcompression=0&fallback_application_name=x&options=-cjit%3Don": "",
		"gssencmode=prefer&search_path=public&TimeZone=UTC":                                               "",
		"gssencmode=require":   "gssencmode",
		"keepalives_idle=soon": "keepalives_idle",
		"sslcrl=revoked.pem":   "sslcrl",
		"pgbouncer=true":       "pgbouncer",
	} {
		name := servertest.Namespace()
		server, err := postgres.New(servertest.URL(t, servertest.Postgres)+"&"+parameters, name)
		var path string
		if err == nil {
			db := sql.OpenDB(server)
			err = errors.Join(db.QueryRowContext(t.Context(), `SHOW search_path`).Scan(&path), db.Close())
		}
		if refused == "" && (err != nil || !strings.Contains(path, name)) || refused != "" && (!errors.Is(err, memory.ErrInvalid) || !strings.Contains(err.Error(), refused)) {
			t.Errorf("%s gives the path %q, and %v", parameters, path, err)
		}
	}
}
