package episodic

import (
	"cmp"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Need is what an encoded message wants of a second reader. Each new reading sets it anew.
type Need int

// The needs. A function that takes one covers those after it too.
const (
	NoNeed Need = iota
	// PassedOver messages wait only for a second reader that is told to read everything.
	PassedOver
	// Sure messages may still have raised a doubt.
	Sure
	Unsure
)

// needs names each need from the given one, so that the index serves a user's share of each.
const needs = `need > 0 AND need IN (?, ?, ?)`

func (n Need) andAfter(more ...any) []any {
	return append([]any{int(n), int(max(n, Sure)), int(Unsure)}, more...)
}

// UsersInNeed returns those who have a message with this need.
func UsersInNeed(tx *sqldb.Tx, least Need) ([]int64, error) {
	return sqldb.Column[int64](tx, `SELECT DISTINCT user_id FROM readings WHERE `+needs, least.andAfter()...)
}

// A Needy message is one that a second reader has yet to see to.
type Needy struct {
	Key  memory.Key
	Need Need
}

// InNeed returns up to limit of a user's messages with this need: the neediest first, and of those the newest.
func InNeed(tx *sqldb.Tx, user int64, least Need, limit int) ([]Needy, error) {
	return sqldb.All(tx, sqldb.Fields(func(n *Needy) []any { return []any{&n.Key, &n.Need} }),
		`SELECT key, need FROM readings WHERE `+needs+` AND user_id = ? ORDER BY need DESC, key DESC LIMIT ?`, least.andAfter(user, limit)...)
}

// SetNeed changes the need of some messages.
func SetNeed(w *journal.Write, keys []memory.Key, need Need) error {
	return w.ExecOf(`UPDATE readings SET need = ?`, keys, int(need))
}

// NoteRefusal counts a refused reply against some messages. It ends the need of those that reach the limit, and counts them.
func NoteRefusal(w *journal.Write, keys []memory.Key, limit int) (ended int, err error) {
	err = w.ExecOf(`UPDATE readings SET refusals = refusals + 1, need = CASE WHEN refusals + 1 < ? THEN need ELSE 0 END`, keys, limit)
	return ended, cmp.Or(err, journal.EachOf(w.Tx, `SELECT key, refusals FROM readings`, w.User.ID, keys, sqldb.Two(func(_ memory.Key, refusals int) {
		if refusals >= limit {
			ended++
		}
	})))
}
