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
	"github.com/rem-rag/remrag/semantic"
)

var usagePart = &part{
	reset:   func(m *mind) { m.usage = new(consolidation.Usage) },
	bytes:   func(m *mind) int { return m.usage.Bytes() },
	catchUp: func(m *mind, tx *sqldb.Tx, d journal.Delta) error { return m.usage.CatchUp(tx, d) },
}

func deriveScores(_ context.Context, _ journal.User, batch []encoded) (func(*journal.Write) error, error) {
	scores := make([]consolidation.Score, len(batch))
	for i, m := range batch {
		scores[i] = consolidation.ScoreOf(m.Message)
	}
	return func(w *journal.Write) error {
		for i, m := range batch {
			if err := consolidation.SaveScore(w, m.Key, scores[i]); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// worthOf returns a message's worth, with what its facts add. m holds usage and facts.
func (m *mind) worthOf(facts semantic.Views, e memory.Episode) importance.Memory {
	worth := m.usage.Of(e)
	if worth.Pinned {
		worth.Kind = importance.Rule
	}
	for _, f := range facts.Footings(e.Key) {
		if !f.Holds() {
			continue
		}
		if f.Kind == memory.FactRule || f.Pinned {
			worth.Kind = importance.Rule
		} else if worth.Kind != importance.Rule {
			worth.Kind = importance.Fact
		}
		worth.Open = worth.Open || f.Kind == memory.FactGoal || f.Kind == memory.FactCommitment
	}
	return worth
}

func gatherStrength(_ context.Context, a *asking) error {
	facts := a.mind.facts.Views()
	a.Strength = func(key memory.Key) float64 {
		doc, _ := a.mind.index.Doc(key)
		if doc.Layer == memory.LayerSemantic {
			return 0.5 // it has no history of its own
		}
		return a.mind.worthOf(facts, doc.Episode).Standing(a.Query.Now)
	}
	return nil
}

// mergedSources is how many of its duplicates an item of evidence names.
const mergedSources = 4

// addMergedSources names, beside each message of the evidence, the first that were merged into it.
func (a *asking) addMergedSources(evidence []memory.Evidence) {
	if !a.uses(memory.SignalImportance) {
		return
	}
	for i := range evidence {
		item := &evidence[i]
		for _, key := range a.mind.usage.Repeats(item.Key, mergedSources) {
			doc, found := a.mind.index.Doc(key)
			if found && a.Query.Filter().Admits(doc.Project, doc.Tags, doc.Time) && (a.Only == nil || a.Only[key]) &&
				len(item.Sources) <= mergedSources && !slices.Contains(item.Sources, doc.ID) {
				item.Sources = append(item.Sources, doc.ID)
			}
		}
	}
}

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
	e.warn(ctx, "save traces", e.flushTraces(ctx))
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
	m, err := e.hold(ctx, user, usagePart, factsPart)
	if err != nil {
		return memory.Importance{}, err
	}
	defer m.release()
	now, worth := cmp.Or(w.Now, e.now()), m.worthOf(m.facts.Views(), episode)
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
	m, err := e.hold(ctx, user, wordsPart, usagePart, factsPart)
	if err != nil {
		return nil, err
	}
	defer m.release()
	var all []weighed
	facts := m.facts.Views()
	for key := range user.LastKey {
		if doc, found := m.index.Doc(key + 1); found && doc.Layer != memory.LayerSemantic {
			worth := m.worthOf(facts, doc.Episode)
			all = append(all, weighed{doc.Key, worth, worth.Strength(now)})
		}
	}
	slices.SortFunc(all, func(a, b weighed) int { return cmp.Or(cmp.Compare(b.strength, a.strength), cmp.Compare(b.key, a.key)) })
	return all, nil
}
