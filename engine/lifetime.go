package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A lifetime decides who does the work that a write leaves behind: workers, or
// the engine's callers. A service that is never started works within their calls.
type lifetime interface {
	start()
	// feedServers precedes a count of what the servers lack.
	feedServers(context.Context)
	// finish precedes the closing of the store.
	finish(context.Context)
}

func lifetimeOf(e *Engine) lifetime {
	if e.cfg.ShortLived {
		return shortLived{e}
	}
	return longLived{e}
}

type longLived struct{ *Engine }

func (e longLived) start() {
	e.encoder.Start()
	e.sleeper.Start()
	if e.second != nil {
		e.tasks.Every(time.Second, "have the LLM read", e.second.RunOnce)
	}
	e.tasks.Every(2*time.Second, updateIndexes, e.minds.Keep)
	// Each receiver has a worker, so that a slow one delays no other.
	for _, r := range e.receivers {
		e.tasks.Every(time.Second, "deliver a webhook", func(ctx context.Context) error { return r.Deliver(ctx, e.db, e.now) })
	}
}

func (longLived) feedServers(context.Context) {}

func (e longLived) finish(ctx context.Context) { e.tasks.Warn(ctx, updateIndexes, e.minds.Keep(ctx)) }

const updateIndexes = "update the index files"

type shortLived struct{ *Engine }

// closeWait bounds each of the last steps of an engine.
const closeWait = 2 * time.Second

func (shortLived) start() {}

func (e shortLived) feedServers(ctx context.Context) { e.servers.SendFor(ctx, closeWait) }

func (e shortLived) finish(ctx context.Context) {
	for _, r := range e.receivers {
		e.tasks.Warn(ctx, "deliver a webhook", r.Deliver(ctx, e.db, e.now))
	}
	ctx = context.WithoutCancel(ctx)
	e.feedServers(ctx)
	// It takes the time that its own writes call for, which would else fall on the next process.
	e.tasks.Warn(ctx, updateIndexes, e.minds.Keep(ctx))
}

// Behind reports whether [Engine.CatchUp] has work to do for a user: messages
// that are not yet in every index or wait for a newer reader or the LLM, or a sleep that is due.
func (e *Engine) Behind(ctx context.Context, owner memory.Owner) (bool, error) {
	return read(ctx, e, owner.User, func(tx *sqldb.Tx, user journal.User) (bool, error) {
		if waiting, err := episodic.Newest(tx, user.ID, e.encoder.Stage(), 0, 1); len(waiting) > 0 || err != nil {
			return len(waiting) > 0, err
		}
		if outdated, err := episodic.OutdatedOf(tx, user.Owner(), e.encoder.ReaderVersion()); outdated > 0 || err != nil {
			return outdated > 0, err
		}
		if e.second != nil {
			if due, err := e.second.Due(tx); slices.Contains(due, user.ID) || err != nil {
				return err == nil, err
			}
		}
		return e.sleeper.Overdue(tx, user.ID)
	})
}

// CatchUp does what a ShortLived engine has no workers for: it encodes the
// backlog, lets the user sleep if that is due, and has any LLM read. It leaves
// what another process is at.
func (e *Engine) CatchUp(ctx context.Context, owner memory.Owner) error {
	if err := e.mayWrite(owner.User); err != nil {
		return err
	}
	err := e.catchUp(ctx, owner)
	if e.second != nil { // without the lock, so that no encoding waits for it
		err = errors.Join(err, e.second.RunOnce(ctx))
	}
	return err
}

func (e *Engine) catchUp(ctx context.Context, owner memory.Owner) error {
	unlock, err := e.db.TryLock(ctx, "catch-up")
	if unlock == nil {
		return err
	}
	defer unlock()
	user, err := e.user(ctx, owner.User)
	if err != nil {
		return err
	}
	e.minds.Note(user)
	if err = e.Flush(ctx); err == nil {
		err = e.sleeper.EmbedSummaries(ctx, user)
	}
	return errors.Join(err, e.sleeper.SleepIfOverdue(ctx, user.ID))
}

// resume finishes what processes that died have left, and erasures that
// waited for a reader: now, unless the caller has a deadline, and then every two seconds.
func (e *Engine) resume(ctx context.Context) {
	const batch, erasure = "finish an interrupted batch", "finish erasing"
	finishErasing := func(ctx context.Context, scrub func(context.Context) error) error {
		if err := cmp.Or(journal.PurgeAbandoned(ctx, e.db), e.minds.Scrub(ctx), scrub(ctx)); !errors.Is(err, sqldb.ErrBeingRead) {
			return err
		}
		return nil // health shows it
	}
	if _, hurried := ctx.Deadline(); !hurried {
		e.tasks.Warn(ctx, batch, e.finishBatches(ctx))
		e.tasks.Warn(ctx, erasure, finishErasing(ctx, e.db.TryScrub))
	}
	e.tasks.Every(2*time.Second, batch, e.finishBatches)
	e.tasks.Every(2*time.Second, erasure, func(ctx context.Context) error { return finishErasing(ctx, e.db.Scrub) })
}
