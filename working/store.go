// Package working is short-term memory: each session's last turns, task state
// and scratchpad, which expire. Programs use it through package engine, and
// may hand that a [Store] of their own.
package working

import (
	"context"
	"time"

	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Store keeps one opaque value for each session of each user, until it expires.
type Store interface {
	// Load returns the value, or nil if there is none or it has expired by now.
	Load(ctx context.Context, user int64, session string, now time.Time) ([]byte, error)
	// Update atomically replaces the value, which may be nil, with what change
	// makes of it, to expire at now+ttl. A nil result deletes it. change may
	// be called more than once.
	Update(ctx context.Context, user int64, session string, now time.Time, ttl time.Duration, change func([]byte) ([]byte, error)) error
	// Sessions lists the user's sessions that have not expired by now, in any order.
	Sessions(ctx context.Context, user int64, now time.Time) ([]string, error)
	// Drop deletes every value of a user.
	Drop(ctx context.Context, user int64) error
}

// InRecord returns the embedded Store, which lives in the record and works
// within tx. So a message and its turn share one commit.
func InRecord(tx *sqldb.Tx) Store { return recordStore{tx} }

type recordStore struct{ tx *sqldb.Tx }

func (s recordStore) Load(_ context.Context, user int64, session string, now time.Time) ([]byte, error) {
	return sqldb.Optional[[]byte](s.tx, `SELECT state FROM sessions WHERE user_id = ? AND session = ? AND expires > ?`, user, session, now.UnixMicro())
}

func (s recordStore) Update(ctx context.Context, user int64, session string, now time.Time, ttl time.Duration, change func([]byte) ([]byte, error)) error {
	old, err := s.Load(ctx, user, session, now)
	if err != nil {
		return err
	}
	value, err := change(old)
	if err != nil {
		return err
	}
	if value == nil {
		return s.tx.Exec(`DELETE FROM sessions WHERE user_id = ? AND session = ?`, user, session)
	}
	return s.tx.Exec(`INSERT INTO sessions (user_id, session, expires, state) VALUES (?, ?, ?, ?)
		ON CONFLICT (user_id, session) DO UPDATE SET expires = excluded.expires, state = excluded.state`,
		user, session, now.Add(ttl).UnixMicro(), value)
}

func (s recordStore) Sessions(_ context.Context, user int64, now time.Time) ([]string, error) {
	return sqldb.Column[string](s.tx, `SELECT session FROM sessions WHERE user_id = ? AND expires > ?`, user, now.UnixMicro())
}

func (s recordStore) Drop(_ context.Context, user int64) error {
	return s.tx.Exec(`DELETE FROM sessions WHERE user_id = ?`, user)
}

// Sweep deletes a user's expired sessions from the record.
func Sweep(tx *sqldb.Tx, user int64, now time.Time) error {
	return tx.Exec(`DELETE FROM sessions WHERE user_id = ? AND expires <= ?`, user, now.UnixMicro())
}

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
