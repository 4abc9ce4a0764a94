package semantic

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Summary stands for a cluster of messages, or for a session's earlier turns.
// Rows are never edited to grow: a pass retires one and writes its successor.
type Summary struct {
	Key     memory.Key
	ID      string
	Pass    int64
	Session string
	Project string
	Tags    []string
	// Since and Time are those of its first and last sources.
	Since, Time time.Time
	Title       string
	// Text is empty from the erasure of a source until the next pass.
	Text     string
	Inferred bool
	Sources  []memory.Key // the most typical first
	Quotes   []Quote

	// Centroid is the mean of its sources in the vector space named Space, and
	// Cohesion their mean cosine with it. It had Formed sources at that time.
	Space    string
	Centroid []int8
	Cohesion float64
	Formed   int

	retired bool
}

// A Quote is a sentence of a source that a summary repeats or rests on.
type Quote struct {
	Source memory.Key
	Text   string
}

// Indexed reports whether queries can find s.
func (s Summary) Indexed() bool { return s.Text != "" && s.Session == "" }

// Encoding returns the encoding of s, given the vector of its text or nil.
func (s Summary) Encoding(vector []int8) Encoding {
	e := Encoding{Key: s.Key, Time: s.Time, Project: s.Project, Tags: s.Tags}
	if vector != nil {
		e.Passages = []memory.Passage{{Span: memory.Span{End: len(s.Text)}, Vector: vector}}
	}
	return e
}

