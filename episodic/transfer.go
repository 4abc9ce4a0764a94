package episodic

import (
	"errors"

	"github.com/rem-rag/remrag/internal/journal"
	"github.com/rem-rag/remrag/internal/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Known reports whether m's id is taken, and returns the conflict that
// [Append] would. It needs no write lock.
func Known(tx *sqldb.Tx, user journal.User, m memory.Message) (bool, error) {
	e := memory.Episode{Message: m}
	var first int64
	err := tx.Row(`SELECT key, digest FROM messages WHERE ref IN (?, ?) AND +user_id = ?`, refOf(user, m.ID), m.ID, user.ID).Scan(&e.Key, &first)
	switch {
	case errors.Is(err, memory.ErrNotFound):
		return false, nil
	case err != nil || first == digest(m.Text):
		return err == nil, err
	}
	return true, checkResend(&journal.Write{Tx: tx, User: user}, e)
}
