package procedural

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

const (
	// nearby is how many of a user's messages may arrive between a request and a step that serves it.
	nearby = 200
	// openingTurns is how many requests are kept of a session whose steps are only reported.
	openingTurns = 2
)

// Save stores the notes of the messages with these keys, and keeps the requests
// of the sessions that they show to be tasks. original gives an archived message's whole text.
// A procedure that was told outlasts a later reading that misses it.
func Save(w *journal.Write, keys []memory.Key, notes []Note, original func(memory.Key) (string, error)) error {
	for _, n := range notes {
		var body any = n.steps
		if n.kind == kindTold {
			body = n.told
		}
		column, err := sqldb.ToJSON(body)
		if err != nil {
			return err
		}
		err = w.Exec(`INSERT INTO task_notes (user_id, key, kind, outcome, body, request) VALUES (?, ?, ?, ?, ?, '')
			ON CONFLICT (user_id, key) DO UPDATE SET kind = excluded.kind, outcome = excluded.outcome, body = excluded.body
			WHERE task_notes.kind <> ? OR excluded.kind = task_notes.kind`,
			w.User.ID, n.key, int(n.kind), n.outcome, column, int(kindTold))
		if err != nil {
			return err
		}
	}
	requests, err := unkeptRequests(w, keys)
	if err != nil {
		return err
	}
	for _, r := range requests {
		if r.archived != 0 {
			if r.text, err = original(r.key); err != nil {
				return err
			}
		}
		err := w.Exec(`INSERT INTO task_notes (user_id, key, kind, outcome, body, request) VALUES (?, ?, 0, 0, '', ?)
			ON CONFLICT (user_id, key) DO UPDATE SET request = excluded.request`, w.User.ID, r.key, tidy(r.text, maxRequestBytes))
		if err := cmp.Or(err, w.Touch(r.key)); err != nil {
			return err
		}
	}
	return nil
}

// A request is a person's turn in a session that is a task. Its start is
// copied, so that a procedure keeps its name after the turn fades.
type request struct {
	key      memory.Key
	text     string
	archived int
}

// unkeptRequests returns the requests near keys, and of their sessions, that have no copy yet.
func unkeptRequests(w *journal.Write, keys []memory.Key) (requests []request, err error) {
	first, last := slices.Min(keys), slices.Max(keys)
	from, to := first-nearby, last+nearby
	wanted := map[string]int{} // how many turns of each session
	err = w.Each(`SELECT m.session, MAX(n.kind), COUNT(*) FROM task_notes n JOIN messages m USING (user_id, key)
		WHERE user_id = ? AND key BETWEEN ? AND ? AND n.kind IN (1, 2)
		AND m.session IN (SELECT session FROM messages WHERE user_id = ? AND key BETWEEN ? AND ?) GROUP BY m.session`,
		[]any{w.User.ID, from, to, w.User.ID, first, last}, sqldb.Three(func(session string, kind, notes int) {
			if noteKind(kind) == kindAction {
				wanted[session] = int(to - from)
			} else if notes >= leastReportedSteps {
				wanted[session] = openingTurns
			}
		}))
	if err != nil || len(wanted) == 0 {
		return nil, err
	}
	err = w.Each(`SELECT key, m.session, m.archived, SUBSTR(m.text, 1, 800), COALESCE(n.request, '')
		FROM messages m LEFT JOIN task_notes n USING (user_id, key)
		WHERE user_id = ? AND key BETWEEN ? AND ? AND m.role = 'user' ORDER BY key`, []any{w.User.ID, from, to}, func(row sqldb.Row) error {
		var r request
		var session, kept string
		err := row.Scan(&r.key, &session, &r.archived, &r.text, &kept)
		if wanted[session]--; wanted[session] >= 0 && kept == "" && (r.archived != 0 || strings.TrimSpace(r.text) != "") {
			requests = append(requests, r)
		}
		return err
	})
	return requests, err
}

// Drop removes the notes of messages whose text is about to change.
func Drop(w *journal.Write, keys ...memory.Key) error {
	return w.ExecOf(`DELETE FROM task_notes`, keys)
}

// CatchUp brings the book up to date with the record.
func (b *Book) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	where, args := d.Where()
	notes, err := sqldb.All(tx, scanNote, `SELECT key, n.kind, n.outcome, n.body, n.request, m.id, m.ref, m.session, m.project, m.tags,
		m.at, m.utc_offset, m.origin FROM task_notes n JOIN messages m USING (user_id, key) WHERE `+where, args...)
	if err == nil {
		b.remove(d.Keys)
		b.put(notes)
	}
	return err
}

func scanNote(row sqldb.Row) (*Note, error) {
	var (
		n                              Note
		key, kind, outcome, at, offset int64
		body, tags, origin             string
	)
	if err := row.Scan(&key, &kind, &outcome, &body, &n.request, &n.id, &n.ref, &n.session, &n.project, &tags, &at, &offset, &origin); err != nil {
		return nil, err
	}
	n.key, n.kind, n.outcome, n.id = memory.Key(key), noteKind(kind), int(outcome), cmp.Or(n.id, n.ref)
	n.time, n.byAgent = sqldb.JoinTime(at, int(offset)), memory.Origin(origin) == memory.OriginNote
	var into any = &n.steps
	if n.kind == kindTold {
		into = &n.told
	}
	return &n, errors.Join(sqldb.FromJSON(body, into), sqldb.FromJSON(tags, &n.tags))
}

// Load returns the book of a user.
func Load(tx *sqldb.Tx, user journal.User) (*Book, error) {
	b := new(Book)
	return b, b.CatchUp(tx, journal.Delta{User: user})
}

// A Version differs whenever a user's notes do.
type Version struct{ notes, keys, revisions, bytes int64 }

// Versions returns the version of each of the users who has notes, by their id.
func Versions(tx *sqldb.Tx, o journal.Owners) (map[int64]Version, error) {
	where, args := o.Where()
	versions := map[int64]Version{}
	err := tx.Each(`SELECT user_id, COUNT(*), CAST(SUM(key) AS BIGINT), SUM(m.version), SUM(LENGTH(n.body) + LENGTH(n.request))
		FROM task_notes n JOIN messages m USING (user_id, key) WHERE `+where+` GROUP BY user_id`, args, func(row sqldb.Row) error {
		var user int64
		var v Version
		err := row.Scan(&user, &v.notes, &v.keys, &v.revisions, &v.bytes)
		versions[user] = v
		return err
	})
	return versions, err
}

// BookPart holds a user's [Book] in memory.
var BookPart = &mind.Part[Book]{CatchUp: (*Book).CatchUp, Bytes: (*Book).Bytes}

// A Counter spares stats from working out procedures that have not changed.
type Counter struct{ memo mind.Memo[Version, int] }

// Count adds the owners' procedures to stats.
func (c *Counter) Count(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	versions, err := Versions(tx, owners)
	if err != nil {
		return err
	}
	for user, version := range versions {
		n, err := c.memo.Get(user, version, func() (int, error) {
			book, err := Load(tx, journal.User{ID: user})
			return book.Count(), err
		})
		if err != nil {
			return err
		}
		stats.Procedures += n
	}
	return nil
}
