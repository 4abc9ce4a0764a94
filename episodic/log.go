// Package episodic is the log of messages, with each one's history and the
// backlog of those not yet encoded. Programs use it through package engine.
package episodic

import (
	"cmp"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

const refPrefix = "m"

// refOf is the global id of the message that a caller knows as id.
func refOf(user journal.User, id string) string {
	ref := ids.Derive(refPrefix, user.Tenant, user.Name, id)
	if len(id) == len(ref) && strings.HasPrefix(id, refPrefix+"_") && id == signedRef(user, id) {
		return id
	}
	return ref
}

// signedRef ends a random id in a hash of its start and its user. That user can
// then bring it back in an import and keep it, and no other can take it.
func signedRef(user journal.User, random string) string {
	const signature = 8
	start := random[:len(random)-signature]
	hash := ids.Derive("", user.Tenant, user.Name, start)
	return start + hash[1:1+signature]
}

func digest(text string) int64 {
	sum := sha256.Sum256([]byte(text))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// Append stores a valid message. If its id is taken by the same text, it
// returns added false, and an episode that holds only m and its ids. If the id
// is taken by another text, it returns [memory.ErrConflict].
func Append(w *journal.Write, m memory.Message, now time.Time) (e memory.Episode, added bool, err error) {
	e = memory.Episode{Message: m, Version: 1, Stored: now, Updated: now}
	if m.ID == "" {
		e.Ref = signedRef(w.User, ids.New(refPrefix))
		e.ID = e.Ref
	} else {
		e.Ref = refOf(w.User, m.ID)
		var first int64
		err := w.Row(`SELECT key, ref, digest FROM messages WHERE ref IN (?, ?) AND +user_id = ?`, e.Ref, m.ID, w.User.ID).Scan(&e.Key, &e.Ref, &first)
		if err == nil && first != digest(m.Text) {
			return e, false, checkResend(w, e)
		}
		if !errors.Is(err, memory.ErrNotFound) {
			return e, false, err
		}
	}
	if e.Key, err = w.NewKeys(1); err != nil {
		return e, false, err
	}
	return e, true, insert(w, e)
}

// checkResend accepts a text that differs from the first one only if a
// correction gave the message that wording.
func checkResend(w *journal.Write, e memory.Episode) error {
	var known int
	err := w.Row(`SELECT (SELECT COUNT(*) FROM messages WHERE user_id = ? AND key = ? AND version > 1 AND text = ?)
		+ (SELECT COUNT(*) FROM revisions WHERE user_id = ? AND key = ? AND text = ?)`,
		w.User.ID, e.Key, e.Text, w.User.ID, e.Key, e.Text).Scan(&known)
	if err != nil || known > 0 {
		return err
	}
	if archived, err := Open(w.Tx, w.User.ID, []memory.Key{e.Key}); err != nil || archived[e.Key] == e.Text {
		return err
	}
	return memory.Errorf(memory.ErrConflict, "id", "%q is already stored with another text; use a new id, or correct that message", e.ID)
}

func insert(w *journal.Write, e memory.Episode) error {
	tags, metadata, err := listsOf(e.Message)
	if err != nil {
		return err
	}
	id := e.ID
	if id == e.Ref {
		id = ""
	}
	at, offset := sqldb.SplitTime(e.Time)
	err = w.Exec(`INSERT INTO messages (user_id, key, ref, id, digest, session, role, speaker, at, utc_offset, project,
			tags, action, outcome, origin, version, stored, updated, archived, chars, metadata, text)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, 0, 0, ?, ?, ?)`,
		w.User.ID, e.Key, e.Ref, id, digest(e.Text), e.Session, string(e.Role), e.Speaker, at, offset, e.Project,
		tags, e.Action, e.Outcome, string(e.Origin), e.Stored.UnixMicro(), chars(e.Text), metadata, e.Text)
	return cmp.Or(err, w.Touch(e.Key))
}

func listsOf(m memory.Message) (tags, metadata string, err error) {
	if tags, err = sqldb.ToJSON(m.Tags); err != nil {
		return "", "", err
	}
	if metadata, err = sqldb.ToJSON(m.Metadata); err != nil {
		return "", "", memory.Errorf(memory.ErrInvalid, "metadata", "it cannot be written as JSON: %v", err)
	}
	return tags, metadata, nil
}

// Correct gives old, which holds its whole text, the text, tags and metadata
// of next. The wording it had is kept as a revision.
func Correct(w *journal.Write, old memory.Episode, next memory.Message, now time.Time) (memory.Episode, error) {
	tags, metadata, err := listsOf(next)
	if err != nil {
		return old, err
	}
	err = w.Exec(`INSERT INTO revisions (user_id, key, version, at, text) VALUES (?, ?, ?, ?, ?)`,
		w.User.ID, old.Key, old.Version, old.Updated.UnixMicro(), old.Text)
	if err != nil {
		return old, err
	}
	e := old
	e.Text, e.Tags, e.Metadata = next.Text, next.Tags, next.Metadata
	e.Version, e.Updated, e.Archived = old.Version+1, now, false
	err = w.Exec(`UPDATE messages SET text = ?, chars = ?, tags = ?, metadata = ?, version = ?, updated = ?, archived = 0
		WHERE user_id = ? AND key = ?`,
		e.Text, chars(e.Text), tags, metadata, e.Version, now.UnixMicro(), w.User.ID, e.Key)
	return e, cmp.Or(err, w.Touch(e.Key))
}

// History returns every wording of e, oldest first, ending with its present one.
func History(tx *sqldb.Tx, user journal.User, e memory.Episode) ([]memory.Revision, error) {
	history, err := sqldb.All(tx, func(row sqldb.Row) (r memory.Revision, err error) {
		var at int64
		err = row.Scan(&r.Version, &at, &r.Text)
		r.Time = sqldb.JoinTime(at, 0)
		return r, err
	}, `SELECT version, at, text FROM revisions WHERE user_id = ? AND key = ? ORDER BY version`, user.ID, e.Key)
	return append(history, memory.Revision{Version: e.Version, Text: e.Text, Time: e.Updated}), err
}

// Erase removes messages with their history.
func Erase(w *journal.Write, keys []memory.Key) error {
	return cmp.Or(w.ExecOf(`DELETE FROM messages`, keys), w.Touch(keys...))
}

func chars(text string) int { return utf8.RuneCountInString(text) }

// Known reports whether m's id is taken, and returns the conflict that
// [Append] would. It needs no write lock.
func Known(tx *sqldb.Tx, user journal.User, m memory.Message) (bool, error) {
	e := memory.Episode{Message: m}
	var first int64
	err := tx.Row(`SELECT key, digest FROM messages WHERE ref IN (?, ?) AND +user_id = ?`, refOf(user, m.ID), m.ID, user.ID).Scan(&e.Key, &first)
	if err != nil || first == digest(m.Text) {
		return err == nil, sqldb.IgnoreMissing(err)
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

// A Server is a PostgreSQL database that holds the record. Package
// episodic/postgres makes one.
type Server interface {
	// Connector opens connections whose search path is the schema.
	driver.Connector
	Schema() string
	// Connections is how many transactions one engine may run at once.
	Connections() int
}
