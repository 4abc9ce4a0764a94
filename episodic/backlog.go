package episodic

import (
	"cmp"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Stage is how far a message in the backlog has come.
type Stage int

// The stages. A function that takes one covers the earlier one too.
const (
	// Untouched messages are only found by keyword.
	Untouched Stage = iota
	// LacksVectors messages were encoded while no embedder worked.
	LacksVectors
	// SetAside messages made encoding fail. No encoder takes them until [TakeBack].
	SetAside
)

// Enqueue puts messages in the backlog. Workers leave them alone until due.
func Enqueue(w *journal.Write, due time.Time, keys ...memory.Key) error {
	return each.Try(keys, func(key memory.Key) error {
		return w.Exec(`INSERT INTO backlog (user_id, key, stage, due) VALUES (?, ?, 0, ?)
			ON CONFLICT (user_id, key) DO UPDATE SET stage = 0, due = excluded.due`, w.User.ID, key, due.UnixMicro())
	})
}

// EnqueueAll puts every message in the backlog, as one that lacks vectors.
func EnqueueAll(tx *sqldb.Tx) error {
	return tx.Exec(`INSERT INTO backlog (user_id, key, stage, due) SELECT user_id, key, 1, 0 FROM messages WHERE true
		ON CONFLICT DO NOTHING`)
}

// A Job is one message in the backlog.
type Job struct {
	User int64
	Key  memory.Key
}

var scanJob = sqldb.Fields(func(j *Job) []any { return []any{&j.User, &j.Key} })

// AnyDue reports whether [Lease] would find work at this stage. It needs no write lock.
func AnyDue(tx *sqldb.Tx, stage Stage, now time.Time) (bool, error) {
	return sqldb.Exists(tx, `SELECT key FROM backlog WHERE stage = ? AND due <= ? LIMIT 1`, int(stage), now.UnixMicro())
}

// Lease takes up to limit due jobs of exactly this stage, and keeps other
// workers off them until the given time. If the taker dies, they come due again.
func Lease(tx *sqldb.Tx, stage Stage, now, until time.Time, limit int) ([]Job, error) {
	return sqldb.All(tx, scanJob, `UPDATE backlog SET due = ? WHERE (user_id, key) IN (
		SELECT user_id, key FROM backlog WHERE stage = ? AND due <= ? ORDER BY due, user_id, key LIMIT ?`+tx.SkipLocked()+`
	) RETURNING user_id, key`, until.UnixMicro(), int(stage), now.UnixMicro(), limit)
}

// Waiting returns up to limit jobs after the given one, due or not, in order.
func Waiting(tx *sqldb.Tx, stage Stage, after Job, limit int) ([]Job, error) {
	return sqldb.All(tx, scanJob, `SELECT user_id, key FROM backlog WHERE (user_id, key) > (?, ?) AND +stage <= ?
		ORDER BY user_id, key LIMIT ?`, after.User, after.Key, int(stage), limit)
}

// Newest returns up to limit of a user's waiting keys above after, newest first.
func Newest(tx *sqldb.Tx, user int64, stage Stage, after memory.Key, limit int) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](tx, `SELECT key FROM backlog WHERE user_id = ? AND key > ? AND +stage <= ?
		ORDER BY key DESC LIMIT ?`, user, after, int(stage), limit)
}

// Queued returns those of keys that are still waiting.
func Queued(tx *sqldb.Tx, user int64, stage Stage, keys []memory.Key) ([]memory.Key, error) {
	found, err := each.TryMap(keys, func(key memory.Key) ([]memory.Key, error) {
		return sqldb.Column[memory.Key](tx, `SELECT key FROM backlog WHERE user_id = ? AND key = ? AND +stage <= ?`, user, key, int(stage))
	})
	return slices.Concat(found...), err
}

const unchanged = ` user_id = ? AND key = ? AND EXISTS (
	SELECT 1 FROM messages m WHERE m.user_id = backlog.user_id AND m.key = backlog.key AND m.version = ? AND m.project = ?)`

// Finish takes e out of the backlog. It reports false if e has changed since
// it was read, or someone else has finished it: its encoding is then not wanted.
func Finish(w *journal.Write, e memory.Episode) (bool, error) {
	n, err := w.Affect(`DELETE FROM backlog WHERE`+unchanged, w.User.ID, e.Key, e.Version, e.Project)
	return n == 1, err
}

// Postpone is [Finish] for a message that got no vectors. It stays, due again
// at the given time.
func Postpone(w *journal.Write, e memory.Episode, due time.Time) (bool, error) {
	n, err := w.Affect(`UPDATE backlog SET stage = 1, due = ? WHERE`+unchanged, due.UnixMicro(), w.User.ID, e.Key, e.Version, e.Project)
	return n == 1, err
}

