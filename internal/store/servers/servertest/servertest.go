// Package servertest finds the servers that tools/services runs for tests, and
// breaks the connections to them.
package servertest

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/episodic/postgres"
	"github.com/rem-rag/remrag/internal/store/ids"
)

// The servers.
const (
	Postgres = "postgres"
	Redis    = "redis"
	Qdrant   = "qdrant"
	Neo4j    = "neo4j"
)

// All lists the servers.
var All = []string{Postgres, Redis, Qdrant, Neo4j}

// Wanted reports whether every test is to run on a server instead of its
// embedded back end. REMRAG_TEST_SERVERS asks for that: "all", or names with commas.
func Wanted(server string) bool {
	wanted := os.Getenv("REMRAG_TEST_SERVERS")
	return wanted == "all" || strings.Contains(wanted, server)
}

// URL returns a server's address. Without one it skips the test, or fails it if the server is [Wanted].
func URL(t testing.TB, server string) string {
	t.Helper()
	variable := "REMRAG_TEST_" + strings.ToUpper(server) + "_URL"
	url := os.Getenv(variable)
	switch {
	case url != "":
	case Wanted(server):
		t.Fatalf("%s is not set; see tools/services/README.md", variable)
	default:
		t.Skipf("%s is not set; see tools/services/README.md", variable)
	}
	return url
}

// Namespace returns one that nothing has used.
func Namespace() string { return ids.New("test") }

// Record returns the record of a namespace, which is dropped when the test ends.
func Record(t testing.TB, namespace string) *postgres.Server {
	t.Helper()
	server, err := postgres.New(URL(t, Postgres), namespace)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		db := sql.OpenDB(server)
		defer db.Close()
		if _, err := db.Exec(`DROP SCHEMA IF EXISTS "` + namespace + `" CASCADE`); err != nil {
			t.Error(err)
		}
	})
	return server
}
