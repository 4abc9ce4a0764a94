package working

import (
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// SaveCheckpoint keeps c in the record. Saving its id again changes nothing.
func SaveCheckpoint(tx *sqldb.Tx, user int64, c memory.Checkpoint) error {
	state, err := sqldb.ToJSON(c)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO checkpoints (user_id, id, at, state) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		user, c.ID, c.Time.UnixMicro(), state)
}

// FindCheckpoint returns one checkpoint, or [memory.ErrNotFound].
func FindCheckpoint(tx *sqldb.Tx, user int64, id string) (memory.Checkpoint, error) {
	return sqldb.JSON[memory.Checkpoint](tx.Row(`SELECT state FROM checkpoints WHERE user_id = ? AND id = ?`, user, id))
}

// Checkpoints returns a user's checkpoints, newest first.
func Checkpoints(tx *sqldb.Tx, user int64) ([]memory.Checkpoint, error) {
	return sqldb.All(tx, sqldb.JSON[memory.Checkpoint], `SELECT state FROM checkpoints WHERE user_id = ? ORDER BY at DESC, id`, user)
}

// EraseCheckpoint removes a checkpoint, and reports whether there was one.
func EraseCheckpoint(tx *sqldb.Tx, user int64, id string) (bool, error) {
	n, err := tx.Affect(`DELETE FROM checkpoints WHERE user_id = ? AND id = ?`, user, id)
	return n > 0, err
}
