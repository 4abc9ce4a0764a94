package consolidation

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// The review times that come before any date.
const (
	unseen int64 = math.MinInt64     // no pass has seen the message
	atOnce int64 = math.MinInt64 + 1 // its worth has changed
)

// A Review is where a message stands with sleep.
type Review struct {
	New, Loose bool
	Print      int64
}

const (
	// maxLooseReviewed is how many of the messages without a topic get another chance in each pass.
	maxLooseReviewed = 256
	// maxAlikeReviewed is how many older messages of each print a pass looks at for duplicates.
	maxAlikeReviewed = 4 * maxRivals
)

// agendaOf returns the messages that a pass must review: up to limit of those that
// are new or due and, if any is new, its latest possible duplicates and the latest
// messages without a topic. If the limit left some out, last is the key at which it stopped.
func agendaOf(tx *sqldb.Tx, user int64, now time.Time, limit int) (agenda map[memory.Key]Review, last memory.Key, err error) {
	agenda = map[memory.Key]Review{}
	eachReview := func(query string, args []any, fn func(memory.Key, Review)) error {
		return tx.Each(`SELECT key, due, loose, print FROM importance WHERE user_id = ? AND `+query, append([]any{user}, args...),
			sqldb.Four(func(key memory.Key, due, loose, print int64) {
				fn(key, Review{New: due == unseen, Loose: loose != 0, Print: print})
			}))
	}
	prints := map[int64]bool{}
	// A plus sign keeps SQLite from an index that would have it walk all of the user's rows.
	err = eachReview(`due <= ? ORDER BY +key LIMIT ?`, []any{now.UnixMicro(), limit}, func(key memory.Key, r Review) {
		if agenda[key], last = r, key; r.New {
			prints[r.Print] = true
		}
	})
	if len(agenda) < limit {
		last = 0
	}
	if err != nil || len(prints) == 0 {
		return agenda, last, err
	}
	add := func(key memory.Key, r Review) { agenda[key] = r }
	for print := range prints {
		err = cmp.Or(err, eachReview(`print = ? AND print <> 0 AND due <> -9223372036854775808 ORDER BY key DESC LIMIT ?`, []any{print, maxAlikeReviewed}, add))
	}
	return agenda, last, cmp.Or(err, eachReview(`loose = 1 AND +due > ? ORDER BY key DESC LIMIT ?`, []any{unseen, maxLooseReviewed}, add))
}

// reviewAll makes all of a user's messages new to sleep.
func reviewAll(w *journal.Write) error {
	return w.Exec(`UPDATE importance SET due = ?, loose = 0 WHERE user_id = ?`, unseen, w.User.ID)
}

// renew makes messages new to sleep.
func renew(w *journal.Write, keys []memory.Key) error {
	return w.ExecOf(`UPDATE importance SET due = ?`, keys, unseen)
}

// unstage drops what an unfinished pass left.
func unstage(w *journal.Write) error {
	return w.Exec(`DELETE FROM staged WHERE user_id = ?`, w.User.ID)
}

