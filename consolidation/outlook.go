package consolidation

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// foreseen is how many messages [Consolidator.Fading] weighs of those that a pass has given
// a date, the soonest first, and how many of those that none has seen, the slightest first.
const foreseen = 1000

// A prospect is a message with what sleep will next do to it.
type prospect struct {
	*Memory
	memory.Outlook
	history []memory.Reinforcement
	// fading is the worth of the strongest passage that goes then.
	fading importance.Memory
}

// Fading returns a page of the messages that fade next. Its cursor is the next position.
func (c *Consolidator) Fading(ctx context.Context, user journal.User, now time.Time, l memory.FadeListing, from, limit int) (memory.Page[memory.Importance], error) {
	prospects, share, err := c.foresee(ctx, user, now, func(tx *sqldb.Tx) ([]memory.Key, error) {
		const admitted = `SELECT i.key FROM importance i CROSS JOIN messages m WHERE m.user_id = i.user_id AND m.key = i.key AND i.user_id = ?
			AND m.text <> '' AND (? = '' OR m.project IN ('', ?)) AND (? = '' OR m.role = ?) AND `
		args := []any{user.ID, l.Project, l.Project, string(l.Role), string(l.Role), atOnce}
		undated, err := sqldb.Column[memory.Key](tx, admitted+`i.due <= ? ORDER BY i.content, i.key LIMIT ?`, append(args, foreseen)...)
		if err != nil {
			return nil, err
		}
		dated, err := sqldb.Column[memory.Key](tx, admitted+`i.due > ? AND i.due < ? ORDER BY i.due, i.key LIMIT ?`, append(args, int64(never), foreseen)...)
		return append(undated, dated...), err
	})
	prospects = slices.DeleteFunc(prospects, func(p prospect) bool { return p.Fades.IsZero() })
	slices.SortFunc(prospects, func(a, b prospect) int { return cmp.Or(a.Fades.Compare(b.Fades), cmp.Compare(a.Key, b.Key)) })
	page := memory.Page[memory.Importance]{Items: []memory.Importance{}}
	if prospects = prospects[min(from, len(prospects)):]; len(prospects) > limit {
		prospects, page.Next = prospects[:limit], strconv.Itoa(from+limit)
	}
	for _, p := range prospects {
		for i := range p.history {
			p.history[i].Pending = false // the sleep that archives it counts them first
		}
		page.Items = append(page.Items, p.show(p.fading, share, now))
	}
	return page, err
}

// show describes p by a worth, which is its own or a passage's.
func (p prospect) show(worth importance.Memory, peopleShare float64, now time.Time) memory.Importance {
	shown := showImportance(p.Episode, worth, peopleShare, now)
	shown.Outlook, shown.Reinforcements, shown.Curve = p.Outlook, p.history, curveOf(worth, p.Time, now, p.history)
	return shown
}

// foresee weighs the chosen messages as a pass would.
func (c *Consolidator) foresee(ctx context.Context, user journal.User, now time.Time, choose func(*sqldb.Tx) ([]memory.Key, error)) (prospects []prospect, peopleShare float64, err error) {
	var memories []*Memory
	dues, histories := map[memory.Key]int64{}, map[memory.Key][]memory.Reinforcement{}
	err = c.DB.Read(ctx, func(tx *sqldb.Tx) error {
		keys, err := choose(tx)
		if err != nil {
			return err
		}
		if memories, err = readMemories(tx, user, keys); err != nil {
			return err
		}
		if peopleShare, err = c.peopleShare(tx, user); err != nil {
			return err
		}
		return cmp.Or(
			journal.EachOf(tx, `SELECT key, due FROM importance`, user.ID, keys, sqldb.Two(func(key memory.Key, due int64) { dues[key] = due })),
			journal.EachOf(tx, selectReinforcements, user.ID, keys, func(row sqldb.Row) error {
				n, err := scanNoted(row)
				histories[n.Key] = append(histories[n.Key], n.Reinforcement)
				return err
			}))
	})
	if err = cmp.Or(err, c.appraise(ctx, user, now, memories)); err != nil {
		return nil, 0, err
	}
	tasks, err := c.Sessions.Tasks(ctx, user.ID)
	c.Tasks.Warn(ctx, "read the task state, which may keep a message from fading", err)
	items := taskItems(tasks)
	return each.Map(memories, func(m *Memory) prospect {
		p := prospect{Memory: m, history: histories[m.Key]}
		slices.SortFunc(p.history, func(a, b memory.Reinforcement) int {
			return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Kind, b.Kind))
		})
		for _, r := range p.history {
			if r.Pending {
				m.Worth.Add(r.Kind, r.Time)
			}
		}
		p.lookAhead(now, cmp.Or(dues[m.Key], unseen), m.Worth.Kind.Threshold(peopleShare), items)
		return p
	}), peopleShare, nil
}

// stays are the reasons for which a passage does not fade. Of several, the first is given.
var stays = []string{"pinned", "rule", "fact", "task", "long", "strong", "faded"}

// lookAhead finds the outlook by the rules of [planner.fade]. No pass looks at the message before it is due.
func (p *prospect) lookAhead(now time.Time, due int64, threshold float64, taskItems []string) {
	type fate struct {
		scoredPassage
		at time.Time
	}
	var fates []fate
	passages, reasons := p.scoredPassages(), map[string]bool{"pinned": p.Worth.Pinned, "faded": true}
	handle, mentioned, active := p.handle(passages), mentions(p.Text, taskItems), 0
	for i, passage := range passages {
		if !slices.ContainsFunc(p.Kept, passage.Overlaps) {
			continue
		}
		active++
		switch at, fades := passage.given(p.Worth).FadesAt(threshold); {
		case p.protected(passage.Span):
			reasons["fact"], reasons["rule"] = true, slices.ContainsFunc(p.Footings, func(f semantic.Footing) bool { return f.Kind == memory.FactRule && f.Holds() })
		case fades && i == handle:
			reasons["long"] = true
		case fades && slices.ContainsFunc(mentioned, passage.Overlaps):
			reasons["task"] = true
		case !fades || due == never:
			reasons["strong"] = true
		default:
			fates = append(fates, fate{passage, time.UnixMicro(max(at.UnixMicro(), due)).UTC()})
		}
	}
	if fates == nil {
		p.Stays = stays[slices.IndexFunc(stays, func(reason string) bool { return reasons[reason] })]
		return
	}
	p.Fades = slices.MinFunc(fates, func(a, b fate) int { return a.at.Compare(b.at) }).at
	fates = slices.DeleteFunc(fates, func(f fate) bool { return f.at.After(p.Fades) && f.at.After(now) })
	strongest := slices.MaxFunc(fates, func(a, b fate) int { return cmp.Compare(a.content, b.content) })
	if p.fading = strongest.given(p.Worth); len(fates) < active {
		p.Part = excerpt(p.Text[strongest.Start:strongest.End])
	}
}
