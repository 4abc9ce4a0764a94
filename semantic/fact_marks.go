package semantic

import (
	"cmp"
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// SaveMark marks the words of a message. by is the message that corrects them,
// or 0. It reports false if the mark was there already.
func SaveMark(w *journal.Write, key memory.Key, quote string, kind memory.MarkKind, by memory.Key, at time.Time) (bool, error) {
	n, err := w.Affect(`INSERT INTO fact_marks (user_id, key, digest, mark, by_key, at, quote) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO NOTHING`, w.User.ID, key, digest(quote), string(kind), by, at.UnixMicro(), quote)
	if err != nil || n == 0 {
		return false, err
	}
	return true, touchFacts(w, key)
}

func touchFacts(w *journal.Write, key memory.Key) error {
	if _, err := nextEpoch(w); err != nil {
		return err
	}
	return w.Touch(key)
}

// Mark marks every source of the fact, so that the mark outlives the erasure of any one.
func (f Found) Mark(w *journal.Write, kind memory.MarkKind, by memory.Key, at time.Time) error {
	for _, c := range f.claims() {
		if _, err := SaveMark(w, c.key, c.text, kind, by, at); err != nil {
			return err
		}
	}
	return nil
}

// Unmark takes a kind of mark off the fact. A pin that it inherited goes too.
func (f Found) Unmark(w *journal.Write, kind memory.MarkKind) error {
	for each := f.fact; each != nil; each = each.replaces {
		for _, c := range (Found{f.view, each}).claims() {
			n, err := w.Affect(`DELETE FROM fact_marks WHERE user_id = ? AND key = ? AND digest = ? AND mark = ?`,
				w.User.ID, c.key, digest(c.text), string(kind))
			if err == nil && n > 0 {
				err = touchFacts(w, c.key)
			}
			if err != nil {
				return err
			}
		}
		if kind != memory.MarkPinned {
			break
		}
	}
	return nil
}

// Marks returns a user's pins, retractions and corrections, oldest first.
func Marks(tx *sqldb.Tx, user int64) ([]memory.FactMark, error) {
	return sqldb.All(tx, func(row sqldb.Row) (m memory.FactMark, err error) {
		var ref, byRef string
		var at int64
		err = row.Scan(&m.Mark, &m.Message, &ref, &m.Quote, &m.By, &byRef, &at)
		m.Message, m.By, m.Time = cmp.Or(m.Message, ref), cmp.Or(m.By, byRef), sqldb.JoinTime(at, 0)
		return m, err
	}, `SELECT f.mark, m.id, m.ref, f.quote, COALESCE(b.id, ''), COALESCE(b.ref, ''), f.at FROM fact_marks f
		JOIN messages m ON m.user_id = f.user_id AND m.key = f.key
		LEFT JOIN messages b ON b.user_id = f.user_id AND b.key = f.by_key
		WHERE f.user_id = ? AND (f.by_key = 0 OR b.key IS NOT NULL) ORDER BY f.at, f.key, f.digest, f.mark, f.by_key`, user)
}
