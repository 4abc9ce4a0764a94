package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// feeders keep the servers in step with the record. One is nil if its layer is embedded.
type feeders struct {
	vectors, graph *outbox.Feeder
	// indexes is those two, and all adds the one for working memory.
	indexes, all []*outbox.Feeder
	// started is false for a store that Open has refused.
	started bool
}

// attachServers asks nothing of them, so a store opens while one is down.
func (e *Engine) attachServers(ctx context.Context) error {
	fs := &e.feeders
	add := func(sink outbox.Sink, server outbox.Server) *outbox.Feeder {
		f := outbox.NewFeeder(e.db, sink, server, e.cfg.ServerTimeout)
		fs.all = append(fs.all, f)
		return f
	}
	if e.cfg.Vectors != nil {
		fs.vectors = add(outbox.Vectors, &vectorIndex{Server: e.cfg.Vectors, db: e.db})
	}
	if e.cfg.Graph != nil {
		fs.graph = add(outbox.Graph, graphIndex{e.cfg.Graph})
	}
	fs.indexes = slices.Clone(fs.all)
	if store := e.cfg.Working; store != nil {
		e.cfg.Working = guardedStore{store, add(outbox.Working, workingServer{store}).Link}
	}
	for _, f := range fs.all {
		if err := f.Sink.Register(ctx, e.db); err != nil {
			return err
		}
	}
	return nil
}

// together runs fn for each feeder at once, so that one that hangs delays no other.
func together(fs []*outbox.Feeder, fn func(i int, f *outbox.Feeder) error) []error {
	errs := make([]error, len(fs))
	var running sync.WaitGroup
	for i, f := range fs {
		running.Go(func() { errs[i] = fn(i, f) })
	}
	running.Wait()
	return errs
}

// startFeeders checks each server every second, and sends it what any process has left.
func (e *Engine) startFeeders() {
	e.feeders.started = true
	for _, f := range e.feeders.all {
		failing := false
		e.every(time.Second, "reach the "+string(f.Sink)+" server", func(ctx context.Context) error {
			err := f.Link.Check(ctx)
			if err == nil {
				err = f.Prepare(ctx)
			}
			if err == nil {
				err = e.sweep(ctx, f, func() bool { return true })
			}
			// An outage is logged when it begins and when it ends.
			switch was := failing; {
			case was == (err != nil):
				return nil
			case was:
				e.cfg.Logger.InfoContext(ctx, "the "+string(f.Sink)+" server is back")
			}
			failing = err != nil
			return err
		})
	}
}

// sweep sends a server what waits for it, for as long as more says.
func (e *Engine) sweep(ctx context.Context, f *outbox.Feeder, more func() bool) error {
	if err := f.Sweep(ctx, more); err != nil || f.Sink != outbox.Working {
		return err
	}
	return e.sendParked(ctx, more)
}

// finishFeeding is the last chance of a short-lived process to send what it wrote.
func (e *Engine) finishFeeding() { e.feedBriefly(context.Background()) }

// feedBriefly sends the servers what waits for them, and begins no step after closeWait.
func (e *Engine) feedBriefly(ctx context.Context) {
	end := time.Now().Add(closeWait)
	together(e.feeders.all, func(_ int, f *outbox.Feeder) error {
		if e.feeders.started && f.Link.Resting() == nil { // an outage has been reported already
			e.warn(ctx, "send the latest changes to the "+string(f.Sink)+" server", e.sweep(ctx, f, func() bool { return time.Now().Before(end) }))
		}
		return nil
	})
}

// deliver waits until every index has what these users have written, and
// returns those of whom one lacks something.
func (e *Engine) deliver(ctx context.Context, users ...int64) ([]int64, error) {
	behind := make([][]int64, len(e.feeders.indexes))
	errs := together(e.feeders.indexes, func(i int, f *outbox.Feeder) (err error) {
		behind[i], err = f.Deliver(ctx, users...)
		return err
	})
	return slices.Concat(behind...), errors.Join(errs...)
}

// deliverIntake is deliver for a batch whose caller waits.
func (e *Engine) deliverIntake(ctx context.Context, in *intake) {
	behind, err := e.deliver(ctx, slices.Sorted(maps.Keys(in.added))...)
	if err == nil {
		return
	}
	pending := in.receipt.Duplicates // which may have been waiting since their first sending
	for user, episodes := range in.added {
		if slices.Contains(behind, user) {
			pending += len(episodes)
		}
	}
	in.receipt.Pending = max(in.receipt.Pending, pending)
	in.warn("stored, and found by queries, but not yet on every server: %v", err)
}

// deliverSleep is deliver for a pass, or its undoing, whose caller waits. It returns a warning if a server is behind.
func (e *Engine) deliverSleep(ctx context.Context, user int64) (warnings []string) {
	if _, err := e.deliver(ctx, user); err != nil {
		return []string{"done, and seen by queries, but not yet on every server: " + err.Error()}
	}
	return nil
}

