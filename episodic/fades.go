package episodic

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Kept is the spans of a message's whole text that are active, in order. The
// active text is those spans, each on a line of its own.
type Kept []memory.Span

// All returns the Kept of a text that has not faded.
func All(whole string) Kept { return Kept{{End: len(whole)}} }

// Fits reports whether k could be spans of whole.
func (k Kept) Fits(whole string) bool {
	end := 0
	for _, span := range k {
		if span.Start < end || span.End <= span.Start || span.End > len(whole) {
			return false
		}
		end = span.End
	}
	return true
}

// Text returns the active text.
func (k Kept) Text(whole string) string {
	parts := each.Map(k, func(span memory.Span) string { return whole[span.Start:span.End] })
	return strings.Join(parts, "\n")
}

// Holds reports whether a span of the whole text is active.
func (k Kept) Holds(span memory.Span) bool {
	return slices.ContainsFunc(k, func(s memory.Span) bool { return covers(s, span) })
}

func covers(outer, inner memory.Span) bool {
	return outer.Start <= inner.Start && inner.End <= outer.End
}

// inActive returns where each span of k lies in the active text.
func (k Kept) inActive() []memory.Span {
	spans, at := make([]memory.Span, len(k)), 0
	for i, span := range k {
		spans[i] = memory.Span{Start: at, End: at + span.End - span.Start}
		at = spans[i].End + 1
	}
	return spans
}

// Narrow takes passages of the whole text, and returns the active ones with their spans in the active text.
func (k Kept) Narrow(passages []memory.Passage) []memory.Passage {
	return move(passages, k, k.inActive())
}

// Lost takes passages of the whole text, and returns those that are not active.
func (k Kept) Lost(passages []memory.Passage) []memory.Passage {
	return slices.DeleteFunc(slices.Clone(passages), func(p memory.Passage) bool { return k.Holds(p.Span) })
}

// Widen takes passages of the active text, and returns them with their spans in the whole text.
func (k Kept) Widen(passages []memory.Passage) []memory.Passage {
	return move(passages, k.inActive(), k)
}

func move(passages []memory.Passage, from, to []memory.Span) []memory.Passage {
	var moved []memory.Passage
	for _, p := range passages {
		if i := slices.IndexFunc(from, func(s memory.Span) bool { return covers(s, p.Span) }); i >= 0 {
			shift := to[i].Start - from[i].Start
			p.Start, p.End = p.Start+shift, p.End+shift
			moved = append(moved, p)
		}
	}
	return moved
}

// Bytes returns k as it is stored.
func (k Kept) Bytes() []byte {
	var numbers []int
	for _, span := range k {
		numbers = append(numbers, span.Start, span.End)
	}
	return journal.PackNumbers(numbers)
}

// A Fade is what is left of an archived message.
type Fade struct {
	Key  memory.Key
	Pass int64
	Time time.Time
	// Twin is the message that this one was merged into, or 0.
	Twin memory.Key
	Kept Kept
	// Gist is rare words of what faded, which the keyword index still covers.
	Gist string
	// Faint is coarse vectors of what faded, in no index.
	Faint []byte
}

const selectFades = `SELECT key, pass, at, twin, kept, gist, faint FROM fades`

func scanFade(row sqldb.Row) (f Fade, err error) {
	var at int64
	var kept []byte
	if err := row.Scan(&f.Key, &f.Pass, &at, &f.Twin, &kept, &f.Gist, &f.Faint); err != nil {
		return f, err
	}
	f.Time = sqldb.JoinTime(at, 0)
	numbers, err := journal.UnpackNumbers[int](kept)
	for i := 0; i+1 < len(numbers); i += 2 {
		f.Kept = append(f.Kept, memory.Span{Start: numbers[i], End: numbers[i+1]})
	}
	return f, err
}

// Fades returns the fades of those of keys that are archived.
func Fades(tx *sqldb.Tx, user int64, keys []memory.Key) (map[memory.Key]Fade, error) {
	fades := map[memory.Key]Fade{}
	err := journal.EachOf(tx, `SELECT key, pass, at, twin, kept, gist, faint FROM (SELECT * FROM fades WHERE prior = 0) AS f`, user, keys,
		func(row sqldb.Row) error {
			f, err := scanFade(row)
			fades[f.Key] = f
			return err
		})
	return fades, err
}

// ChangedFades returns the fades in d, in order of arrival.
func ChangedFades(tx *sqldb.Tx, d journal.Delta) ([]Fade, error) {
	where, args := d.Where()
	return sqldb.All(tx, scanFade, selectFades+` WHERE prior = 0 AND `+where+` ORDER BY key`, args...)
}

// ChangedGists returns the gists in d.
func ChangedGists(tx *sqldb.Tx, d journal.Delta) (map[memory.Key]string, error) {
	gists := map[memory.Key]string{}
	where, args := d.Where()
	err := tx.Each(`SELECT key, gist FROM fades WHERE prior = 0 AND gist <> '' AND `+where, args,
		sqldb.Two(func(key memory.Key, gist string) { gists[key] = gist }))
	return gists, err
}

