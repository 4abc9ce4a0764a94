package enginetest

import (
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
)

// SkipKeys leaves n of a user's keys unused in the embedded store in dir. A short
// history then gets index files, and spreads over them, as a long one does.
func SkipKeys(t testing.TB, dir, user string, n int) {
	t.Helper()
	db, err := sqldb.OpenSQLite(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = journal.StepNamed(t.Context(), db, "", user, func(w *journal.Write) error {
		_, err := w.NewKeys(n)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// WithoutFiles opens a copy of e's embedded store that cannot have index files, and so builds its indexes in memory.
func WithoutFiles(t testing.TB, e *engine.Engine, cfg engine.Config) *engine.Engine {
	t.Helper()
	cfg.Dir, cfg.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
	if _, err := e.Backup(t.Context(), cfg.Dir); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(cfg.Dir, mind.Folder), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return Open(t, cfg)
}

// FilesWith returns the paths of the files within dir that hold some text, in any case. It may be blank.
func FilesWith(t testing.TB, dir, text string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(bytes.ToLower(content), bytes.ToLower([]byte(text))) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}
