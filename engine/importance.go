package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
)

// Importance explains how strong a message is, and how that will decay.
func (e *Engine) Importance(ctx context.Context, w memory.Weighing) (memory.Importance, error) {
	if err := checkTime("now", w.Now); err != nil {
		return memory.Importance{}, err
	}
	var (
		user    journal.User
		episode memory.Episode
		noted   []consolidation.Noted
		sizes   episodic.Sizes
	)
	e.retriever.SaveLog(ctx)
	err := e.read(ctx, w.User, func(tx *sqldb.Tx, found journal.User) (err error) {
		if episode, err = findMessage(tx, found, w.ID); err != nil {
			return err
		}
		user = found
		if sizes, err = episodic.Measure(tx, user.ID); err != nil {
			return err
		}
		noted, err = consolidation.Reinforcements(tx, user.ID, episode.Key)
		return err
	})
	if err != nil {
		return memory.Importance{}, err
	}
	m, err := e.minds.Hold(ctx, user, consolidation.UsagePart, semantic.LedgerPart)
	if err != nil {
		return memory.Importance{}, err
	}
	defer m.Release()
	now := cmp.Or(w.Now, e.now())
	worth := consolidation.UsagePart.Of(m).Worth(semantic.LedgerPart.Of(m).Views().At(now), episode)
	shown := showImportance(episode, worth, sizes, now)
	for _, n := range noted {
		shown.Reinforcements = append(shown.Reinforcements, n.Reinforcement)
	}
	shown.Curve = curveOf(worth, episode.Time, now, shown.Reinforcements)
	return shown, nil
}

func rounded(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func showImportance(e memory.Episode, worth importance.Memory, sizes episodic.Sizes, now time.Time) memory.Importance {
	parts := worth.Parts(now)
	shown := memory.Importance{
		ID: e.ID, Text: excerpt(e.Text), Time: e.Time, Kind: string(worth.Kind), Archived: e.Archived, Pinned: worth.Pinned,
		Importance: rounded(parts.Importance()), Strength: rounded(worth.Strength(now)),
		Threshold:    rounded(worth.Kind.Threshold(sizes.PeopleShare())),
		HalfLifeDays: rounded(worth.HalfLife().Hours() / 24),
	}
	for i, weight := range importance.Weights() {
		shown.Parts = append(shown.Parts, memory.ImportancePart{Name: importance.PartNames[i], Value: rounded(parts[i]), Weight: weight})
	}
	return shown
}

// curveOf replays a message's reinforcements, from when it was said until some half-lives past now.
func curveOf(worth importance.Memory, said, now time.Time, history []memory.Reinforcement) []memory.CurvePoint {
	const points, halfLives, farthest = 60, 4, 5 * 365 * 24 * time.Hour
	end := max(said.Unix(), now.Unix()) + int64(min(halfLives*min(worth.HalfLife(), farthest), farthest).Seconds())
	curve := make([]memory.CurvePoint, points)
	for i := range curve {
		at := time.Unix(said.Unix()+(end-said.Unix())*int64(i)/(points-1), 0).In(said.Location())
		worth.Uses = importance.Uses{}
		for _, r := range history {
			if !r.Pending && !r.Time.After(at) {
				worth.Add(r.Kind, r.Time)
			}
		}
		curve[i] = memory.CurvePoint{Time: at, Strength: rounded(worth.Strength(at))}
	}
	return curve
}

// Strengths returns a user's messages by their strength.
func (e *Engine) Strengths(ctx context.Context, l memory.StrengthListing) (memory.Page[memory.Importance], error) {
	page := pageOf[memory.Importance](nil)
	limit, err := pageSize(l.Paging)
	from, badCursor := parseOffset(l.Cursor)
	if err := cmp.Or(err, badCursor, checkTime("now", l.Now)); err != nil {
		return page, err
	}
	user, err := e.user(ctx, l.User)
	if err != nil || user.ID == 0 {
		return page, err
	}
	now := cmp.Or(l.Now, e.now())
	ranked, err := e.byStrength(ctx, user, now)
	if l.Weakest {
		slices.Reverse(ranked)
	}
	if ranked = ranked[min(from, len(ranked)):]; len(ranked) > limit {
		ranked, page.Next = ranked[:limit], strconv.Itoa(from+limit)
	}
	if err != nil {
		return page, err
	}
	keys := make([]memory.Key, len(ranked))
	for i, r := range ranked {
		keys[i] = r.key
	}
	err = e.db.Read(ctx, func(tx *sqldb.Tx) error {
		sizes, err := episodic.Measure(tx, user.ID)
		if err != nil {
			return err
		}
		episodes, err := episodic.ByKey(tx, user, keys)
		for _, r := range ranked {
			if episode, found := episodes[r.key]; found {
				page.Items = append(page.Items, showImportance(episode, r.worth, sizes, now))
			}
		}
		return err
	})
	return page, err
}

type weighed struct {
	key      memory.Key
	worth    importance.Memory
	strength float64
}

func (e *Engine) byStrength(ctx context.Context, user journal.User, now time.Time) ([]weighed, error) {
	m, err := e.minds.Hold(ctx, user, retrieval.IndexPart, consolidation.UsagePart, semantic.LedgerPart)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	var all []weighed
	facts := semantic.LedgerPart.Of(m).Views().At(now)
	for key := range user.LastKey {
		if doc, found := retrieval.IndexPart.Of(m).Doc(key + 1); found && doc.Layer != memory.LayerSemantic {
			worth := consolidation.UsagePart.Of(m).Worth(facts, doc.Episode)
			all = append(all, weighed{doc.Key, worth, worth.Strength(now)})
		}
	}
	slices.SortFunc(all, func(a, b weighed) int { return cmp.Or(cmp.Compare(b.strength, a.strength), cmp.Compare(b.key, a.key)) })
	return all, nil
}
