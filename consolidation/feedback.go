package consolidation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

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
