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

const selectEpisodes = `SELECT key, ref, id, session, role, speaker, at, utc_offset, project, tags, action, outcome,
	origin, version, stored, updated, archived, metadata, text FROM messages WHERE `

// scanner reads rows of selectEpisodes. An episode's Text is its active text.
func scanner(user journal.User) func(sqldb.Row) (memory.Episode, error) {
	var (
		e                                 memory.Episode
		key, at, stored, updated          int64
		offset, version, archived         int64
		role, origin, tags, metadataField string
	)
	// Plain types, reused from row to row, keep database/sql off its slow path.
	dest := []any{&key, &e.Ref, &e.ID, &e.Session, &role, &e.Speaker, &at, &offset, &e.Project, &tags, &e.Action, &e.Outcome,
		&origin, &version, &stored, &updated, &archived, &metadataField, &e.Text}
	return func(row sqldb.Row) (memory.Episode, error) {
		if err := row.Scan(dest...); err != nil {
			return memory.Episode{}, err
		}
		out := e
		out.User, out.Key, out.ID = user.Name, memory.Key(key), cmp.Or(e.ID, e.Ref)
		out.Role, out.Origin = memory.Role(role), memory.Origin(origin)
		out.Version, out.Archived = int(version), archived != 0
		out.Time = sqldb.JoinTime(at, int(offset))
		out.Stored, out.Updated = sqldb.JoinTime(stored, 0), sqldb.JoinTime(cmp.Or(updated, stored), 0)
		if tags == "" && metadataField == "" {
			return out, nil
		}
		return withLists(out, tags, metadataField)
	}
}

func withLists(e memory.Episode, tags, metadata string) (memory.Episode, error) {
	err := errors.Join(sqldb.FromJSON(tags, &e.Tags), sqldb.FromJSON(metadata, &e.Metadata))
	return e, err
}

// Find returns the user's message with this id, the caller's or our own, or
// [memory.ErrNotFound].
func Find(tx *sqldb.Tx, user journal.User, id string) (memory.Episode, error) {
	// The plus sign keeps SQLite from walking all of the user's messages.
	e, err := scanner(user)(tx.Row(selectEpisodes+`ref IN (?, ?) AND +user_id = ?`, refOf(user, id), id, user.ID))
	found, err := whole(tx, user, []memory.Episode{e}, err)
	if err != nil {
		return memory.Episode{}, err
	}
	return found[0], nil
}

// Owner returns the id of the user who has the message with our own id ref.
func Owner(tx *sqldb.Tx, ref string) (int64, error) {
	return sqldb.One[int64](tx, `SELECT user_id FROM messages WHERE ref = ?`, ref)
}

// Get returns those of the messages that exist, in the order of keys.
func Get(tx *sqldb.Tx, user journal.User, keys ...memory.Key) ([]memory.Episode, error) {
	byKey, err := ByKey(tx, user, keys)
	return each.Found(keys, byKey), err
}

// After returns up to limit messages that arrived after key, oldest first.
func After(tx *sqldb.Tx, user journal.User, key memory.Key, limit int) ([]memory.Episode, error) {
	episodes, err := sqldb.All(tx, scanner(user), selectEpisodes+`user_id = ? AND key > ? ORDER BY key LIMIT ?`, user.ID, key, limit)
	return whole(tx, user, episodes, err)
}

// Before returns up to limit messages that arrived before key, newest first.
func Before(tx *sqldb.Tx, user journal.User, key memory.Key, limit int) ([]memory.Episode, error) {
	episodes, err := sqldb.All(tx, scanner(user), selectEpisodes+`user_id = ? AND key < ? ORDER BY key DESC LIMIT ?`, user.ID, key, limit)
	return whole(tx, user, episodes, err)
}

