// Package journal keeps the users of a record, and for each the sequence of
// changes from which every index catches up.
package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A User is the owner of memories, as of one moment.
type User struct {
	// ID is never reused: someone who was forgotten comes back under a new one.
	ID     int64
	Tenant string
	Name   string
	// Seq counts the user's writes, in the order of their commits.
	Seq     int64
	LastKey memory.Key
	// Erasures counts the writes that removed text. Work that began before one
	// may hold that text, and must not be saved.
	Erasures int64
	// VectorsSeq and GraphSeq are how much of the sequence those servers have been sent.
	VectorsSeq, GraphSeq int64
}

const columns = `id, tenant, name, seq, last_key, erasures, vectors_seq, graph_seq`

var scan = sqldb.Fields(func(u *User) []any {
	return []any{&u.ID, &u.Tenant, &u.Name, &u.Seq, &u.LastKey, &u.Erasures, &u.VectorsSeq, &u.GraphSeq}
})

// Find returns a user, or [memory.ErrNotFound].
func Find(tx *sqldb.Tx, tenant, name string) (User, error) {
	return scan(tx.Row(`SELECT `+columns+` FROM users WHERE tenant = ? AND name = ?`, tenant, name))
}

// Lookup is [Find], except that one who has stored nothing has ID 0. That
// matches no row, so reads need no special case.
func Lookup(tx *sqldb.Tx, tenant, name string) (User, error) {
	user, err := Find(tx, tenant, name)
	if errors.Is(err, memory.ErrNotFound) {
		return User{Tenant: tenant, Name: name}, nil
	}
	return user, err
}

// Get returns the user with an id, or [memory.ErrNotFound].
func Get(tx *sqldb.Tx, id int64) (User, error) {
	return scan(tx.Row(`SELECT `+columns+` FROM users WHERE id = ? AND tenant <> ?`, id, leaving))
}

// List returns up to limit users of a tenant whose names sort after the given one.
func List(tx *sqldb.Tx, tenant, after string, limit int) ([]User, error) {
	return sqldb.All(tx, scan, `SELECT `+columns+` FROM users WHERE tenant = ? AND name > ? ORDER BY name LIMIT ?`, tenant, after, limit)
}

// Walk calls fn for every user of every tenant, outside any transaction.
func Walk(ctx context.Context, db *sqldb.DB, fn func(User) error) error {
	for after := int64(0); ; {
		users, err := sqldb.Read(ctx, db, func(tx *sqldb.Tx) ([]User, error) {
			return sqldb.All(tx, scan, `SELECT `+columns+` FROM users WHERE id > ? AND tenant <> ? ORDER BY id LIMIT 1000`, after, leaving)
		})
		if err != nil || len(users) == 0 {
			return err
		}
		if err := each.Try(users, fn); err != nil {
			return err
		}
		after = users[len(users)-1].ID
	}
}

// All returns every user of every tenant, by id.
func All(tx *sqldb.Tx) (map[int64]User, error) {
	users, err := sqldb.All(tx, scan, `SELECT `+columns+` FROM users WHERE tenant <> ?`, leaving)
	return each.By(users, func(user User) int64 { return user.ID }), err
}

