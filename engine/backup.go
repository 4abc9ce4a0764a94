package engine

import (
	"context"
	"path/filepath"

	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
)

// Backup copies the live embedded store, of every tenant, into a folder that
// can then be opened as a store. A destination that ends in .db is the file
// itself. It returns the file's path, and never overwrites one.
func (e *Engine) Backup(ctx context.Context, destination string) (string, error) {
	if destination == "" {
		return "", valid.Errorf("destination", "it is blank; name a folder")
	}
	if filepath.Ext(destination) != ".db" {
		destination = filepath.Join(destination, sqldb.FileName)
	}
	return destination, e.db.Backup(ctx, destination)
}
