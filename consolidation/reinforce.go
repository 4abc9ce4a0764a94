package consolidation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// notYet is the pass of a recall that no sleep has counted.
const notYet = -1

// Reinforce records that a message was used or judged, once for each occasion,
// and reports whether that is news. A recall counts from the next sleep, and any
// other kind at once. A message that is gone is passed over.
func Reinforce(w *journal.Write, key memory.Key, r memory.Reinforcement, occasion string) (bool, error) {
	added, err := insertReinforcement(w.Tx, w.User.ID, key, r, occasion)
	if err != nil || !added || r.Pending {
		return added, err
	}
	return true, review(w, key)
}

// NoteRecall is [Reinforce] for a recall, which changes nothing that a query reads.
func NoteRecall(tx *sqldb.Tx, user int64, key memory.Key, at time.Time) error {
	_, err := insertReinforcement(tx, user, key, memory.Reinforcement{Kind: memory.Recalled, Time: at, Pending: true}, at.UTC().Format(time.DateOnly))
	return err
}

func insertReinforcement(tx *sqldb.Tx, user int64, key memory.Key, r memory.Reinforcement, occasion string) (bool, error) {
	pass := 0
	if r.Pending {
		pass = notYet
	}
	n, err := tx.Affect(`INSERT INTO reinforcements (user_id, key, kind, occasion, at, pass)
		SELECT user_id, key, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS BIGINT), CAST(? AS BIGINT) FROM messages
		WHERE user_id = ? AND key = ? ON CONFLICT DO NOTHING`, string(r.Kind), occasion, r.Time.UnixMicro(), pass, user, key)
	return n > 0, err
}

// review tells every index of a change in a message's worth, and has the next pass look at it.
func review(w *journal.Write, keys ...memory.Key) error {
	err := w.ExecOf(`UPDATE importance SET due = CASE WHEN due < ? THEN due ELSE ? END`, keys, atOnce, atOnce)
	return cmp.Or(err, w.Touch(keys...))
}

// unpin takes the pin off a message.
func unpin(w *journal.Write, key memory.Key) error {
	err := w.Exec(`DELETE FROM reinforcements WHERE user_id = ? AND key = ? AND kind = ?`, w.User.ID, key, string(memory.PinnedByHand))
	return cmp.Or(err, review(w, key))
}

// A Noted reinforcement is one as it is stored.
type Noted struct {
	memory.Reinforcement
	Key      memory.Key
	Occasion string
}

const selectReinforcements = `SELECT key, kind, occasion, at, pass FROM reinforcements`

func scanNoted(row sqldb.Row) (n Noted, err error) {
	var at, pass int64
	err = row.Scan(&n.Key, &n.Kind, &n.Occasion, &at, &pass)
	n.Time, n.Pending = sqldb.JoinTime(at, 0), pass == notYet
	return n, err
}

func reinforcements(tx *sqldb.Tx, where string, args ...any) ([]Noted, error) {
	return sqldb.All(tx, scanNoted, selectReinforcements+` WHERE `+where+` ORDER BY key, at, kind, occasion`, args...)
}

// AllReinforcements returns those of all of a user's messages.
func AllReinforcements(tx *sqldb.Tx, user int64) ([]Noted, error) {
	return reinforcements(tx, `user_id = ?`, user)
}

// pendingRecalls returns the recalls that no sleep has counted.
func pendingRecalls(tx *sqldb.Tx, user int64) ([]Noted, error) {
	return reinforcements(tx, `user_id = ? AND pass = -1`, user) // notYet, as its index spells it
}

// countRecalls makes recalls count from a pass on.
func countRecalls(w *journal.Write, recalls []Noted, pass int64) error {
	err := each.Try(recalls, func(r Noted) error {
		return w.Exec(`UPDATE reinforcements SET pass = ? WHERE user_id = ? AND key = ? AND kind = ? AND occasion = ?`,
			pass, w.User.ID, r.Key, string(r.Kind), r.Occasion)
	})
	return cmp.Or(err, w.Touch(slices.Compact(each.Map(recalls, func(r Noted) memory.Key { return r.Key }))...))
}

// uncountRecalls reverses countRecalls.
func uncountRecalls(w *journal.Write, pass int64) error {
	keys, err := sqldb.Column[memory.Key](w.Tx, `UPDATE reinforcements SET pass = ? WHERE user_id = ? AND pass = ? RETURNING key`, notYet, w.User.ID, pass)
	return cmp.Or(err, w.Touch(keys...))
}

// promoteAfter is the number of queries for which a pair must help to become an edge.
const promoteAfter = 2

// A Pair is two messages, the lower key first.
type Pair [2]memory.Key

// ProposeEdge records that two messages helped with the same query.
func ProposeEdge(w *journal.Write, a, b memory.Key, occasion string) error {
	return w.Exec(`INSERT INTO candidate_edges (user_id, key, other, occasion, pass) VALUES (?, ?, ?, ?, 0) ON CONFLICT DO NOTHING`,
		w.User.ID, min(a, b), max(a, b), occasion)
}

