package episodic

import (
	"cmp"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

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
	byKey := make(map[memory.Key]memory.Episode, len(episodes))
	for _, e := range episodes {
		byKey[e.Key] = e
	}
	return byKey, err
}

// IDs returns the callers' ids of those of the messages that exist, in the order of keys.
func IDs(tx *sqldb.Tx, user int64, keys []memory.Key) ([]string, error) {
	byKey := make(map[memory.Key]string, len(keys))
	err := journal.EachOf(tx, `SELECT key, id, ref FROM messages`, user, keys,
		sqldb.Three(func(key memory.Key, id, ref string) { byKey[key] = cmp.Or(id, ref) }))
	ids := make([]string, 0, len(keys))
	for _, key := range keys {
		if id, found := byKey[key]; found {
			ids = append(ids, id)
		}
	}
	return ids, err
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

// Measure returns the sizes of a user's messages.
func Measure(tx *sqldb.Tx, user int64) (s Sizes, err error) {
	err = tx.Row(`SELECT COALESCE(SUM(active), 0), COALESCE(SUM(said), 0), COALESCE(SUM(said * person), 0) FROM (
		SELECT chars AS active, CASE WHEN role = 'user' OR origin <> '' THEN 1 ELSE 0 END AS person,
			CASE WHEN archived = 0 THEN chars ELSE (SELECT a.chars FROM archive a WHERE a.user_id = m.user_id AND a.key = m.key) END AS said
		FROM messages m WHERE user_id = ?) AS sized`, user).Scan(&s.Active, &s.Said, &s.SaidByPeople)
	return s, err
}
