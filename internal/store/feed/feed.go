// Package feed keeps the servers for vectors, the graph and working memory in
// step with the record, and decides whether a reading goes to one of them.
package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// Config names the servers. One is nil if its layer is embedded.
type Config struct {
	Vectors semantic.Server
	Graph   graphmem.Server
	// Sessions is working memory. Once attached, calls to its server end within Timeout.
	Sessions working.Keeper
	// Timeout is how long a reading waits for a server.
	Timeout  time.Duration
	Progress memory.Progress
}

// Servers are those of one store. They may be none.
type Servers struct {
	Config
	db    *sqldb.DB
	tasks *background.Tasks

	vectors, graph *outbox.Feeder
	// indexes is those two, and all adds the one for working memory.
	indexes, all []*outbox.Feeder
	// started is false for a store that was refused, which must feed no server.
	started bool
}

// Attach asks nothing of the servers, so a store opens while one is down.
func Attach(ctx context.Context, db *sqldb.DB, tasks *background.Tasks, cfg Config) (*Servers, error) {
	s := &Servers{Config: cfg, db: db, tasks: tasks}
	add := func(sink outbox.Sink, server outbox.Server) *outbox.Feeder {
		f := outbox.NewFeeder(db, sink, server, cfg.Timeout)
		s.all = append(s.all, f)
		return f
	}
	if cfg.Vectors != nil {
		s.vectors = add(outbox.Vectors, &vectorIndex{Server: cfg.Vectors, db: db})
	}
	if cfg.Graph != nil {
		s.graph = add(outbox.Graph, graphIndex{cfg.Graph})
	}
	s.indexes = slices.Clone(s.all)
	if store := cfg.Sessions.Server; store != nil {
		s.Sessions.Server = guardedStore{store, add(outbox.Working, workingServer{store}).Link}
	}
	if err := each.Try(s.all, func(f *outbox.Feeder) error { return f.Sink.Register(ctx, db) }); err != nil {
		return nil, err
	}
	return s, nil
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

// Start checks each server every second, and sends it what any process has left.
func (s *Servers) Start() {
	s.started = true
	for _, f := range s.all {
		failing := false
		s.tasks.Every(time.Second, "reach the "+string(f.Sink)+" server", func(ctx context.Context) error {
			err := f.Link.Check(ctx)
			if err == nil {
				err = f.Prepare(ctx)
			}
			if err == nil {
				err = s.sweep(ctx, f, func() bool { return true })
			}
			// An outage is logged when it begins and when it ends.
			switch was := failing; {
			case was == (err != nil):
				return nil
			case was:
				s.tasks.Logger.InfoContext(ctx, "the "+string(f.Sink)+" server is back")
			}
			failing = err != nil
			return err
		})
	}
}

// sweep sends a server what waits for it, for as long as more says.
func (s *Servers) sweep(ctx context.Context, f *outbox.Feeder, more func() bool) error {
	if err := f.Sweep(ctx, more); err != nil || f.Sink != outbox.Working {
		return err
	}
	return s.sendParked(ctx, more)
}

// SendFor sends the servers what waits for them, and begins no step once limit has passed.
func (s *Servers) SendFor(ctx context.Context, limit time.Duration) {
	end := time.Now().Add(limit)
	together(s.all, func(_ int, f *outbox.Feeder) error {
		if s.started && f.Link.Resting() == nil { // an outage has been reported already
			s.tasks.Warn(ctx, "send the latest changes to the "+string(f.Sink)+" server", s.sweep(ctx, f, func() bool { return time.Now().Before(end) }))
		}
		return nil
	})
}

// Deliver waits until every index has what these users have written, and
// returns those of whom one lacks something.
func (s *Servers) Deliver(ctx context.Context, users ...int64) ([]int64, error) {
	behind := make([][]int64, len(s.indexes))
	errs := together(s.indexes, func(i int, f *outbox.Feeder) (err error) {
		behind[i], err = f.Deliver(ctx, users...)
		return err
	})
	return slices.Concat(behind...), errors.Join(errs...)
}

// DeliverErasure removes what was just erased from the servers, and tells report how each fared.
func (s *Servers) DeliverErasure(ctx context.Context, user int64, report func(server string, err error)) {
	errs := together(s.all, func(_ int, f *outbox.Feeder) error {
		_, err := f.Deliver(ctx, user)
		return err
	})
	for i, f := range s.all {
		report(string(f.Sink), errs[i])
	}
}

// Unsent counts the memories that wait for the index that is furthest behind, but not
// those that are in the backlog up to stage.
func (s *Servers) Unsent(tx *sqldb.Tx, owners journal.Owners, stage episodic.Stage) (most int, err error) {
	for _, f := range s.indexes {
		n, err := f.Sink.Pending(tx, owners, int(stage))
		if err != nil {
			return 0, err
		}
		most = max(most, n)
	}
	return most, nil
}

// CountWaiting notes in backlogs what waits for each server.
func (s *Servers) CountWaiting(tx *sqldb.Tx, backlogs map[string]int) (err error) {
	for _, f := range s.all {
		if backlogs[string(f.Sink)], err = f.Sink.Waiting(tx); err != nil {
			return err
		}
	}
	if s.Sessions.Server == nil {
		return nil
	}
	parked, err := working.CountParked(tx)
	backlogs[string(outbox.Working)] += parked
	return err
}

// Report adds each server to h. One that is down leaves the engine ready. With
// recent, an outage that was just seen is reported without waiting for the server again.
func (s *Servers) Report(ctx context.Context, h *memory.Health, recent bool) {
	errs := together(s.all, func(_ int, f *outbox.Feeder) error {
		if err := f.Link.Resting(); err != nil && recent {
			return err
		}
		return f.Check(ctx)
	})
	for i, f := range s.all {
		if h.Parts[string(f.Sink)] = "ok"; errs[i] != nil {
			h.Status, h.Parts[string(f.Sink)] = "degraded", errs[i].Error()
		}
	}
}

// Drift lists how the servers differ from the record.
func (s *Servers) Drift(ctx context.Context) (problems []string) {
	const named = 10
	for _, f := range s.all {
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

// Reach returns the failure of the first server that does not answer.
func (s *Servers) Reach(ctx context.Context) error {
	return each.Try(s.all, func(f *outbox.Feeder) error { return f.Link.Check(ctx) })
}