// SaveSummary stores s under a new key. vector is that of its text, or nil.
func SaveSummary(w *journal.Write, s Summary, vector []int8) (err error) {
	if s.Key, err = w.NewKeys(1); err != nil {
		return err
	}
	tags, err := sqldb.ToJSON(s.Tags)
	if err != nil {
		return err
	}
	at, offset := sqldb.SplitTime(s.Time)
	err = w.Exec(`INSERT INTO summaries (user_id, key, id, pass, retired, session, project, tags, since, at, utc_offset, inferred,
			formed, cohesion, space, title, text, sources, centroid) VALUES (?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		w.User.ID, s.Key, s.ID, s.Pass, s.Session, s.Project, tags, s.Since.UnixMicro(), at, offset, s.Inferred,
		s.Formed, s.Cohesion, s.Space, s.Title, s.Text, journal.PackNumbers(s.Sources), vec.Bytes(s.Centroid))
	for n, q := range s.Quotes {
		err = cmp.Or(err, w.Exec(`INSERT INTO quotes (user_id, key, n, source, text) VALUES (?, ?, ?, ?, ?)`, w.User.ID, s.Key, n, q.Source, q.Text))
	}
	if err != nil || !s.Indexed() {
		return err
	}
	return SaveEncoding(w, s.Encoding(vector))
}

func scanSummary(row sqldb.Row) (s Summary, err error) {
	var (
		since, at         int64
		offset            int
		tags              string
		sources, centroid []byte
	)
	err = row.Scan(&s.Key, &s.ID, &s.Pass, &s.retired, &s.Session, &s.Project, &tags, &since, &at, &offset, &s.Inferred,
		&s.Formed, &s.Cohesion, &s.Space, &s.Title, &s.Text, &sources, &centroid)
	if err != nil {
		return s, err
	}
	s.Since, s.Time, s.Centroid = sqldb.JoinTime(since, offset), sqldb.JoinTime(at, offset), vec.FromBytes(centroid)
	s.Sources, err = journal.UnpackNumbers[memory.Key](sources)
	return s, errors.Join(err, sqldb.FromJSON(tags, &s.Tags))
}

func readSummaries(tx *sqldb.Tx, where string, args ...any) ([]Summary, error) {
	summaries, err := sqldb.All(tx, scanSummary, `SELECT key, id, pass, retired, session, project, tags, since, at, utc_offset, inferred,
		formed, cohesion, space, title, text, sources, centroid FROM summaries WHERE `+where+` ORDER BY key`, args...)
	if err != nil || len(summaries) == 0 {
		return nil, err
	}
	quotes := map[memory.Key][]Quote{}
	err = tx.Each(`SELECT key, source, text FROM quotes WHERE (user_id, key) IN (SELECT user_id, key FROM summaries WHERE `+where+`) ORDER BY key, n`,
		args, sqldb.Three(func(key, source memory.Key, text string) { quotes[key] = append(quotes[key], Quote{source, text}) }))
	for i := range summaries {
		summaries[i].Quotes = quotes[summaries[i].Key]
	}
	return summaries, err
}

// ChangedSummaries returns the summaries in d that are in force, oldest first.
func ChangedSummaries(tx *sqldb.Tx, d journal.Delta) ([]Summary, error) {
	where, args := d.Where()
	return readSummaries(tx, `retired = 0 AND `+where, args...)
}

// Summaries returns all of a user's summaries that are in force, oldest first.
func Summaries(tx *sqldb.Tx, user journal.User) ([]Summary, error) {
	return ChangedSummaries(tx, journal.Delta{User: user})
}

// FindSummary returns the summary with this id, or [memory.ErrNotFound].
func FindSummary(tx *sqldb.Tx, user int64, id string) (Summary, error) {
	found, err := readSummaries(tx, `user_id = ? AND retired = 0 AND text <> '' AND id = ?`, user, id)
	if len(found) == 0 || err != nil {
		return Summary{}, cmp.Or(err, memory.ErrNotFound)
	}
	return found[0], nil
}

// SessionSummaries returns the summaries that fold a session, one for each of its projects.
func SessionSummaries(tx *sqldb.Tx, user int64, session string) ([]Summary, error) {
	return readSummaries(tx, `user_id = ? AND retired = 0 AND session = ?`, user, session)
}

// SummariesLackingVectors returns the indexed summaries that have no vector.
func SummariesLackingVectors(tx *sqldb.Tx, user int64) ([]Summary, error) {
	return readSummaries(tx, `user_id = ? AND retired = 0 AND session = '' AND text <> '' AND NOT EXISTS (
		SELECT 1 FROM encodings e WHERE e.user_id = summaries.user_id AND e.key = summaries.key AND LENGTH(e.passages) > 0)`, user)
}

// RetireSummaries takes summaries out of force, and keeps them for [ReviveSummaries].
func RetireSummaries(w *journal.Write, keys []memory.Key) error {
	return cmp.Or(w.ExecOf(`UPDATE summaries SET retired = 1`, keys), DropEncodings(w, keys...))
}

// DropRetiredSummaries deletes what [RetireSummaries] kept.
func DropRetiredSummaries(w *journal.Write) error {
	return w.Exec(`DELETE FROM summaries WHERE user_id = ? AND retired = 1`, w.User.ID)
}

// DropSummaries deletes summaries.
func DropSummaries(w *journal.Write, keys []memory.Key) error {
	return cmp.Or(w.ExecOf(`DELETE FROM summaries`, keys), DropEncodings(w, keys...))
}

// EraseSummary deletes a summary with its retired forerunner, and reports whether there was one.
func EraseSummary(w *journal.Write, id string) (bool, error) {
	keys, err := sqldb.Column[memory.Key](w.Tx, `SELECT key FROM summaries WHERE user_id = ? AND id = ?`, w.User.ID, id)
	return len(keys) > 0, cmp.Or(err, DropSummaries(w, keys))
}

// ReviveSummaries deletes the summaries that a pass wrote, and puts back in
// force those that it retired. They have no vectors.
func ReviveSummaries(w *journal.Write, pass int64) error {
	written, err := sqldb.Column[memory.Key](w.Tx, `SELECT key FROM summaries WHERE user_id = ? AND pass = ?`, w.User.ID, pass)
	if err := cmp.Or(err, DropSummaries(w, written)); err != nil {
		return err
	}
	retired, err := readSummaries(w.Tx, `user_id = ? AND retired = 1`, w.User.ID)
	for _, s := range retired {
		if s.Indexed() {
			err = cmp.Or(err, SaveEncoding(w, s.Encoding(nil)))
		}
	}
	return cmp.Or(err, w.Exec(`UPDATE summaries SET retired = 0 WHERE user_id = ? AND retired = 1`, w.User.ID))
}

// BlankSummaries takes messages out of every summary, retired ones too. Such a
// summary loses all that was made from its sources, until a pass writes it anew.
func BlankSummaries(w *journal.Write, messages []memory.Key) error {
	gone := each.Set(messages)
	var citing []Summary
	err := w.Each(`SELECT key, sources FROM summaries WHERE user_id = ?`, []any{w.User.ID}, func(row sqldb.Row) error {
		var s Summary
		var packed []byte
		err := row.Scan(&s.Key, &packed)
		sources, damage := journal.UnpackNumbers[memory.Key](packed)
		if s.Sources = slices.DeleteFunc(sources, func(key memory.Key) bool { return gone[key] }); len(s.Sources) < len(sources) {
			citing = append(citing, s)
		}
		return cmp.Or(err, damage)
	})
	return cmp.Or(err, each.Try(citing, func(s Summary) error { return blank(w, s) }))
}

func blank(w *journal.Write, s Summary) error {
	keys := []memory.Key{s.Key}
	if len(s.Sources) == 0 {
		return DropSummaries(w, keys)
	}
	return cmp.Or(
		w.ExecOf(`DELETE FROM quotes`, keys),
		w.ExecOf(`UPDATE summaries SET title = '', text = '', tags = '', centroid = NULL, sources = ?`, keys, journal.PackNumbers(s.Sources)),
		DropEncodings(w, s.Key),
	)
}

// indexedChars is the length of a summary's indexed text. A quoted sentence that
// is still active in its source is counted there and not here.
const indexedChars = `CASE WHEN session <> '' OR retired = 1 THEN 0 WHEN inferred = 1 THEN LENGTH(text) ELSE LENGTH(text) - (
	SELECT COALESCE(SUM(LENGTH(q.text)), 0) FROM quotes q JOIN messages m ON m.user_id = q.user_id AND m.key = q.source
	WHERE q.user_id = summaries.user_id AND q.key = summaries.key AND REPLACE(m.text, q.text, '') <> m.text) END`

// CountSummaries returns how many summaries the users in o have, and the length of their indexed text.
func CountSummaries(tx *sqldb.Tx, o journal.Owners) (summaries, chars int, err error) {
	where, args := o.Where()
	err = tx.Row(`SELECT COUNT(*), COALESCE(SUM(`+indexedChars+`), 0) FROM summaries WHERE retired = 0 AND text <> '' AND `+where, args...).Scan(&summaries, &chars)
	return summaries, chars, err
}

// SummaryChars returns the indexed length of a user's summaries after a key, and of some others.
func SummaryChars(tx *sqldb.Tx, user int64, after memory.Key, others []memory.Key) (chars int, err error) {
	add := sqldb.Two(func(_ memory.Key, n int) { chars += n })
	const query = `SELECT key, ` + indexedChars + ` FROM summaries`
	err = cmp.Or(tx.Each(query+` WHERE user_id = ? AND key > ?`, []any{user, after}, add), journal.EachOf(tx, query, user, others, add))
	return chars, err
}

// EachInference calls fn with each of a user's inferred facts, and the key of its source.
func EachInference(tx *sqldb.Tx, user int64, fn func(memory.Key, memory.Inference)) error {
	return tx.Each(`SELECT key, kind, text, quote FROM inferences WHERE user_id = ? ORDER BY key, digest`, []any{user},
		sqldb.Four(func(key memory.Key, kind memory.FactKind, text, quote string) {
			fn(key, memory.Inference{Kind: kind, Text: text, Quote: quote})
		}))
}

// HasSummary reports whether the user has a summary with this id, even one that waits to be rewritten or was retired.
func HasSummary(tx *sqldb.Tx, user int64, id string) (bool, error) {
	return sqldb.Exists(tx, `SELECT key FROM summaries WHERE user_id = ? AND id = ?`, user, id)
}