func pairs(tx *sqldb.Tx, query string, args ...any) ([]Pair, error) {
	found, err := sqldb.All(tx, sqldb.Fields(func(p *Pair) []any { return []any{&p[0], &p[1]} }), query, args...)
	slices.SortFunc(found, func(a, b Pair) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	return slices.Compact(found), err
}

// recurringEdges returns the candidate edges that are due for promotion.
func recurringEdges(tx *sqldb.Tx, user int64) ([]Pair, error) {
	return pairs(tx, `SELECT key, other FROM candidate_edges WHERE user_id = ? GROUP BY key, other HAVING COUNT(*) >= ? AND MAX(pass) = 0`, user, promoteAfter)
}

// markPromoted records that a pass made an edge of a pair.
func markPromoted(w *journal.Write, p Pair, pass int64) error {
	return w.Exec(`UPDATE candidate_edges SET pass = ? WHERE user_id = ? AND key = ? AND other = ?`, pass, w.User.ID, p[0], p[1])
}

// unmarkPromoted reverses markPromoted for a whole pass, and returns the pairs.
func unmarkPromoted(w *journal.Write, pass int64) ([]Pair, error) {
	return pairs(w.Tx, `UPDATE candidate_edges SET pass = 0 WHERE user_id = ? AND pass = ? RETURNING key, other`, w.User.ID, pass)
}

// EachCandidate calls fn for each time that a pair was proposed as an edge, unless it has become one.
func EachCandidate(tx *sqldb.Tx, user int64, fn func(p Pair, occasion string)) error {
	return tx.Each(`SELECT key, other, occasion FROM candidate_edges c WHERE user_id = ? AND NOT EXISTS (
			SELECT 1 FROM candidate_edges p WHERE p.user_id = c.user_id AND p.key = c.key AND p.other = c.other AND p.pass > 0
		) ORDER BY key, other, occasion`, []any{user}, sqldb.Three(func(a, b memory.Key, occasion string) { fn(Pair{a, b}, occasion) }))
}

// Feedback records which evidence helped and which misled, and restores what helped.
func (c *Consolidator) Feedback(ctx context.Context, user journal.User, f memory.Feedback) (noted memory.Noted, err error) {
	var jobs []episodic.Job
	err = c.write(ctx, user, func(w *journal.Write) (err error) {
		noted, jobs, err = c.noteFeedback(w, f)
		return err
	})
	if err != nil {
		return memory.Noted{}, err
	}
	c.encodeRestored(ctx, jobs)
	return noted, nil
}

func (c *Consolidator) noteFeedback(w *journal.Write, f memory.Feedback) (noted memory.Noted, jobs []episodic.Job, err error) {
	used, missing, err := findKeys(w.Tx, w.User, "used", f.Used)
	if err != nil {
		return noted, nil, err
	}
	wrong, alsoMissing, err := findKeys(w.Tx, w.User, "wrong", f.Wrong)
	if err != nil {
		return noted, nil, err
	}
	if slices.ContainsFunc(wrong, func(key memory.Key) bool { return slices.Contains(used, key) }) {
		return noted, nil, valid.Errorf("wrong", "it names a message that used names too; give each in one of them")
	}
	occasion := cmp.Or(f.TraceID, ids.New("f"))
	for i, key := range slices.Concat(used, wrong) {
		r := memory.Reinforcement{Kind: memory.Used, Time: f.Time}
		if i >= len(used) {
			r.Kind = memory.Wrong
		}
		if _, err := Reinforce(w, key, r, occasion); err != nil {
			return noted, nil, err
		}
	}
	if err := proposeEdges(w, f.TraceID, used); err != nil {
		return noted, nil, err
	}
	jobs, err = c.restore(w, used)
	return memory.Noted{Used: len(used), Wrong: len(wrong), Restored: len(jobs), Missing: append(missing, alsoMissing...)}, jobs, err
}

// proposeEdges ties each used message that a query found by likeness alone to
// the best ranked of the used ones. Feedback on a trace that is no longer kept proposes none.
func proposeEdges(w *journal.Write, traceID string, used []memory.Key) error {
	if traceID == "" || len(used) < 2 {
		return nil
	}
	trace, err := traces.Find(w.Tx, w.User.ID, traceID)
	if errors.Is(err, memory.ErrNotFound) {
		return nil
	}
	episodes, failure := episodic.Several(w.Tx, w.User, used)
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	var best memory.Key
	for _, ranked := range trace.Ranked {
		i := slices.IndexFunc(episodes, func(m memory.Episode) bool { return m.Ref == ranked.ID })
		switch {
		case i < 0:
		case best == 0:
			best = episodes[i].Key
		case ranked.Warrant != memory.WarrantEdge:
			if err := ProposeEdge(w, best, episodes[i].Key, traceID); err != nil {
				return err
			}
		}
	}
	return nil
}

// Pin puts a pin on the message with an id and restores it, or takes the pin off.
func (c *Consolidator) Pin(ctx context.Context, user journal.User, id string, pinned bool) error {
	var jobs []episodic.Job
	err := c.write(ctx, user, func(w *journal.Write) error {
		key, err := episodic.Identify(w.Tx, w.User, id)
		if err != nil {
			return valid.NotFound(err, "message", id)
		}
		if !pinned {
			return unpin(w, key)
		}
		if _, err = Reinforce(w, key, memory.Reinforcement{Kind: memory.PinnedByHand, Time: c.Now()}, ""); err == nil {
			jobs, err = c.restore(w, []memory.Key{key})
		}
		return err
	})
	if err == nil {
		c.encodeRestored(ctx, jobs)
	}
	return err
}
