package consolidation

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Importance explains how strong a message is, and how that will decay.
func (c *Consolidator) Importance(ctx context.Context, user journal.User, episode memory.Episode, now time.Time) (memory.Importance, error) {
	prospects, share, err := c.foresee(ctx, user, now, func(*sqldb.Tx) ([]memory.Key, error) { return []memory.Key{episode.Key}, nil })
	if err != nil || len(prospects) == 0 {
		return memory.Importance{}, cmp.Or(err, valid.NotFound(memory.ErrNotFound, "message", episode.ID))
	}
	m, err := c.Minds.Hold(ctx, user, UsagePart, semantic.LedgerPart)
	if err != nil {
		return memory.Importance{}, err
	}
	defer m.Release()
	worth := UsagePart.Of(m).Worth(semantic.LedgerPart.Of(m).Views().At(now), episode)
	return prospects[0].show(worth, share, now), nil
}

func rounded(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func showImportance(e memory.Episode, worth importance.Memory, peopleShare float64, now time.Time) memory.Importance {
	parts := worth.Parts(now)
	shown := memory.Importance{
		ID: e.ID, Text: excerpt(e.Text), Time: e.Time, Kind: string(worth.Kind), Project: e.Project, Archived: e.Archived, Pinned: worth.Pinned,
		Importance: rounded(parts.Importance()), Strength: rounded(worth.Strength(now)),
		Threshold:    rounded(worth.Kind.Threshold(peopleShare)),
		HalfLifeDays: rounded(worth.HalfLife().Hours() / 24),
	}
	for i, weight := range importance.Weights() {
		shown.Parts = append(shown.Parts, memory.ImportancePart{Name: importance.PartNames[i], Value: rounded(parts[i]), Weight: weight})
	}
	return shown
}

// curveOf replays a message's reinforcements, from when it was said until some half-lives past now.
// Each, like its latest repeat, has a point just before it and one at it, so that the curve jumps there.
func curveOf(worth importance.Memory, said, now time.Time, history []memory.Reinforcement) []memory.CurvePoint {
	const points, halfLives, farthest = 60, 4, 5 * 365 * 24 * time.Hour
	end := max(said.Unix(), now.Unix()) + int64(min(halfLives*min(worth.HalfLife(), farthest), farthest).Seconds())
	var times []time.Time
	for i := range int64(points) {
		// They lie closer early on, where the curve bends.
		times = append(times, time.Unix(said.Unix()+(end-said.Unix())*i*i/(points-1)/(points-1), 0))
	}
	for _, r := range history[max(0, len(history)-points):] {
		if !r.Pending && r.Time.After(said) {
			times = append(times, r.Time.Add(-time.Second), r.Time)
		}
	}
	lastSaid := worth.Said
	if lastSaid.After(said) {
		times = append(times, lastSaid.Add(-time.Second), lastSaid)
	}
	slices.SortFunc(times, time.Time.Compare)
	curve := make([]memory.CurvePoint, len(times))
	for i, at := range times {
		if worth.Uses, worth.Said = (importance.Uses{}), lastSaid; at.Before(lastSaid) {
			worth.Said = said
		}
		for _, r := range history {
			if !r.Pending && !r.Time.After(at) {
				worth.Add(r.Kind, r.Time)
			}
		}
		curve[i] = memory.CurvePoint{Time: valid.Writable(at.In(said.Location())), Strength: rounded(worth.Strength(at))}
	}
	return curve
}

// Strengths returns a page of a user's messages by their strength. Its cursor is the next position.
func (c *Consolidator) Strengths(ctx context.Context, user journal.User, now time.Time, l memory.StrengthListing, from, limit int) (memory.Page[memory.Importance], error) {
	page := memory.Page[memory.Importance]{Items: []memory.Importance{}}
	ranked, err := c.byStrength(ctx, user, now, l.Project)
	if l.Weakest {
		slices.Reverse(ranked)
	}
	if ranked = ranked[min(from, len(ranked)):]; len(ranked) > limit {
		ranked, page.Next = ranked[:limit], strconv.Itoa(from+limit)
	}
	if err != nil {
		return page, err
	}
	keys := each.Map(ranked, func(r weighed) memory.Key { return r.key })
	err = c.DB.Read(ctx, func(tx *sqldb.Tx) error {
		share, err := c.peopleShare(tx, user)
		if err != nil {
			return err
		}
		episodes, err := episodic.ByKey(tx, user, keys)
		for _, r := range ranked {
			if episode, found := episodes[r.key]; found {
				page.Items = append(page.Items, showImportance(episode, *r.worth, share, now))
			}
		}
		return err
	})
	return page, err
}

type weighed struct {
	key      memory.Key
	worth    *importance.Memory
	strength float64
}

func (c *Consolidator) byStrength(ctx context.Context, user journal.User, now time.Time, project string) ([]weighed, error) {
	messages, err := c.Index.Messages(ctx, user)
	if err != nil {
		return nil, err
	}
	m, err := c.Minds.Hold(ctx, user, UsagePart, semantic.LedgerPart)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	usage, facts, all := UsagePart.Of(m), semantic.LedgerPart.Of(m).Views().At(now), make([]weighed, 0, len(messages))
	for _, message := range messages {
		if project == "" || (memory.Filter{Project: project}).Sees(message.Project) {
			worth := usage.Worth(facts, message)
			all = append(all, weighed{message.Key, &worth, worth.Strength(now)})
		}
	}
	slices.SortFunc(all, func(a, b weighed) int { return cmp.Or(cmp.Compare(b.strength, a.strength), cmp.Compare(b.key, a.key)) })
	return all, nil
}