// TurnsBefore returns up to limit of the turns that led up to e, the nearest
// first: what people and the assistant said in its session and project, with no long pause.
func TurnsBefore(tx *sqldb.Tx, user journal.User, e memory.Episode, limit int) ([]memory.Episode, error) {
	at := e.Time.UnixMicro()
	episodes, err := sqldb.All(tx, scanner(user), selectEpisodes+`user_id = ? AND session = ? AND at >= ? AND at <= ? AND (at, key) < (?, ?)
		AND project = ? AND origin = '' AND role IN ('user', 'assistant') ORDER BY at DESC, key DESC LIMIT ?`,
		user.ID, e.Session, e.Time.Add(-longestPause(e)).UnixMicro(), at, at, e.Key, e.Project, limit)
	return whole(tx, user, episodes, err)
}

// TurnAfter returns the key of the turn that [TurnsBefore] would give e first for, or 0.
func TurnAfter(tx *sqldb.Tx, user int64, e memory.Episode) (memory.Key, error) {
	if e.Origin != "" || e.Role != memory.RoleUser && e.Role != memory.RoleAssistant {
		return 0, nil
	}
	at := e.Time.UnixMicro()
	return sqldb.Optional[memory.Key](tx, `SELECT key FROM messages WHERE user_id = ? AND session = ? AND at >= ? AND at <= ? AND (at, key) > (?, ?)
		AND project = ? AND origin = '' AND role IN ('user', 'assistant') ORDER BY at, key LIMIT 1`,
		user, e.Session, at, e.Time.Add(longestPause(e)).UnixMicro(), at, e.Key, e.Project)
}

// maxReplies bounds the turns that count as the answer to one message.
const maxReplies = 16

// Replies returns what the assistant and its tools said after e in its session and project, before a person spoke again.
func Replies(tx *sqldb.Tx, user journal.User, e memory.Episode) ([]memory.Episode, error) {
	at := e.Time.UnixMicro()
	episodes, err := sqldb.All(tx, scanner(user), selectEpisodes+`user_id = ? AND session = ? AND at >= ? AND at <= ? AND (at, key) > (?, ?)
		AND project = ? AND origin = '' ORDER BY at, key LIMIT ?`, user.ID, e.Session, at, e.Time.Add(longestPause(e)).UnixMicro(), at, e.Key, e.Project, maxReplies)
	// A person may send several messages before the answer comes.
	byPerson := func(e memory.Episode) bool { return e.Role == memory.RoleUser }
	for len(episodes) > 0 && byPerson(episodes[0]) {
		episodes = episodes[1:]
	}
	if i := slices.IndexFunc(episodes, byPerson); i >= 0 {
		episodes = episodes[:i]
	}
	return whole(tx, user, episodes, err)
}

// EachText calls fn with the whole text of each of a user's messages, in no order and perhaps twice. fn must not use tx.
// A damaged block of the archive is passed over, so that it stands in the way of no erasure; [CheckArchive] reports it.
func EachText(tx *sqldb.Tx, user int64, fn func(memory.Key, string)) error {
	if err := tx.Each(`SELECT key, text FROM messages WHERE user_id = ? AND archived = 0`, []any{user}, sqldb.Two(fn)); err != nil {
		return err
	}
	return tx.Each(`SELECT n, body FROM archive_blocks WHERE user_id = ?`, []any{user}, sqldb.Two(func(_ int64, body []byte) {
		_ = eachText(body, func(key memory.Key, text []byte) { fn(key, string(text)) })
	}))
}

func longestPause(e memory.Episode) time.Duration {
	if e.Session == "" {
		return 10 * time.Minute
	}
	return 24 * time.Hour
}

// Changed calls fn for each message in d, in order of arrival. It alone
// gives a message's active text, where the other readers give its whole text.
func Changed(tx *sqldb.Tx, d journal.Delta, fn func(memory.Episode)) error {
	where, args := d.Where()
	scan := scanner(d.User)
	return tx.Each(selectEpisodes+where+` ORDER BY key`, args, func(row sqldb.Row) error {
		e, err := scan(row)
		if err == nil {
			fn(e)
		}
		return err
	})
}

// Totals counts the messages of some users.
type Totals struct{ Messages, Archived, ActiveChars int }

