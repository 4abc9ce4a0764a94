package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestMigrationThereAndBackChangesNothing(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, there engine.Config) {
		ctx, clock := t.Context(), enginetest.NewClock(exportDay)
		stores := []engine.Config{enginetest.Embedded(t), there, enginetest.Embedded(t)}
		for i := range stores {
			stores[i].Clock = clock.Now
		}
		e := enginetest.Open(t, stores[0])
		liveALife(t, e, clock)
		enginetest.Remember(t, e.As(engine.Access{Tenant: "other"}), memory.Message{User: "u\x00", Text: "nul \x00 and \x01"})
		key := must(e.CreateKey(ctx, memory.Grant{}))(t)
		all := func(e *engine.Engine) string {
			seen := observe(t, e, "u")
			must(e.Traces(ctx, memory.Owner{User: "u"}))(t) // saves what those queries recalled, which an export shows
			return seen + exportOf(t, e, "u") + exportOf(t, e.As(engine.Access{Tenant: "other"}), "u\x00")
		}
		want := all(e)
		for i := 1; i < len(stores); i++ {
			if err := e.Close(); err != nil {
				t.Fatal(err)
			}
			if migrated := must(engine.Migrate(ctx, stores[i-1], stores[i]))(t); migrated.Users != 2 {
				t.Errorf("migrated = %+v", migrated)
			}
			e = enginetest.Open(t, stores[i])
			if diff := cmp.Diff(want, all(e)); diff != "" {
				t.Errorf("store %d (-want +got):\n%s", i, diff)
			}
			if found, _, err := e.Authenticate(ctx, key.Secret); found == nil {
				t.Errorf("store %d lost the key: %v", i, err)
			}
		}
		_, err := engine.Migrate(ctx, stores[0], there)
		wantFieldError(t, err, memory.ErrConflict, "destination")
	})
}

func TestAnInterruptedMigrationResumes(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, to engine.Config) {
		const users = 230 // more than one transaction takes
		from := enginetest.Embedded(t)
		source := enginetest.Open(t, from)
		var messages []memory.Message
		for i := range users {
			messages = append(messages, memory.Message{User: fmt.Sprint("u", i), Text: "Hello there."})
		}
		enginetest.Remember(t, source, messages...)

		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		interrupted := to
		interrupted.Progress = func(string, int64, int64) { interrupt() }
		if _, err := engine.Migrate(ctx, from, interrupted); !errors.Is(err, context.Canceled) {
			t.Fatalf("Migrate = %v, want it interrupted", err)
		}
		_, err := engine.Open(t.Context(), to)
		wantFieldError(t, err, memory.ErrConflict, "store")

		// Of 40 users, some have been copied already.
		enginetest.Remember(t, source, messages[:40]...)
		for _, m := range messages[40:80] {
			must(source.Forget(t.Context(), memory.Erasure{User: m.User, All: true}))(t)
		}
		migrated := must(engine.Migrate(t.Context(), from, to))(t)
		e := enginetest.Open(t, to)
		if diff := cmp.Diff(statsOf(t, source), statsOf(t, e)); diff != "" || migrated.Copied > 70 {
			t.Errorf("migrated %+v (-source +destination):\n%s", migrated, diff)
		}
		wantHealthy(t, e)
	})
}

func TestScenarioUpgradeANewerStoreIsRefusedAndKept(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		e, ctx := enginetest.Open(t, cfg), t.Context()
		rememberFamily(t, e)
		var db *sqldb.DB
		if cfg.Record == nil {
			db = must(sqldb.OpenSQLite(ctx, cfg.Dir))(t)
		} else {
			db = must(sqldb.OpenPostgres(ctx, cfg.Record, cfg.Record.Schema(), 1))(t)
		}
		defer db.Close()
		run := func(statement string) { sqltest.Write(t, db, func(tx *sqldb.Tx) error { return tx.Exec(statement) }) }
		awakeAndSlept(t, e, func() {
			before := exportOf(t, e, "u")
			run(`INSERT INTO schema_versions (version_id, is_applied) VALUES (4096, true)`)
			_, err := engine.Open(ctx, cfg)
			if !errors.Is(err, memory.ErrConflict) || !strings.Contains(err.Error(), "format 4096") || !strings.Contains(err.Error(), fmt.Sprint("format ", sqldb.Format())) {
				t.Errorf("got %v, want a refusal that names both formats", err)
			}
			run(`DELETE FROM schema_versions WHERE version_id = 4096`)
			if diff := cmp.Diff(before, exportOf(t, enginetest.Open(t, cfg), "u")); diff != "" {
				t.Errorf("(-before +after):\n%s", diff)
			}
		})
	})
}
