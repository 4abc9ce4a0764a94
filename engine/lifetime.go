package engine

import (
	"context"
	"time"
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
	// Each receiver has a worker, so that a slow one delays no other.
	for _, r := range e.receivers {
		e.tasks.Every(time.Second, "deliver a webhook", func(ctx context.Context) error { return r.Deliver(ctx, e.db, e.now) })
	}
}

func (longLived) feedServers(context.Context) {}
func (longLived) finish(context.Context)      {}

type shortLived struct{ *Engine }

// closeWait bounds each of the last steps of an engine.
const closeWait = 2 * time.Second

func (shortLived) start() {}

func (e shortLived) feedServers(ctx context.Context) { e.servers.SendFor(ctx, closeWait) }

func (e shortLived) finish(ctx context.Context) {
	for _, r := range e.receivers {
		e.warn(ctx, "deliver a webhook", r.Deliver(ctx, e.db, e.now))
	}
	e.feedServers(context.WithoutCancel(ctx))
}
