package sqldb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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

func (s *sqlite) backup(ctx context.Context, path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(dir, ".backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	source, err := s.connect()
	if err == nil {
		_, err = source.ExecContext(ctx, `VACUUM INTO ?`, partial.Name())
		err = errors.Join(err, source.Close())
	}
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
