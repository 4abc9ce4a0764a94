package sqldb

import (
	"context"
	"strconv"
)

// slackSetting counts the bytes by which rows have shrunk since the file was last rewritten for that.
const slackSetting = "slack"

// patientRewriteLimit is the size up to which [DB.Reclaim] rewrites the file for a caller who can wait.
const patientRewriteLimit = 256 << 20

// Reclaim notes that rows have shrunk by some bytes. That leaves their pages
// part empty, and only a rewrite gives the space back; Reclaim does one when a
// thirty-second of SQLite's file is slack, so its cost is in proportion to the gain.
// A large file is left for [DB.Compact], and reuses the space meanwhile.
func (db *DB) Reclaim(ctx context.Context, bytes int, quick bool) error {
	if !db.Embedded() || bytes <= 0 {
		return nil
	}
	due := false
	err := db.Write(ctx, func(tx *Tx) error {
		noted, err := Setting(tx, slackSetting)
		if err != nil {
			return err
		}
		size, err := fileSize(tx)
		if err != nil {
			return err
		}
		slack, _ := strconv.ParseInt(noted, 10, 64) // blank at first
		slack += int64(bytes)
		if due = 32*slack >= size; due {
			slack = 0
		}
		return SetSetting(tx, slackSetting, strconv.FormatInt(slack, 10))
	})
	switch {
	case err != nil || !due:
		return err
	case quick:
		return db.Scrub(ctx)
	}
	return db.compact(ctx, patientRewriteLimit)
}
