package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/memory"
)

// Feedback records which evidence helped and which misled. That changes ranking
// at once. A message that helped comes back from the archive.
func (e *Engine) Feedback(ctx context.Context, f memory.Feedback) (noted memory.Noted, err error) {
	if err := cmp.Or(e.mayWrite(f.User), checkName("trace_id", f.TraceID, false), checkTime("time", f.Time)); err != nil {
		return noted, err
	}
	if len(f.Used)+len(f.Wrong) == 0 {
		return noted, invalid("used", "it is empty, and so is wrong; give the id of some evidence in either")
	}
	f.Time = cmp.Or(f.Time, e.now())
	if f.TraceID != "" {
		e.retriever.SaveLog(ctx)
	}
	if user, err := e.user(ctx, f.User); err != nil || user.ID == 0 {
		return memory.Noted{Missing: slices.Concat(f.Used, f.Wrong)}, err
	}
	var jobs []episodic.Job
	err = e.write(ctx, f.User, func(w *journal.Write) (err error) {
		noted, jobs, err = e.noteFeedback(w, f)
		return err
	})
	if err != nil {
		return memory.Noted{}, err
	}
	e.encodeRestored(ctx, jobs)
	return noted, nil
}

func (e *Engine) noteFeedback(w *journal.Write, f memory.Feedback) (noted memory.Noted, jobs []episodic.Job, err error) {
	used, missing, err := findKeys(w.Tx, w.User, "used", f.Used)
	if err != nil {
		return noted, nil, err
	}
	wrong, alsoMissing, err := findKeys(w.Tx, w.User, "wrong", f.Wrong)
	if err != nil {
		return noted, nil, err
	}
	if slices.ContainsFunc(wrong, func(key memory.Key) bool { return slices.Contains(used, key) }) {
		return noted, nil, invalid("wrong", "it names a message that used names too; give each in one of them")
	}
	occasion := cmp.Or(f.TraceID, ids.New("f"))
	for i, key := range slices.Concat(used, wrong) {
		r := memory.Reinforcement{Kind: memory.Used, Time: f.Time}
		if i >= len(used) {
			r.Kind = memory.Wrong
		}
		if _, err := consolidation.Reinforce(w, key, r, occasion); err != nil {
			return noted, nil, err
		}
	}
	if err := proposeEdges(w, f.TraceID, used); err != nil {
		return noted, nil, err
	}
	jobs, err = e.restore(w, used)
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
			if err := consolidation.ProposeEdge(w, best, episodes[i].Key, traceID); err != nil {
				return err
			}
		}
	}
	return nil
}

// PinMessage keeps a whole message from fading, and brings it back if it has.
// Unlike a pinned fact, it enters the block only where it is relevant.
func (e *Engine) PinMessage(ctx context.Context, item memory.Item) (memory.Importance, error) {
	return e.markMessage(ctx, item, func(w *journal.Write, key memory.Key) ([]episodic.Job, error) {
		if _, err := consolidation.Reinforce(w, key, memory.Reinforcement{Kind: memory.PinnedByHand, Time: e.now()}, ""); err != nil {
			return nil, err
		}
		return e.restore(w, []memory.Key{key})
	})
}

// UnpinMessage undoes [Engine.PinMessage].
func (e *Engine) UnpinMessage(ctx context.Context, item memory.Item) (memory.Importance, error) {
	return e.markMessage(ctx, item, func(w *journal.Write, key memory.Key) ([]episodic.Job, error) {
		return nil, consolidation.Unpin(w, key)
	})
}

func (e *Engine) markMessage(ctx context.Context, item memory.Item, mark func(*journal.Write, memory.Key) ([]episodic.Job, error)) (memory.Importance, error) {
	var jobs []episodic.Job
	err := e.write(ctx, item.User, func(w *journal.Write) error {
		episode, err := findMessage(w.Tx, w.User, item.ID)
		if err == nil {
			jobs, err = mark(w, episode.Key)
		}
		return err
	})
	if err != nil {
		return memory.Importance{}, err
	}
	e.encodeRestored(ctx, jobs)
	return e.Importance(ctx, memory.Weighing{Item: item})
}
