// Package growth works out from the record how a user's memory has grown.
package growth

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

// steps is how many parts a history is cut into: once by time, and once
// by amount, so that both a long silence and a busy day keep their shape.
const steps = 80

// Of returns the size of each layer of a user's memory over time, with the facts as they stand now.
func Of(ctx context.Context, db *sqldb.DB, minds *mind.Cache, user journal.User, now time.Time) (memory.Growth, error) {
	var g growth
	err := db.Read(ctx, func(tx *sqldb.Tx) error {
		return cmp.Or(g.addSleeps(tx, user), g.addMessages(tx, user), g.addFades(tx, user), g.addSummaries(tx, user), g.addEdges(tx, user))
	})
	if err == nil && user.ID != 0 {
		err = g.addLearned(ctx, minds, user, now)
	}
	if err != nil {
		return memory.Growth{}, err
	}
	return memory.Growth{Points: g.points(), Sleeps: each.Map(g.sleeps, utc)}, nil
}

func utc(micros int64) time.Time { return valid.Writable(time.UnixMicro(micros).UTC()) }

// A growth is the changes that made a user's memory. Its times are Unix microseconds.
type growth struct {
	changes []change
	sleeps  []int64 // in order
}

type change struct {
	at    int64
	apply func(p *memory.GrowthPoint, n int)
	n     int
}

func (g *growth) add(at int64, n int, apply func(*memory.GrowthPoint, int)) {
	g.changes = append(g.changes, change{at, apply, n})
}

func (g *growth) addSleeps(tx *sqldb.Tx, user journal.User) error {
	reports, err := consolidation.Reports(tx, user.ID)
	for _, r := range reports {
		if !r.Undone && r.Contract.OK {
			g.sleeps = append(g.sleeps, r.Now.UnixMicro())
			g.add(r.Now.UnixMicro(), 0, func(*memory.GrowthPoint, int) {})
		}
	}
	slices.Sort(g.sleeps)
	return err
}

// addMessages counts each message at its active length. addFades adds what it has lost.
func (g *growth) addMessages(tx *sqldb.Tx, user journal.User) error {
	begun := map[string]int64{}
	err := tx.Each(`SELECT at, chars, session FROM messages WHERE user_id = ?`, []any{user.ID}, sqldb.Three(func(at int64, chars int, session string) {
		g.add(at, chars, func(p *memory.GrowthPoint, n int) {
			p.Messages, p.SaidChars, p.ActiveChars = p.Messages+1, p.SaidChars+n, p.ActiveChars+n
		})
		if first, seen := begun[session]; session != "" && (!seen || at < first) {
			begun[session] = at
		}
	}))
	for _, at := range begun {
		g.add(at, 1, func(p *memory.GrowthPoint, n int) { p.Sessions += n })
	}
	return err
}

func (g *growth) addFades(tx *sqldb.Tx, user journal.User) error {
	return tx.Each(`SELECT m.at, f.at, a.chars - m.chars, LENGTH(f.gist) FROM fades f
		JOIN archive a ON a.user_id = f.user_id AND a.key = f.key
		JOIN messages m ON m.user_id = f.user_id AND m.key = f.key
		WHERE f.user_id = ? AND f.prior = 0`, []any{user.ID}, sqldb.Four(func(said, faded int64, lost, gist int) {
		g.add(said, lost, func(p *memory.GrowthPoint, n int) { p.SaidChars, p.ActiveChars = p.SaidChars+n, p.ActiveChars+n })
		g.add(max(said, faded), gist-lost, func(p *memory.GrowthPoint, n int) { p.Archived, p.ActiveChars = p.Archived+1, p.ActiveChars+n })
	}))
}

// addSummaries shares the summaries' indexed length equally among them.
func (g *growth) addSummaries(tx *sqldb.Tx, user journal.User) error {
	since, err := sqldb.Column[int64](tx, `SELECT since FROM summaries WHERE user_id = ? AND retired = 0 AND text <> '' ORDER BY since`, user.ID)
	if err != nil || len(since) == 0 {
		return err
	}
	_, chars, err := semantic.CountSummaries(tx, user.Owner())
	for i, at := range since {
		if next, _ := slices.BinarySearch(g.sleeps, at); next < len(g.sleeps) {
			at = g.sleeps[next]
		}
		g.add(at, (chars+i)/len(since), func(p *memory.GrowthPoint, n int) { p.Summaries, p.ActiveChars = p.Summaries+1, p.ActiveChars+n })
	}
	return err
}

func (g *growth) addEdges(tx *sqldb.Tx, user journal.User) error {
	first := map[memory.Relation]int64{}
	err := graphmem.Changed(tx, journal.Delta{User: user}, func(s graphmem.Source) {
		for _, r := range s.Relations {
			if at, seen := first[r]; !graphmem.Loose(r.Type) && (!seen || s.Time.UnixMicro() < at) {
				first[r] = s.Time.UnixMicro()
			}
		}
	})
	for _, at := range first {
		g.add(at, 1, func(p *memory.GrowthPoint, n int) { p.Edges += n })
	}
	return err
}

// addLearned adds facts and procedures, which have no rows of their own.
func (g *growth) addLearned(ctx context.Context, minds *mind.Cache, user journal.User, now time.Time) error {
	m, err := minds.Hold(ctx, user, semantic.LedgerPart, procedural.BookPart)
	if err != nil {
		return err
	}
	defer m.Release()
	countFact := func(p *memory.GrowthPoint, n int) { p.Facts += n }
	semantic.LedgerPart.Of(m).Views().At(now).Lives(func(from, until time.Time, holds bool) {
		g.add(from.UnixMicro(), 1, countFact)
		if !holds {
			g.add(max(from.UnixMicro(), until.UnixMicro()), -1, countFact)
		}
	})
	for _, since := range procedural.BookPart.Of(m).Since() {
		g.add(since.UnixMicro(), 1, func(p *memory.GrowthPoint, n int) { p.Procedures += n })
	}
	return nil
}

// points adds the changes up. It keeps a point at each step, and on both sides of each sleep.
func (g *growth) points() []memory.GrowthPoint {
	points := []memory.GrowthPoint{}
	if len(g.changes) == 0 {
		return points
	}
	slices.SortFunc(g.changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var (
		p        memory.GrowthPoint
		last     = len(g.changes) - 1
		timeStep = (g.changes[last].at - g.changes[0].at) / steps
		keptAt   int64
		keptN    int
	)
	keep := func(at int64, n int) {
		p.Time, keptAt, keptN = utc(at), at, n
		points = append(points, p)
	}
	for i, c := range g.changes {
		_, sleep := slices.BinarySearch(g.sleeps, c.at)
		// Without the point before it, a jump would be drawn as a slope.
		if i > 0 && c.at-1 > keptAt && c.at > g.changes[i-1].at && (sleep || c.at-g.changes[i-1].at > timeStep) {
			keep(c.at-1, i)
		}
		c.apply(&p, c.n)
		if i < last && g.changes[i+1].at == c.at {
			continue
		}
		if i == last || sleep || len(points) == 0 || c.at-keptAt > timeStep || i-keptN > last/steps {
			keep(c.at, i)
		}
	}
	return points
}
