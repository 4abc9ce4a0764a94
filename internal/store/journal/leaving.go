package journal

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Deleting a long history in one commit would keep every other writer waiting.
// So such a user is first moved to a tenant that nobody can name, where no
// function of this package finds them, and their rows then go a few at a time.

// leaving is that tenant. It is not UTF-8.
const leaving = "\xff"

// keysPerPurge is how many memories one commit deletes.
const keysPerPurge = 1000

func leavingName(tenant, name string) string { return ids.Derive("u", tenant, name) }

// Retire is [Erase] for the user of a write. It may leave their rows to [Purge].
func (w *Write) Retire() error {
	if w.User.LastKey <= keysPerPurge {
		return Erase(w.Tx, w.User.ID)
	}
	return cmp.Or(
		leaveTombstones(w.Tx, w.User.ID),
		w.Exec(`UPDATE users SET tenant = ?, name = ?, erasures = erasures + 1, vectors_seq = ?, graph_seq = ? WHERE id = ?`,
			leaving, leavingName(w.User.Tenant, w.User.Name), int64(math.MaxInt64), int64(math.MaxInt64), w.User.ID),
	)
}

// makeWay deletes what is left of a retired user whose name is wanted again, since the ids of their messages may be too.
func makeWay(tx *sqldb.Tx, tenant, name string) error {
	deleted, err := tx.Affect(`DELETE FROM users WHERE tenant = ? AND name = ?`, leaving, leavingName(tenant, name))
	if deleted > 0 {
		return sqldb.NoteErasure(tx)
	}
	return err
}

// Purge deletes the rows of the retired users who had these names, if there are any.
// It should precede a write that may create a user, which would else delete them all at once.
func Purge(ctx context.Context, db *sqldb.DB, tenant string, names ...string) error {
	users, err := retired(ctx, db)
	return cmp.Or(err, each.Try(users, func(user User) error {
		if !slices.ContainsFunc(names, func(name string) bool { return leavingName(tenant, name) == user.Name }) {
			return nil
		}
		return purge(ctx, db, user, true)
	}))
}

func retired(ctx context.Context, db *sqldb.DB) ([]User, error) {
	return sqldb.Read(ctx, db, func(tx *sqldb.Tx) ([]User, error) { return List(tx, leaving, "", math.MaxInt32) })
}

// PurgeAbandoned deletes the rows of the retired users whom nobody is purging.
func PurgeAbandoned(ctx context.Context, db *sqldb.DB) error {
	users, err := retired(ctx, db)
	return cmp.Or(err, each.Try(users, func(user User) error { return purge(ctx, db, user, false) }))
}

// Leaving counts the retired users who still have rows.
func Leaving(tx *sqldb.Tx) (int, error) { return Owners{Tenant: leaving}.Count(tx) }

// purge leaves the work to one who is at it, unless it is to help.
func purge(ctx context.Context, db *sqldb.DB, user User, help bool) error {
	unlock, err := db.TryLock(ctx, fmt.Sprint("purge ", user.ID))
	if unlock != nil {
		defer unlock()
	} else if !help {
		return err
	}
	for more := true; more && err == nil; {
		err = db.WriteLong(ctx, func(tx *sqldb.Tx) (err error) {
			more, err = purgeSome(tx, user.ID)
			return err
		})
	}
	return err
}

// purgeSome deletes from the tables that nearly all other rows of a user hang from.
func purgeSome(tx *sqldb.Tx, user int64) (more bool, err error) {
	if locked, err := tx.Affect(`UPDATE users SET seq = seq WHERE id = ?`, user); locked == 0 {
		return false, err
	}
	last, err := sqldb.Optional[memory.Key](tx, `SELECT key FROM changes WHERE user_id = ? ORDER BY key LIMIT 1 OFFSET ?`, user, keysPerPurge-1)
	if last == 0 {
		return false, cmp.Or(err, tx.Exec(`DELETE FROM users WHERE id = ?`, user), sqldb.NoteErasure(tx))
	}
	return true, each.Try([]string{"messages", "encodings", "summaries", "changes"}, func(table string) error {
		return tx.Exec(`DELETE FROM `+table+` WHERE user_id = ? AND key <= ?`, user, last)
	})
}
