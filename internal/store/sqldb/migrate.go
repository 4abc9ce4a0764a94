package sqldb

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"regexp"
	"slices"

	"github.com/pressly/goose/v3"

	"github.com/rem-rag/remrag/memory"
)

// A migration is plain SQL for both databases. Text inside /*sqlite ... */ or
// /*postgres ... */ is for that one alone. A released file never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

const versionTable = "schema_versions"

// appliedMigrations lists the store's versions. countTable counts the tables
// named versionTable. A store from a newer release is refused.
func appliedMigrations(ctx context.Context, db *sql.DB, countTable string) ([]int64, error) {
	var tables int
	if err := db.QueryRowContext(ctx, countTable).Scan(&tables); err != nil || tables == 0 {
		return nil, err
	}
	rows, err := db.QueryContext(ctx, `SELECT version_id FROM `+versionTable+` WHERE version_id > 0`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var applied []int64
	for rows.Next() {
		var version int64
		if err := rows.Scan(&version); err != nil {
			return nil, err
		}
		applied = append(applied, version)
	}
	if len(applied) > 0 && slices.Max(applied) > Format() {
		return nil, memory.Errorf(memory.ErrConflict, "store",
			"it has format %d, and this release reads up to format %d; upgrade remrag", slices.Max(applied), Format())
	}
	return applied, rows.Err()
}

// Format returns the version of the store format that this release writes.
func Format() int64 {
	list := migrationList()
	return list[len(list)-1].version
}

type migration struct {
	version int64
	file    string
}

func migrationList() []migration {
	entries, _ := migrationFiles.ReadDir("migrations") // embedded, so it cannot fail
	list := make([]migration, len(entries))
	for i, entry := range entries {
		version, err := goose.NumericComponent(entry.Name())
		if err != nil {
			panic(err)
		}
		list[i] = migration{version, "migrations/" + entry.Name()}
	}
	return list
}

// migrate applies each missing migration in a transaction of its own. The
// caller excludes other processes.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, applied []int64) error {
	list := migrationList()
	if len(applied) == len(list) {
		return nil
	}
	steps := make([]*goose.Migration, len(list))
	for i, m := range list {
		steps[i] = goose.NewGoMigration(m.version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			script, err := migrationFiles.ReadFile(m.file)
			if err == nil {
				_, err = tx.ExecContext(ctx, inDialect(string(script), dialect))
			}
			return err
		}}, nil)
	}
	provider, err := goose.NewProvider(dialect, db, nil, goose.WithGoMigrations(steps...),
		goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true), goose.WithAllowOutofOrder(true))
	if err == nil {
		_, err = provider.Up(ctx)
	}
	if err != nil {
		return fmt.Errorf("migrate the store to format %d: %w", Format(), err)
	}
	return nil
}

func inDialect(script string, dialect goose.Dialect) string {
	if dialect == goose.DialectSQLite3 {
		return regexp.MustCompile(`(?s)/\*sqlite (.*?)\*/`).ReplaceAllString(script, "$1")
	}
	script = regexp.MustCompile(`(?s)/\*postgres (.*?)\*/`).ReplaceAllString(script, "$1")
	// Text sorts byte by byte, as in SQLite, whatever the database's locale.
	return regexp.MustCompile(`\bTEXT\b`).ReplaceAllString(script, `TEXT COLLATE "C"`)
}
