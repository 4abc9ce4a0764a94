package semantic

import (
	"cmp"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Findings holds an entry, which may be empty, for each message that a second reader has read.
type Findings map[memory.Key][]reader.Finding

func (all Findings) scan(row sqldb.Row) error {
	var key memory.Key
	var body string
	var findings []reader.Finding
	err := row.Scan(&key, &body)
	if err == nil {
		err = sqldb.FromJSON(body, &findings)
	}
	all[key] = findings
	return err
}

// FindingsIn returns those of some messages.
func FindingsIn(tx *sqldb.Tx, user int64, keys []memory.Key) (Findings, error) {
	all := Findings{}
	return all, journal.EachOf(tx, `SELECT key, body FROM findings`, user, keys, all.scan)
}

// AllFindings returns those of a user.
func AllFindings(tx *sqldb.Tx, user int64) (Findings, error) {
	all := Findings{}
	return all, tx.Each(`SELECT key, body FROM findings WHERE user_id = ?`, []any{user}, all.scan)
}

// SaveFindings records that a second reader has read a message, unless one had. It reports whether the findings are
// new and any. They count once the message has been through the backlog, which is for the caller to see to.
func SaveFindings(w *journal.Write, key memory.Key, findings []reader.Finding) (news bool, err error) {
	body, err := sqldb.ToJSON(findings)
	if err != nil {
		return false, err
	}
	n, err := w.Affect(`INSERT INTO findings (user_id, key, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, w.User.ID, key, body)
	return n > 0 && len(findings) > 0, err
}

// KeepFindings erases all but some of a message's findings. It still counts as read.
func KeepFindings(w *journal.Write, key memory.Key, keep func(reader.Finding) bool) error {
	all, err := FindingsIn(w.Tx, w.User.ID, []memory.Key{key})
	if err != nil || len(all[key]) == 0 {
		return err
	}
	body, err := sqldb.ToJSON(each.Where(all[key], keep))
	return cmp.Or(err, w.ExecOf(`UPDATE findings SET body = ?`, []memory.Key{key}, body))
}

// DropFindings leaves a message as if no second reader had read it.
func DropFindings(w *journal.Write, key memory.Key) error {
	return w.ExecOf(`DELETE FROM findings`, []memory.Key{key})
}
