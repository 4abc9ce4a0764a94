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

// IndexFiles returns the paths of the index files in dir that hold some text, which may be blank.
func IndexFiles(t testing.TB, dir, text string) (paths []string) {
	t.Helper()
	all, err := fs.Glob(os.DirFS(dir), mind.Folder+"/*/*")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range all {
		content, err := os.ReadFile(filepath.Join(dir, path))
		if err != nil {
			t.Fatal(err)
		}
		if bytes.Contains(content, []byte(text)) {
			paths = append(paths, filepath.Join(dir, path))
		}
	}
	return paths
}
