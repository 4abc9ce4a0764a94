package sqldb

import "fmt"

// An invariant counts the rows that break it.
type invariant struct{ problem, count string }

var invariants = []invariant{
	{"messages are neither encoded nor in the backlog; run `remrag reindex`",
		`SELECT COUNT(*) FROM messages m WHERE chars > 0
		AND NOT EXISTS (SELECT 1 FROM encodings e WHERE e.user_id = m.user_id AND e.key = m.key)
		AND NOT EXISTS (SELECT 1 FROM backlog b WHERE b.user_id = m.user_id AND b.key = m.key)`},
	{"messages are missing from their user's sequence of changes; export them and import them into a new store",
		`SELECT COUNT(*) FROM messages m JOIN users u ON u.id = m.user_id WHERE m.key > u.last_key
		OR NOT EXISTS (SELECT 1 FROM changes c WHERE c.user_id = m.user_id AND c.key = m.key AND c.seq <= u.seq)`},
	{"messages have lost part of their history; restore a backup to get it back",
		`SELECT COUNT(*) FROM messages m WHERE version > 1
		AND version - 1 <> (SELECT COUNT(*) FROM revisions r WHERE r.user_id = m.user_id AND r.key = m.key)`},
}

// Inconsistencies lists the ways in which the record's tables contradict each other.
func Inconsistencies(tx *Tx) (problems []string, err error) {
	for _, rule := range invariants {
		var n int
		if err := tx.Row(rule.count).Scan(&n); err != nil {
			return problems, err
		}
		if n > 0 {
			problems = append(problems, fmt.Sprintf("%d %s", n, rule.problem))
		}
	}
	return problems, nil
}