// PutAside keeps workers off a message until the given time, whether it is in the
// backlog or outdated. It returns the message's ref, or [memory.ErrNotFound].
func PutAside(tx *sqldb.Tx, job Job, until time.Time) (ref string, err error) {
	err = cmp.Or(
		tx.Exec(`UPDATE backlog SET stage = ?, due = ? WHERE user_id = ? AND key = ?`, int(SetAside), until.UnixMicro(), job.User, job.Key),
		tx.Exec(`UPDATE readings SET due = ? WHERE user_id = ? AND key = ?`, until.UnixMicro(), job.User, job.Key),
		tx.Row(`SELECT ref FROM messages WHERE user_id = ? AND key = ?`, job.User, job.Key).Scan(&ref),
	)
	return ref, err
}

// TakeBack makes untouched the messages that were set aside until a time, or an earlier one.
func TakeBack(tx *sqldb.Tx, until time.Time) error {
	return tx.Exec(`UPDATE backlog SET stage = 0, due = 0 WHERE stage = ? AND due <= ?`, int(SetAside), until.UnixMicro())
}

// AsideOf returns the refs of the messages that are set aside, of the users in o.
func AsideOf(tx *sqldb.Tx, o journal.Owners) ([]string, error) {
	where, args := o.Where()
	return sqldb.Column[string](tx, `SELECT ref FROM backlog JOIN messages USING (user_id, key) WHERE stage = ? AND `+where+` ORDER BY ref`,
		append([]any{int(SetAside)}, args...)...)
}

// AllAside counts the messages of the whole store that are set aside.
func AllAside(tx *sqldb.Tx) (int, error) {
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM backlog WHERE stage = ?`, int(SetAside))
}

// Pending counts the waiting messages of the users in o.
func Pending(tx *sqldb.Tx, o journal.Owners, stage Stage) (int, error) {
	where, args := o.Where()
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM backlog WHERE +stage <= ? AND `+where, append([]any{int(stage)}, args...)...)
}

// Backlog counts the waiting messages of the whole store.
func Backlog(tx *sqldb.Tx, stage Stage) (int, error) {
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM backlog WHERE stage <= ?`, int(stage))
}

// ReadBy returns the version of the reader that read each of keys. A message
// has none until it is encoded, and loses it when its text changes.
func ReadBy(tx *sqldb.Tx, user int64, keys []memory.Key) (map[memory.Key]reader.Version, error) {
	versions := map[memory.Key]reader.Version{}
	return versions, journal.EachOf(tx, `SELECT key, version FROM readings`, user, keys,
		sqldb.Two(func(key memory.Key, version int64) { versions[key] = reader.Version(version) }))
}

// SetReadBy records which reader read an encoded message, and what that left for a second one.
func SetReadBy(w *journal.Write, key memory.Key, version reader.Version, need Need) error {
	return w.Exec(`INSERT INTO readings (user_id, key, version, due, need) VALUES (?, ?, ?, 0, ?)
		ON CONFLICT (user_id, key) DO UPDATE SET version = excluded.version, due = 0, need = excluded.need`, w.User.ID, key, int(version), int(need))
}

// Unchanged reports whether e is still stored, and has not been corrected or moved.
func Unchanged(w *journal.Write, e memory.Episode) (bool, error) {
	return sqldb.Exists(w.Tx, `SELECT key FROM messages WHERE user_id = ? AND key = ? AND version = ? AND project = ?`, w.User.ID, e.Key, e.Version, e.Project)
}

// The functions below are the backlog's, for the outdated messages: those that
// a reader of a lower version than the given one read.

// AnyOutdatedDue reports whether [LeaseOutdated] would find work. It needs no write lock.
func AnyOutdatedDue(tx *sqldb.Tx, version reader.Version, now time.Time) (bool, error) {
	return sqldb.Exists(tx, `SELECT key FROM readings WHERE version < ? AND due <= ? LIMIT 1`, int(version), now.UnixMicro())
}

// LeaseOutdated is [Lease] for outdated messages. The lowest reader's come first.
func LeaseOutdated(tx *sqldb.Tx, version reader.Version, now, until time.Time, limit int) ([]Job, error) {
	return sqldb.All(tx, scanJob, `UPDATE readings SET due = ? WHERE (user_id, key) IN (
		SELECT user_id, key FROM readings WHERE version < ? AND due <= ? ORDER BY version, due, user_id, key LIMIT ?`+tx.SkipLocked()+`
	) RETURNING user_id, key`, until.UnixMicro(), int(version), now.UnixMicro(), limit)
}

// Outdated is [Waiting] for outdated messages.
func Outdated(tx *sqldb.Tx, version reader.Version, after Job, limit int) ([]Job, error) {
	return sqldb.All(tx, scanJob, `SELECT user_id, key FROM readings WHERE (user_id, key) > (?, ?) AND +version < ?
		ORDER BY user_id, key LIMIT ?`, after.User, after.Key, int(version), limit)
}

// OutdatedOf counts the outdated messages of the users in o.
func OutdatedOf(tx *sqldb.Tx, o journal.Owners, version reader.Version) (int, error) {
	where, args := o.Where()
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM readings WHERE version < ? AND `+where, append([]any{int(version)}, args...)...)
}

// AllOutdated counts the outdated messages of the whole store.
func AllOutdated(tx *sqldb.Tx, version reader.Version) (int, error) {
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM readings WHERE version < ?`, int(version))
}
