// Package outbox brings servers up to date with the record.
//
// The outbox is each user's sequence of changes, which every write extends in
// its own transaction, with a cursor for each index. An erased user leaves a
// tombstone instead. A delivery sends the present state of the changed keys, so
// repeating one is harmless, and any process may take over another's.
package outbox

import (
	"cmp"
	"context"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Sink names what a server holds.
type Sink string

// The sinks.
const (
	Vectors Sink = "vectors"
	Graph   Sink = "graph"
	// Working has tombstones but no cursor, since working memory is not in the record.
	Working Sink = "working"
)

// column is the sink's cursor in the table users.
func (s Sink) column() string { return string(s) + "_seq" }

// Cursor returns how much of a user's sequence the sink has been sent.
func (s Sink) Cursor(user journal.User) int64 {
	switch s {
	case Vectors:
		return user.VectorsSeq
	case Graph:
		return user.GraphSeq
	}
	return user.Seq
}

// Register makes every later erasure of a user, by any process, leave a tombstone for s.
func (s Sink) Register(ctx context.Context, db *sqldb.DB) error {
	known, err := sqldb.Read(ctx, db, func(tx *sqldb.Tx) (bool, error) {
		return sqldb.Exists(tx, `SELECT 1 FROM sinks WHERE name = ?`, string(s))
	})
	if err != nil || known {
		return err
	}
	return db.Write(ctx, func(tx *sqldb.Tx) error {
		return tx.Exec(`INSERT INTO sinks (name) VALUES (?) ON CONFLICT DO NOTHING`, string(s))
	})
}

// owing returns up to limit users above after, erased ones too, of whom s lacks something.
func (s Sink) owing(tx *sqldb.Tx, after int64, limit int) ([]int64, error) {
	const erased = `SELECT erased AS id FROM tombstones WHERE sink = ? AND erased > ?`
	if s == Working {
		return sqldb.Column[int64](tx, erased+` ORDER BY id LIMIT ?`, string(s), after, limit)
	}
	return sqldb.Column[int64](tx, erased+` UNION ALL SELECT id FROM users WHERE `+s.column()+` < seq AND id > ? ORDER BY id LIMIT ?`,
		string(s), after, after, limit)
}

func (s Sink) hasTombstone(tx *sqldb.Tx, user int64) (bool, error) {
	return sqldb.Exists(tx, `SELECT 1 FROM tombstones WHERE sink = ? AND erased = ?`, string(s), user)
}

// owed is the changes that s has not been sent, as c, with their users as u.
func (s Sink) owed() string {
	return ` FROM users u CROSS JOIN changes c WHERE u.` + s.column() + ` < u.seq AND c.user_id = u.id AND c.seq > u.` + s.column()
}

// Waiting counts the changed memories and the erased users that s has not been sent.
func (s Sink) Waiting(tx *sqldb.Tx) (int, error) {
	var erased, changed int
	err := tx.Row(`SELECT COUNT(*) FROM tombstones WHERE sink = ?`, string(s)).Scan(&erased)
	if err == nil && s != Working {
		err = tx.Row(`SELECT COUNT(*)` + s.owed()).Scan(&changed)
	}
	return erased + changed, err
}

// Pending counts the memories of the users in o that wait for s, leaving out
// those that are in the backlog up to this stage and so are counted there.
func (s Sink) Pending(tx *sqldb.Tx, o journal.Owners, stage int) (int, error) {
	if s == Working {
		return 0, nil
	}
	where, args := o.Where()
	return sqldb.One[int](tx, `SELECT COUNT(*)`+s.owed()+` AND `+where+`
		AND NOT EXISTS (SELECT 1 FROM backlog b WHERE b.user_id = c.user_id AND b.key = c.key AND b.stage <= ?)`, append(args, stage)...)
}

// Lag returns the user's next changes that s has not been sent: about limit of
// them, and never part of one write. Until is how far they reach.
func (s Sink) Lag(tx *sqldb.Tx, user journal.User, limit int) (journal.Delta, error) {
	d := journal.Delta{User: user, Since: s.Cursor(user), Until: user.Seq}
	last, err := sqldb.Column[int64](tx, `SELECT seq FROM changes WHERE user_id = ? AND seq > ? ORDER BY seq LIMIT 1 OFFSET ?`, user.ID, d.Since, limit-1)
	if len(last) > 0 {
		d.Until = last[0]
	}
	if err == nil {
		d.Keys, err = sqldb.Column[memory.Key](tx, `SELECT key FROM changes WHERE user_id = ? AND seq > ? AND seq <= ? ORDER BY key`, user.ID, d.Since, d.Until)
	}
	return d, err
}

// advance records that d was delivered, unless the cursor was rewound meanwhile.
func (s Sink) advance(tx *sqldb.Tx, d journal.Delta) error {
	return tx.Exec(`UPDATE users SET `+s.column()+` = ? WHERE id = ? AND `+s.column()+` = ?`, d.Until, d.User.ID, d.Since)
}

// Rewind makes the whole record due for delivery to s again.
func (s Sink) Rewind(ctx context.Context, db *sqldb.DB) error {
	// Small steps, in the order in which writers lock users, keep writes going.
	const page = 500
	for after := (journal.User{}); ; {
		var users []journal.User
		err := db.Write(ctx, func(tx *sqldb.Tx) (err error) {
			users, err = sqldb.All(tx, sqldb.Fields(func(u *journal.User) []any { return []any{&u.ID, &u.Tenant, &u.Name} }),
				`SELECT id, tenant, name FROM users WHERE (tenant, name) > (?, ?) AND `+s.column()+` > 0 ORDER BY tenant, name LIMIT ?`,
				after.Tenant, after.Name, page)
			for _, user := range users {
				err = cmp.Or(err, tx.Exec(`UPDATE users SET `+s.column()+` = 0 WHERE id = ?`, user.ID))
			}
			return err
		})
		if err != nil || len(users) < page {
			return err
		}
		after = users[page-1]
	}
}

// find returns a user, or ok false if they are gone.
func find(tx *sqldb.Tx, id int64) (user journal.User, ok bool, err error) {
	user, err = journal.Get(tx, id)
	return user, err == nil, sqldb.IgnoreMissing(err)
}
