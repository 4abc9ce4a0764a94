package episodic

import (
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// longestSession is how many of a session's last messages are read.
const longestSession = 3000

const inProject = `FROM messages WHERE user_id = ? AND project = ? AND project <> ''`

// LatestSessions returns up to limit of a project's sessions that were active before a time, the latest first.
func LatestSessions(tx *sqldb.Tx, user int64, project string, before time.Time, limit int) ([]string, error) {
	return sqldb.Column[string](tx, `SELECT session FROM (SELECT session, at `+inProject+` AND at < ? ORDER BY at DESC LIMIT ?) AS latest
		GROUP BY session ORDER BY MAX(at) DESC, session LIMIT ?`, user, project, before.UnixMicro(), longestSession+500*limit, limit)
}

// SessionAfter returns the session of a project's first message after a time, or "".
func SessionAfter(tx *sqldb.Tx, user int64, project string, t time.Time) (string, error) {
	return sqldb.Optional[string](tx, `SELECT session `+inProject+` AND at > ? ORDER BY at, session LIMIT 1`, user, project, t.UnixMicro())
}

// OfSession returns what a session said in a project, in order and with its whole text.
func OfSession(tx *sqldb.Tx, user journal.User, project, session string) ([]memory.Episode, error) {
	episodes, err := sqldb.All(tx, scanner(user), selectEpisodes+`user_id = ? AND session = ? AND project = ? ORDER BY at DESC, key DESC LIMIT ?`,
		user.ID, session, project, longestSession)
	slices.Reverse(episodes)
	return whole(tx, user, episodes, err)
}