// Count returns the totals of the users in o.
func Count(tx *sqldb.Tx, o journal.Owners) (t Totals, err error) {
	where, args := o.Where()
	err = tx.Row(`SELECT COUNT(*), COALESCE(SUM(archived), 0), COALESCE(SUM(chars), 0) FROM messages WHERE `+where, args...).
		Scan(&t.Messages, &t.Archived, &t.ActiveChars)
	return t, err
}

// LatestWords returns the text of the last n messages that the users in o said themselves, and that have not faded.
func LatestWords(tx *sqldb.Tx, o journal.Owners, n int) ([]string, error) {
	where, args := o.Where()
	return sqldb.Column[string](tx, `SELECT text FROM messages WHERE role = ? AND archived = 0 AND `+where+` ORDER BY key DESC LIMIT ?`,
		slices.Concat([]any{string(memory.RoleUser)}, args, []any{n})...)
}

// Several returns those of the messages that exist, in order of arrival and with their whole text.
func Several(tx *sqldb.Tx, user journal.User, keys []memory.Key) ([]memory.Episode, error) {
	scan, episodes := scanner(user), make([]memory.Episode, 0, len(keys))
	err := journal.EachOf(tx, strings.TrimSuffix(selectEpisodes, " WHERE "), user.ID, keys, func(row sqldb.Row) error {
		e, err := scan(row)
		episodes = append(episodes, e)
		return err
	})
	return whole(tx, user, episodes, err)
}

// ByKey is [Several] as a map.
func ByKey(tx *sqldb.Tx, user journal.User, keys []memory.Key) (map[memory.Key]memory.Episode, error) {
	episodes, err := Several(tx, user, keys)
	return each.By(episodes, func(e memory.Episode) memory.Key { return e.Key }), err
}

// IDs returns the callers' ids of those of the messages that exist, in the order of keys.
func IDs(tx *sqldb.Tx, user int64, keys []memory.Key) ([]string, error) {
	byKey := make(map[memory.Key]string, len(keys))
	err := journal.EachOf(tx, `SELECT key, id, ref FROM messages`, user, keys,
		sqldb.Three(func(key memory.Key, id, ref string) { byKey[key] = cmp.Or(id, ref) }))
	return each.Found(keys, byKey), err
}

// CountOf returns how many of the messages exist.
func CountOf(tx *sqldb.Tx, user int64, keys []memory.Key) (int, error) {
	ids, err := IDs(tx, user, keys)
	return len(ids), err
}

// SaidBefore returns the messages that were said before t, in order of arrival.
func SaidBefore(tx *sqldb.Tx, user int64, t time.Time) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](tx, `SELECT key FROM messages WHERE user_id = ? AND at < ? ORDER BY key`, user, t.UnixMicro())
}

// InSession returns the messages of a session.
func InSession(tx *sqldb.Tx, user int64, session string) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](tx, `SELECT key FROM messages WHERE user_id = ? AND session = ?`, user, session)
}

// Sizes measures one user's messages, in code points.
type Sizes struct{ Active, Said, SaidByPeople int }

// PeopleShare returns how much of what was said was said by people.
func (s Sizes) PeopleShare() float64 { return float64(s.SaidByPeople+1) / float64(s.Said+1) }

// Measure returns the sizes of a user's messages after a key. Gists count as active.
func Measure(tx *sqldb.Tx, user int64, after memory.Key) (s Sizes, err error) {
	err = tx.Row(`SELECT COALESCE(SUM(active), 0) + (SELECT COALESCE(SUM(LENGTH(gist)), 0) FROM fades WHERE user_id = ? AND key > ? AND prior = 0),
		COALESCE(SUM(said), 0), COALESCE(SUM(said * person), 0) FROM (
		SELECT chars AS active, CASE WHEN role = 'user' OR origin <> '' THEN 1 ELSE 0 END AS person,
			CASE WHEN archived = 0 THEN chars ELSE (SELECT a.chars FROM archive a WHERE a.user_id = m.user_id AND a.key = m.key) END AS said
		FROM messages m WHERE user_id = ? AND key > ?) AS sized`, user, after, user, after).Scan(&s.Active, &s.Said, &s.SaidByPeople)
	return s, err
}