// Ensure returns a user, creating one if needed.
func Ensure(tx *sqldb.Tx, tenant, name string) (User, error) {
	for {
		user, err := Find(tx, tenant, name)
		if !errors.Is(err, memory.ErrNotFound) {
			return user, err
		}
		// A random id keeps its meaning when a store moves to another database.
		// 47 bits take six bytes in SQLite, and are exact as a float.
		id := 1 + rand.Int64N(1<<47-1)
		err = cmp.Or(makeWay(tx, tenant, name), tx.Exec(`INSERT INTO users (id, tenant, name) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, id, tenant, name))
		if err != nil {
			return User{}, err
		}
	}
}

// LockOrder is the order in which one transaction must write to several users,
// so that two replicas do not deadlock.
func LockOrder(a, b User) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
}

// Erase removes a user with all that belongs to them, and leaves a tombstone for each server.
func Erase(tx *sqldb.Tx, id int64) error {
	return cmp.Or(leaveTombstones(tx, id), sqldb.NoteErasure(tx), tx.Exec(`DELETE FROM users WHERE id = ?`, id))
}

func leaveTombstones(tx *sqldb.Tx, id int64) error {
	return tx.Exec(`INSERT INTO tombstones (sink, erased) SELECT name, CAST(? AS BIGINT) FROM sinks WHERE true ON CONFLICT DO NOTHING`, id)
}

// Owner selects u alone.
func (u User) Owner() Owners { return Owners{u.Tenant, u.Name} }

// A Write is one step in a user's sequence. Until its transaction ends, no
// other Write of that user can begin.
type Write struct {
	*sqldb.Tx
	User User
	// Rehearsal is set if it will be rolled back, so that work which only frees bytes can be left out.
	Rehearsal bool
}

// Begin starts a Write. It returns [memory.ErrNotFound] if the user is gone.
func Begin(tx *sqldb.Tx, id int64) (*Write, error) {
	user, err := scan(tx.Row(`UPDATE users SET seq = seq + 1 WHERE id = ? AND tenant <> ? RETURNING `+columns, id, leaving))
	if err != nil {
		return nil, err
	}
	return &Write{Tx: tx, User: user}, nil
}

// BeginNamed is [Begin] for a user who is created if needed.
func BeginNamed(tx *sqldb.Tx, tenant, name string) (*Write, error) {
	for {
		user, err := Ensure(tx, tenant, name)
		if err != nil {
			return nil, err
		}
		// Another replica may erase the user between the two statements.
		if w, err := Begin(tx, user.ID); !errors.Is(err, memory.ErrNotFound) {
			return w, err
		}
	}
}

// Step runs fn in a transaction of its own, as the next Write of the user with an id.
func Step(ctx context.Context, db *sqldb.DB, id int64, fn func(*Write) error) error {
	return db.Write(ctx, func(tx *sqldb.Tx) error {
		w, err := Begin(tx, id)
		if err != nil {
			return err
		}
		return fn(w)
	})
}

// StepNamed is [Step] for a user who is created if needed.
func StepNamed(ctx context.Context, db *sqldb.DB, tenant, name string, fn func(*Write) error) error {
	if err := Purge(ctx, db, tenant, name); err != nil {
		return err
	}
	return db.Write(ctx, func(tx *sqldb.Tx) error {
		w, err := BeginNamed(tx, tenant, name)
		if err != nil {
			return err
		}
		return fn(w)
	})
}

// Read returns what fn finds in a snapshot of a user, who is found as by [Lookup].
func Read[T any](ctx context.Context, db *sqldb.DB, tenant, name string, fn func(*sqldb.Tx, User) (T, error)) (T, error) {
	return sqldb.Read(ctx, db, func(tx *sqldb.Tx) (found T, err error) {
		user, err := Lookup(tx, tenant, name)
		if err != nil {
			return found, err
		}
		return fn(tx, user)
	})
}

// NewKeys reserves n consecutive keys and returns the first.
func (w *Write) NewKeys(n int) (memory.Key, error) {
	first := w.User.LastKey + 1
	w.User.LastKey += memory.Key(n)
	return first, w.Exec(`UPDATE users SET last_key = ? WHERE id = ?`, w.User.LastKey, w.User.ID)
}

// Touch tells every index to reload these keys.
func (w *Write) Touch(keys ...memory.Key) error {
	return each.Try(keys, func(key memory.Key) error {
		return w.Exec(`INSERT INTO changes (user_id, key, seq) VALUES (?, ?, ?)
			ON CONFLICT (user_id, key) DO UPDATE SET seq = excluded.seq`, w.User.ID, key, w.User.Seq)
	})
}

// MarkErasure raises the user's count of erasures.
func (w *Write) MarkErasure() error {
	w.User.Erasures++
	return w.Exec(`UPDATE users SET erasures = ? WHERE id = ?`, w.User.Erasures, w.User.ID)
}

// A Delta is what changed for a user after some point of their sequence. An
// index catches up by dropping Keys, then loading the rows that Where selects.
type Delta struct {
	User User
	// Since is 0 for an index that holds nothing yet. Keys is then empty.
	Since int64
	// Until, unless 0, leaves out later changes. Keys is then filled even from the start.
	Until int64
	Keys  []memory.Key
	// Listed, if set, selects the rows of Keys whenever they changed. Keys is then in order,
	// and may have gaps only on SQLite.
	Listed bool
}

// Since returns the changes after seq.
func Since(tx *sqldb.Tx, user User, seq int64) (d Delta, err error) {
	d = Delta{User: user, Since: seq}
	if seq > 0 {
		d.Keys, err = sqldb.Column[memory.Key](tx, `SELECT key FROM changes WHERE user_id = ? AND seq > ?`, user.ID, seq)
	}
	return d, err
}

// Where returns a condition on the columns user_id and key, and its arguments.
func (d Delta) Where() (string, []any) {
	if n := len(d.Keys); d.Listed && n > 0 && d.Keys[n-1]-d.Keys[0] == memory.Key(n-1) {
		return `user_id = ? AND key BETWEEN ? AND ?`, []any{d.User.ID, d.Keys[0], d.Keys[n-1]}
	}
	if d.Listed {
		keys, _ := json.Marshal(d.Keys) // numbers cannot fail
		return `user_id = ? AND key IN (SELECT value FROM json_each(?))`, []any{d.User.ID, string(keys)}
	}
	if d.Until > 0 {
		return `user_id = ? AND key IN (SELECT key FROM changes WHERE user_id = ? AND seq > ? AND seq <= ?)`, []any{d.User.ID, d.User.ID, d.Since, d.Until}
	}
	if d.Since == 0 {
		return `user_id = ?`, []any{d.User.ID}
	}
	return `user_id = ? AND key IN (SELECT key FROM changes WHERE user_id = ? AND seq > ?)`, []any{d.User.ID, d.User.ID, d.Since}
}

// Owners selects one user of a tenant or, if Name is blank, all of them.
type Owners struct{ Tenant, Name string }

// Where returns a condition on the column user_id, and its arguments.
func (o Owners) Where() (string, []any) {
	if o.Name == "" {
		return `user_id IN (SELECT id FROM users WHERE tenant = ?)`, []any{o.Tenant}
	}
	return `user_id IN (SELECT id FROM users WHERE tenant = ? AND name = ?)`, []any{o.Tenant, o.Name}
}

// Count returns how many users o selects.
func (o Owners) Count(tx *sqldb.Tx) (int, error) {
	where, args := o.Where()
	return sqldb.One[int](tx, `SELECT COUNT(*) FROM (SELECT id AS user_id FROM users) AS u WHERE `+where, args...)
}

// Switch turns a user's memory on or off. It keeps only a hash of their name,
// since the switch outlasts their erasure.
func Switch(tx *sqldb.Tx, tenant, name string, on bool) error {
	statement := `INSERT INTO switched_off (tenant, user_hash) VALUES (?, ?) ON CONFLICT DO NOTHING`
	if on {
		statement = `DELETE FROM switched_off WHERE tenant = ? AND user_hash = ?`
	}
	return tx.Exec(statement, tenant, ids.Derive("u", tenant, name))
}

// SwitchedOff reports whether a user's memory is off.
func SwitchedOff(tx *sqldb.Tx, tenant, name string) (bool, error) {
	return sqldb.Exists(tx, `SELECT user_hash FROM switched_off WHERE tenant = ? AND user_hash = ?`, tenant, ids.Derive("u", tenant, name))
}
