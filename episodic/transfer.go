package episodic

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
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

// Identify returns the key of the message with this id, or [memory.ErrNotFound].
func Identify(tx *sqldb.Tx, user journal.User, id string) (memory.Key, error) {
	return sqldb.One[memory.Key](tx, `SELECT key FROM messages WHERE ref IN (?, ?) AND +user_id = ?`, refOf(user, id), id, user.ID)
}

// Backdate makes a message have arrived at an earlier time, as it did in another store.
func Backdate(w *journal.Write, key memory.Key, stored time.Time) error {
	return w.Exec(`UPDATE messages SET stored = ? WHERE user_id = ? AND key = ? AND stored > ?`, stored.UnixMicro(), w.User.ID, key, stored.UnixMicro())
}

// RestoreHistory gives a message the wordings that it had before its present
// one, which it got at updated. A message that has a history keeps its own.
func RestoreHistory(w *journal.Write, key memory.Key, earlier []memory.Revision, updated time.Time) error {
	n, err := w.Affect(`UPDATE messages SET version = ?, updated = ? WHERE user_id = ? AND key = ? AND version = 1`,
		len(earlier)+1, updated.UnixMicro(), w.User.ID, key)
	if err != nil || n == 0 {
		return err
	}
	for i, r := range earlier {
		err = cmp.Or(err, w.Exec(`INSERT INTO revisions (user_id, key, version, at, text) VALUES (?, ?, ?, ?, ?)`, w.User.ID, key, i+1, r.Time.UnixMicro(), r.Text))
	}
	return cmp.Or(err, w.Touch(key))
}

// Projects returns the projects that a user's messages name, in order.
func Projects(tx *sqldb.Tx, user int64) ([]string, error) {
	projects, err := sqldb.Column[string](tx, `SELECT DISTINCT project FROM messages WHERE user_id = ? AND project <> ''`, user)
	slices.Sort(projects)
	return projects, err
}