// stageChanges stores changes where no reader looks, until applyStaged.
func stageChanges(w *journal.Write, changes []*Change) error {
	return each.Try(changes, func(c *Change) error {
		var kept, faint, passages []byte
		var text string
		if c.Fades {
			kept, passages, text = c.Left.Bytes(), semantic.PassageBytes(c.Left.Narrow(c.Passages)), c.Left.Text(c.Text)
			faint = slices.Concat(c.Faint, semantic.Faint(c.Left.Lost(c.Passages)))
		}
		return w.Exec(`INSERT INTO staged (user_id, key, due, loose, fades, twin, kept, gist, faint, text, passages)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			w.User.ID, c.Key, c.Next, c.Waits, c.Fades, c.Twin, kept, c.Words, faint, text, passages)
	})
}

// withdraw unstages the messages that another writer has touched since seq, and
// the duplicates of those. They stay as they are until the next pass. It returns them.
func withdraw(w *journal.Write, seq int64) ([]memory.Key, error) {
	const touched = `(SELECT key FROM changes WHERE user_id = ? AND seq > ?)`
	return sqldb.Column[memory.Key](w.Tx, `DELETE FROM staged WHERE user_id = ? AND (key IN `+touched+` OR twin IN `+touched+`) RETURNING key`,
		w.User.ID, w.User.ID, seq, w.User.ID, seq)
}

// countUnarchived counts the staged messages that would fade with no copy in the archive.
func countUnarchived(w *journal.Write) (int, error) {
	return sqldb.One[int](w.Tx, `SELECT COUNT(*) FROM staged s WHERE user_id = ? AND fades = 1 AND NOT EXISTS (
		SELECT 1 FROM archive a JOIN archive_blocks b ON b.user_id = a.user_id AND b.n = a.block WHERE a.user_id = s.user_id AND a.key = s.key)`,
		w.User.ID)
}

// quotingStaged returns the summaries that quote a staged message which would fade.
func quotingStaged(w *journal.Write) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](w.Tx, `SELECT key FROM quotes WHERE user_id = ? AND source IN (SELECT key FROM staged WHERE user_id = ? AND fades = 1)`, w.User.ID, w.User.ID)
}

// forgetUndo drops what would undo the last pass, as the next one begins to change things.
func forgetUndo(w *journal.Write) error {
	err := w.Exec(`DELETE FROM fades WHERE user_id = ? AND prior = 1 AND key IN (SELECT key FROM fades WHERE user_id = ? AND prior = 1)`, w.User.ID, w.User.ID)
	return cmp.Or(err, semantic.DropRetiredSummaries(w))
}

// applyStaged switches the user over to what is staged, in a few statements whatever its size.
func applyStaged(w *journal.Write, pass int64, now time.Time) error {
	const fading = ` FROM staged WHERE user_id = ? AND fades = 1`
	user := w.User.ID
	return cmp.Or(
		w.Exec(`UPDATE fades SET prior = 1 WHERE user_id = ? AND key IN (SELECT key`+fading+`)`, user, user),
		w.Exec(`INSERT INTO fades (user_id, key, prior, pass, at, twin, kept, gist, faint)
			SELECT user_id, key, 0, CAST(? AS BIGINT), CAST(? AS BIGINT), twin, kept, gist, faint`+fading, pass, now.UnixMicro(), user),
		w.Exec(`UPDATE messages SET text = s.text, chars = LENGTH(s.text), archived = 1 FROM staged s
			WHERE s.user_id = ? AND s.fades = 1 AND messages.user_id = s.user_id AND messages.key = s.key`, user),
		w.Exec(`UPDATE encodings SET passages = s.passages FROM staged s
			WHERE s.user_id = ? AND s.fades = 1 AND encodings.user_id = s.user_id AND encodings.key = s.key`, user),
		w.Exec(`UPDATE changes SET seq = ? WHERE user_id = ? AND key IN (SELECT key`+fading+`)`, w.User.Seq, user, user),
		w.Exec(`UPDATE importance SET due = s.due, loose = s.loose, print = CASE WHEN s.fades = 1 THEN 0 ELSE importance.print END FROM staged s
			WHERE s.user_id = ? AND importance.user_id = s.user_id AND importance.key = s.key
			AND importance.key IN (SELECT key FROM staged WHERE user_id = ?)`, user, user),
		unstage(w),
	)
}

// A Sleeper is where one user stands with sleep.
type Sleeper struct {
	// Passes counts those that changed something. Undoable is the one that undo would reverse, or 0.
	Passes, Undoable int64
	// Through is the last key that a pass has seen.
	Through memory.Key
	// Now is that of the last pass, and Ran is what the clock said then.
	Now, Ran time.Time
}

// LoadSleeper returns the zero Sleeper for a user who has never slept.
func LoadSleeper(tx *sqldb.Tx, user int64) (s Sleeper, err error) {
	var now, ran int64
	err = tx.Row(`SELECT passes, undoable, through, at, ran FROM sleepers WHERE user_id = ?`, user).Scan(&s.Passes, &s.Undoable, &s.Through, &now, &ran)
	if errors.Is(err, memory.ErrNotFound) {
		return Sleeper{}, nil
	}
	s.Now, s.Ran = sqldb.JoinTime(now, 0), sqldb.JoinTime(ran, 0)
	return s, err
}

// Save stores s.
func (s Sleeper) Save(w *journal.Write) error {
	return w.Exec(`INSERT INTO sleepers (user_id, passes, undoable, through, at, ran) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (user_id) DO UPDATE
		SET passes = excluded.passes, undoable = excluded.undoable, through = excluded.through, at = excluded.at, ran = excluded.ran`,
		w.User.ID, s.Passes, s.Undoable, s.Through, s.Now.UnixMicro(), s.Ran.UnixMicro())
}

// lastDoubts returns the later message of each doubt that the last pass left open.
func lastDoubts(tx *sqldb.Tx, user int64) ([]memory.Key, error) {
	packed, err := sqldb.Optional[[]byte](tx, `SELECT doubted FROM sleepers WHERE user_id = ?`, user)
	keys, damage := journal.UnpackNumbers[memory.Key](packed)
	return keys, cmp.Or(err, damage)
}

// saveDoubts follows [Sleeper.Save].
func saveDoubts(w *journal.Write, disputes []semantic.Dispute) error {
	open := each.Where(disputes, func(d semantic.Dispute) bool { return !d.Settled })
	keys := each.Map(open, func(d semantic.Dispute) memory.Key { return d.Later.Key })
	return w.Exec(`UPDATE sleepers SET doubted = ? WHERE user_id = ?`, journal.PackNumbers(keys), w.User.ID)
}

// arrivalsAfter counts up to limit of the messages that came after the given key, and says when the last of them did.
func arrivalsAfter(tx *sqldb.Tx, user int64, after memory.Key, limit int) (n int, last time.Time, err error) {
	var stored int64
	err = tx.Row(`SELECT COUNT(*), COALESCE(MAX(stored), 0) FROM (
		SELECT stored FROM messages WHERE user_id = ? AND key > ? ORDER BY key DESC LIMIT ?) AS latest`, user, after, limit).Scan(&n, &stored)
	return n, sqldb.JoinTime(stored, 0), err
}

// MessageChars returns by how much the plan changes the active characters of messages and gists.
func (p *Plan) MessageChars() (change int) {
	for _, c := range p.Changes {
		if c.Fades {
			change += utf8.RuneCountInString(c.Left.Text(c.Text)+c.Words) - utf8.RuneCountInString(c.Kept.Text(c.Text)+c.Gist)
		}
	}
	return change
}

// FreedBytes returns the size of the text and vectors that the plan takes out of their rows.
func (p *Plan) FreedBytes() (freed int) {
	for _, c := range p.Changes {
		if c.Fades {
			freed += len(c.Kept.Text(c.Text)) - len(c.Left.Text(c.Text))
			freed += each.Sum(c.Left.Lost(c.Passages), func(passage memory.Passage) int { return len(passage.Vector) })
		}
	}
	return freed
}

// SummaryChars estimates the change in active characters of summaries, taking all that they quote to be active.
func (p *Plan) SummaryChars(before []semantic.Summary) (change int) {
	own := func(s semantic.Summary) int {
		n := utf8.RuneCountInString(s.Text)
		for _, q := range s.Quotes {
			n -= utf8.RuneCountInString(q.Text) * vec.Bit[int](!s.Inferred)
		}
		return n * vec.Bit[int](s.Indexed())
	}
	for _, draft := range p.Summaries {
		change += own(draft.Summary)
	}
	for _, s := range before {
		change -= own(s) * vec.Bit[int](slices.Contains(p.Retired, s.Key))
	}
	return change
}

// Without returns the plan less the changes to these messages.
func (p *Plan) Without(keys []memory.Key) *Plan {
	gone, rest := each.Set(keys), *p
	rest.Changes = each.Where(p.Changes, func(c *Change) bool { return !gone[c.Key] })
	return &rest
}