// PriorFades returns how messages that had faded already stood before the last pass.
func PriorFades(tx *sqldb.Tx, user int64) ([]Fade, error) {
	return sqldb.All(tx, scanFade, selectFades+` WHERE user_id = ? AND prior = 1 ORDER BY key`, user)
}

// Inherit prepares for the loss of messages that others were merged into. It
// returns the first duplicate of each, for the caller to restore, and makes
// that the twin of the rest.
func Inherit(w *journal.Write, lost []memory.Key) (successors []memory.Key, err error) {
	for _, key := range lost {
		keys, err := sqldb.Column[memory.Key](w.Tx, `SELECT key FROM fades WHERE user_id = ? AND twin = ? AND twin > 0 AND prior = 0 ORDER BY key`, w.User.ID, key)
		if len(keys) > 0 {
			successors = append(successors, keys[0])
			err = cmp.Or(w.ExecOf(`UPDATE fades SET twin = ?`, keys[1:], keys[0]), w.Touch(keys[1:]...))
		}
		if err != nil {
			return nil, err
		}
	}
	return successors, nil
}

// FadedBy returns the messages that a pass was the last to fade.
func FadedBy(tx *sqldb.Tx, user, pass int64) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](tx, `SELECT key FROM fades WHERE user_id = ? AND prior = 0 AND pass = ? ORDER BY key`, user, pass)
}

// FadedBefore returns the messages of which nothing has faded since the given time.
func FadedBefore(tx *sqldb.Tx, user int64, t time.Time) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](tx, `SELECT key FROM fades WHERE user_id = ? AND prior = 0 AND at < ? ORDER BY key`, user, t.UnixMicro())
}

// ErrMisfit means that a fade names spans that its message does not have.
var ErrMisfit = errors.New("the active spans of a message do not fit its text; run `remrag check`")

// SetFade makes f what is left of a message whose whole text the archive holds.
func SetFade(w *journal.Write, f Fade, whole string) error {
	if !f.Kept.Fits(whole) {
		return ErrMisfit
	}
	return cmp.Or(
		w.Exec(`DELETE FROM fades WHERE user_id = ? AND key = ?`, w.User.ID, f.Key),
		w.Exec(`INSERT INTO fades (user_id, key, prior, pass, at, twin, kept, gist, faint) VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?)`,
			w.User.ID, f.Key, f.Pass, f.Time.UnixMicro(), f.Twin, f.Kept.Bytes(), f.Gist, f.Faint),
		setText(w, f.Key, f.Kept.Text(whole), 1),
	)
}

// EachCoarseVectors calls fn with the coarse vectors of those of keys that are archived.
func EachCoarseVectors(tx *sqldb.Tx, user int64, keys []memory.Key, fn func(memory.Key, []byte) error) error {
	var key int64
	var faint []byte
	return journal.EachOf(tx, `SELECT key, faint FROM (SELECT * FROM fades WHERE prior = 0) AS f`, user, keys, func(row sqldb.Row) error {
		if err := row.Scan(&key, &faint); err != nil {
			return err
		}
		return fn(memory.Key(key), faint)
	})
}

// SetCoarseVectors replaces the coarse vectors of an archived message.
func SetCoarseVectors(w *journal.Write, key memory.Key, faint []byte) error {
	return w.Exec(`UPDATE fades SET faint = ? WHERE user_id = ? AND key = ? AND prior = 0`, faint, w.User.ID, key)
}

// DropCoarseVectors removes every coarse vector in the store.
func DropCoarseVectors(tx *sqldb.Tx) error { return tx.Exec(`UPDATE fades SET faint = NULL`) }

// SetWhole makes text all that there is of a message. The caller drops its copy from the archive.
func SetWhole(w *journal.Write, key memory.Key, text string) error { return setText(w, key, text, 0) }

// Truncate is [SetWhole] for a text that replaces the original for good. Earlier wordings go too.
func Truncate(w *journal.Write, key memory.Key, text string) error {
	return cmp.Or(
		w.ExecOf(`DELETE FROM revisions`, []memory.Key{key}),
		w.ExecOf(`UPDATE messages SET version = 1`, []memory.Key{key}),
		SetWhole(w, key, text),
	)
}

func setText(w *journal.Write, key memory.Key, text string, archived int) error {
	err := w.Exec(`UPDATE messages SET text = ?, chars = ?, archived = ? WHERE user_id = ? AND key = ?`, text, chars(text), archived, w.User.ID, key)
	return cmp.Or(err, w.Touch(key))
}

// EnqueueForVectors puts an encoded message in the backlog, as one that lacks vectors.
func EnqueueForVectors(w *journal.Write, due time.Time, key memory.Key) error {
	return w.Exec(`INSERT INTO backlog (user_id, key, stage, due) VALUES (?, ?, 1, ?) ON CONFLICT DO NOTHING`, w.User.ID, key, due.UnixMicro())
}

// GistChars returns the length of the gists of the users in o.
func GistChars(tx *sqldb.Tx, o journal.Owners) (int, error) {
	where, args := o.Where()
	return sqldb.One[int](tx, `SELECT COALESCE(SUM(LENGTH(gist)), 0) FROM fades WHERE prior = 0 AND `+where, args...)
}