// deliverErasure removes what was just erased from the servers, and notes those that still hold it.
func (e *Engine) deliverErasure(ctx context.Context, user int64, erased *memory.Erased) {
	errs := together(e.feeders.all, func(_ int, f *outbox.Feeder) error {
		_, err := f.Deliver(ctx, user)
		return err
	})
	for i, f := range e.feeders.all {
		e.notePending(ctx, erased, string(f.Sink), errs[i])
	}
}

// A route says where a reading of one index goes: to its server, or to the user's mind.
type route struct {
	toServer bool
	// lag is what the server has not been sent.
	lag journal.Delta
	// failure is why a server cannot be asked.
	failure error
}

// route chooses f's server unless there is none, it is down, or it lacks more
// than maxLag of the user's changes.
func (e *Engine) route(ctx context.Context, f *outbox.Feeder, user journal.User, maxLag int) (r route) {
	if f == nil {
		return r
	}
	if r.toServer, r.failure = f.Present(ctx); !r.toServer || f.Sink.Cursor(user) >= user.Seq {
		return r
	}
	r.failure = e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		// A key that has changed again since user was read is filed under its later change.
		latest, err := journal.Get(tx, user.ID)
		if err == nil {
			r.lag, err = f.Sink.Lag(tx, latest, maxLag+1)
		}
		return err
	})
	r.toServer = r.failure == nil && len(r.lag.Keys) <= maxLag
	if errors.Is(r.failure, memory.ErrNotFound) {
		r.failure = nil // the user was erased just now
	}
	return r
}

// needs returns p if the reading stays in this process.
func (r route) needs(p mind.AnyPart) []mind.AnyPart {
	if r.toServer {
		return nil
	}
	return []mind.AnyPart{p}
}

// routeQuery chooses a query's routes, and returns the parts that they need.
func (e *Engine) routeQuery(ctx context.Context, a *asking) (parts []mind.AnyPart) {
	if a.uses(memory.SignalVectors) && e.embedder != nil {
		a.vectorRoute = e.route(ctx, e.feeders.vectors, a.user, maxVectorLag)
		parts = a.vectorRoute.needs(semantic.ScanPart)
	}
	if a.uses(memory.SignalGraph) {
		a.graphRoute = e.route(ctx, e.feeders.graph, a.user, 0)
		parts = append(parts, a.graphRoute.needs(graphmem.IndexPart)...)
	}
	return parts
}

// countUnsent adds the memories that wait for the index that is furthest behind.
func (e *Engine) countUnsent(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	most := 0
	for _, f := range e.feeders.indexes {
		n, err := f.Sink.Pending(tx, owners, int(e.openStage()))
		if err != nil {
			return err
		}
		most = max(most, n)
	}
	stats.Pending += most
	return nil
}

func (e *Engine) countOutbox(tx *sqldb.Tx, backlogs map[string]int) (err error) {
	for _, f := range e.feeders.all {
		if backlogs[string(f.Sink)], err = f.Sink.Waiting(tx); err != nil {
			return err
		}
	}
	if e.cfg.Working == nil {
		return nil
	}
	parked, err := working.CountParked(tx)
	backlogs[string(outbox.Working)] += parked
	return err
}

// checkServers reports on each server. One that is down leaves the engine ready.
func (e *Engine) checkServers(ctx context.Context, h *memory.Health) {
	errs := together(e.feeders.all, func(_ int, f *outbox.Feeder) error {
		// Workers check every second, so health need not wait for a server that hangs.
		if err := f.Link.Resting(); err != nil && !e.cfg.ShortLived {
			return err
		}
		return f.Check(ctx)
	})
	for i, f := range e.feeders.all {
		if h.Parts[string(f.Sink)] = "ok"; errs[i] != nil {
			h.Status, h.Parts[string(f.Sink)] = "degraded", errs[i].Error()
		}
	}
}

// checkDrift lists how the servers differ from the record.
func (e *Engine) checkDrift(ctx context.Context) (problems []string) {
	const named = 10
	for _, f := range e.feeders.all {
		var drift outbox.Drift
		err := f.Link.Check(ctx)
		if err == nil && f.Sink != outbox.Working {
			drift, err = f.Drift(ctx)
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("the %s server cannot be checked: %v", f.Sink, err))
		}
		for _, user := range drift.Users[:min(len(drift.Users), named)] {
			problems = append(problems, fmt.Sprintf("user %q: the %s server differs from the record; run `remrag rebuild`", user.Name, f.Sink))
		}
		if more := len(drift.Users) - named; more > 0 {
			problems = append(problems, fmt.Sprintf("the %s server differs from the record for %d more users", f.Sink, more))
		}
		if drift.Strangers > 0 {
			problems = append(problems, fmt.Sprintf("the %s server holds %d users whom the record does not know; "+
				"run `remrag rebuild`, unless another store shares this REMRAG_NAMESPACE", f.Sink, drift.Strangers))
		}
	}
	return problems
}
