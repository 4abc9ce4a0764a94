package episodic

import (
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// ReadBy returns the version of the reader that read each of keys. A message
// has none until it is encoded, and loses it when its text changes.
func ReadBy(tx *sqldb.Tx, user int64, keys []memory.Key) (map[memory.Key]reader.Version, error) {
	versions := map[memory.Key]reader.Version{}
	return versions, journal.EachOf(tx, `SELECT key, version FROM readings`, user, keys,
		sqldb.Two(func(key memory.Key, version int64) { versions[key] = reader.Version(version) }))
}

// SetReadBy records which reader read an encoded message.
func SetReadBy(w *journal.Write, key memory.Key, version reader.Version) error {
	return w.Exec(`INSERT INTO readings (user_id, key, version, due) VALUES (?, ?, ?, 0)
		ON CONFLICT (user_id, key) DO UPDATE SET version = excluded.version, due = 0`, w.User.ID, key, int(version))
}

// Unchanged reports whether e is still stored, and has not been corrected.
func Unchanged(w *journal.Write, e memory.Episode) (bool, error) {
	return sqldb.Exists(w.Tx, `SELECT key FROM messages WHERE user_id = ? AND key = ? AND version = ?`, w.User.ID, e.Key, e.Version)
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
