package engine_test

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// onEveryBackEnd runs a test with the settings of an empty embedded store, and of one on all four servers.
func onEveryBackEnd(t *testing.T, test func(*testing.T, engine.Config)) {
	t.Run("embedded", func(t *testing.T) { test(t, enginetest.Embedded(t)) })
	t.Run("servers", func(t *testing.T) { test(t, onAllServers(t)) })
}

// inEveryStore is [onEveryBackEnd] for a test that changes no setting.
func inEveryStore(t *testing.T, test func(*testing.T, *engine.Engine)) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) { test(t, enginetest.Open(t, cfg)) })
}

// withAndWithoutVectors is [inEveryStore] on the real model, and on keywords alone.
func withAndWithoutVectors(t *testing.T, test func(*testing.T, *engine.Engine)) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		cfg.Embedder = embedtest.Local(t)
		test(t, enginetest.Open(t, cfg))
	})
	t.Run("keywords", func(t *testing.T) { withoutVectors(t, test) })
}

// withoutVectors is [inEveryStore] on keywords alone.
func withoutVectors(t *testing.T, test func(*testing.T, *engine.Engine)) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		cfg.Embedder, cfg.Embedding.Provider = nil, "none"
		test(t, enginetest.Open(t, cfg))
	})
}

// longAfter is a time by which every test's messages are old enough to fade.
var longAfter = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC)

// sleepLongAfter puts every user of these views to sleep, and fails if a pass had nothing to review.
func sleepLongAfter(t *testing.T, views ...*engine.Engine) {
	t.Helper()
	for _, e := range views {
		report := must(e.Consolidate(t.Context(), memory.SleepRequest{User: e.Access().User, Now: longAfter}))(t)
		if !report.Contract.OK || report.Reviewed == 0 {
			t.Fatalf("sleep gives %+v", report)
		}
	}
}

// awakeAndSlept runs check, and again after [sleepLongAfter].
func awakeAndSlept(t *testing.T, e *engine.Engine, check func()) {
	t.Helper()
	check()
	sleepLongAfter(t, e)
	t.Log("after sleep:")
	check()
	wantHealthy(t, e)
}

// storeHolds reports whether text is in a file of the store's folder, a row in PostgreSQL or a relation in Neo4j.
func storeHolds(t *testing.T, cfg engine.Config, text string) bool {
	t.Helper()
	if cfg.Record == nil {
		return folderHolds(t, cfg.Dir, text)
	}
	db := sql.OpenDB(cfg.Record)
	defer db.Close()
	var tables string
	err := db.QueryRowContext(t.Context(), `SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = $1`, cfg.Record.Schema()).Scan(&tables)
	if err != nil {
		t.Fatal(err)
	}
	var held string
	if cfg.Graph != nil {
		_, held = heldByServers(t, cfg)
	}
	for table := range strings.FieldsSeq(tables) {
		var rows sql.NullString
		if err := db.QueryRowContext(t.Context(), fmt.Sprintf(`SELECT string_agg(r::text, ' ') FROM %q r`, table)).Scan(&rows); err != nil {
			t.Fatal(err)
		}
		held += rows.String
	}
	// PostgreSQL prints a blob in hexadecimal.
	return strings.Contains(strings.ToLower(held), strings.ToLower(text)) || strings.Contains(held, hex.EncodeToString([]byte(text)))
}
