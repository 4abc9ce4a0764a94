package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Feedback records which evidence helped and which misled. That changes ranking
// at once. A message that helped comes back from the archive.
func (e *Engine) Feedback(ctx context.Context, f memory.Feedback) (memory.Noted, error) {
	user, err := e.writer(ctx, f.User)
	if err := cmp.Or(err, valid.Name("trace_id", f.TraceID, false), valid.Time("time", f.Time)); err != nil {
		return memory.Noted{}, err
	}
	if len(f.Used)+len(f.Wrong) == 0 {
		return memory.Noted{}, valid.Errorf("used", "it is empty, and so is wrong; give the id of some evidence in either")
	}
	if f.Time = cmp.Or(f.Time, e.now()); f.TraceID != "" {
		e.retriever.SaveLog(ctx)
	}
	if user.ID == 0 {
		return memory.Noted{Missing: slices.Concat(f.Used, f.Wrong)}, nil
	}
	return e.sleeper.Feedback(ctx, user, f)
}

// PinMessage keeps a whole message from fading, and brings it back if it has.
// Unlike a pinned fact, it enters the block only where it is relevant.
func (e *Engine) PinMessage(ctx context.Context, item memory.Item) (memory.Importance, error) {
	return e.pin(ctx, item, true)
}

// UnpinMessage undoes [Engine.PinMessage].
func (e *Engine) UnpinMessage(ctx context.Context, item memory.Item) (memory.Importance, error) {
	return e.pin(ctx, item, false)
}

func (e *Engine) pin(ctx context.Context, item memory.Item, pinned bool) (memory.Importance, error) {
	user, err := e.writer(ctx, item.User)
	if err = cmp.Or(err, valid.Name("id", item.ID, true)); err == nil {
		err = e.sleeper.Pin(ctx, user, item.ID, pinned)
	}
	if err != nil {
		return memory.Importance{}, err
	}
	return e.Importance(ctx, memory.Weighing{Item: item})
}

// Importance explains how strong a message is, and how that will decay.
func (e *Engine) Importance(ctx context.Context, w memory.Weighing) (memory.Importance, error) {
	if err := valid.Time("now", w.Now); err != nil {
		return memory.Importance{}, err
	}
	e.retriever.SaveLog(ctx)
	var user journal.User
	episode, err := read(ctx, e, w.User, func(tx *sqldb.Tx, found journal.User) (memory.Episode, error) {
		user = found
		return findMessage(tx, user, w.ID)
	})
	if err != nil {
		return memory.Importance{}, err
	}
	return e.sleeper.Importance(ctx, user, episode, cmp.Or(w.Now, e.now()))
}

// Strengths returns a user's messages by their strength.
func (e *Engine) Strengths(ctx context.Context, l memory.StrengthListing) (memory.Page[memory.Importance], error) {
	limit, err := pageSize(l.Paging)
	from, badCursor := parseOffset(l.Cursor)
	if err := cmp.Or(err, badCursor, valid.Time("now", l.Now)); err != nil {
		return pageOf[memory.Importance](nil), err
	}
	user, err := e.user(ctx, l.User)
	if err != nil || user.ID == 0 {
		return pageOf[memory.Importance](nil), err
	}
	return e.sleeper.Strengths(ctx, user, cmp.Or(l.Now, e.now()), l.Weakest, from, limit)
}
