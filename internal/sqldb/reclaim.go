package sqldb

import "context"

// Reclaim gives free space back once a twentieth of SQLite's file is free, so
// that its cost is in proportion to what was deleted.
func (db *DB) Reclaim(ctx context.Context) error {
	if !db.Embedded() {
		return nil
	}
	var free, pages int64
	err := db.Read(ctx, func(tx *Tx) error {
		return tx.Row(`SELECT freelist_count, page_count FROM pragma_freelist_count, pragma_page_count`).Scan(&free, &pages)
	})
	if err != nil || free*20 < pages {
		return err
	}
	return db.Scrub(ctx)
}
