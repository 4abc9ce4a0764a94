package sqldb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"

	"github.com/rem-rag/remrag/memory"
)

// Backup writes a consistent copy of the embedded store to a new file, while
// reads and writes go on. The file appears whole or not at all.
func (db *DB) Backup(ctx context.Context, path string) error {
	s, ok := db.backend.(*sqlite)
	if !ok {
		return memory.Errorf(memory.ErrInvalid, "store", "its record is in PostgreSQL; back that up with pg_dump, or use `remrag migrate`")
	}
	if _, err := os.Lstat(path); err == nil {
		return memory.Errorf(memory.ErrConflict, "destination", "%s exists already; name a new one", path)
	}
	if err := db.use(func() error { return s.backup(ctx, path) }); err != nil {
		return fmt.Errorf("back up to %s: %w", path, err)
	}
	return nil
}

// backup works in a hidden folder beside path, in which it holds a lock for as long as it lives.
func (s *sqlite) backup(ctx context.Context, path string) error {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return err
	}
	// The last run may have had another destination. A store that cannot be written forgets which.
	if last, err := os.ReadFile(s.lockFile("backup")); err == nil && len(last) > 0 {
		_ = removePartials(string(last)) // that place may be gone
	}
	_ = os.WriteFile(s.lockFile("backup"), []byte(dir), 0o600)
	if err := removePartials(dir); err != nil {
		return err
	}
	work, err := os.MkdirTemp(dir, ".backup-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	lock := flock.New(filepath.Join(work, "lock"))
	_ = lock.Lock() // where the destination has no locks, no other run takes this one for dead
	defer lock.Close()
	partial, err := os.OpenFile(filepath.Join(work, FileName), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(s.copyTo(ctx, partial.Name()), s.checkFrozen(), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

func (s *sqlite) copyTo(ctx context.Context, path string) error {
	source, err := s.connect()
	if err != nil {
		return err
	}
	defer source.Close()
	conn, err := s.newConn(ctx, source)
	if err != nil {
		return err
	}
	_, err = conn.exec(ctx, `VACUUM INTO ?`, []any{path})
	return errors.Join(err, conn.close())
}

// partialName matches a backup's folder, and the bare files that the first release left.
var partialName = regexp.MustCompile(`^\.backup-\d+(-journal)?$`)

// removePartials removes what backups that were killed have left in a folder.
func removePartials(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if partialName.MatchString(entry.Name()) && (!entry.IsDir() || isFree(filepath.Join(path, "lock"))) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

func isFree(path string) bool {
	lock := flock.New(path)
	defer lock.Close()
	free, _ := lock.TryLock() // false after a failure
	return free
}
