package encoder

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Start gives e a worker. It must come before any other call.
func (e *Encoder) Start() {
	e.wake = make(chan struct{}, 1)
	e.Tasks.Go(e.work)
}

// HasWorker reports whether e was started.
func (e *Encoder) HasWorker() bool { return e.wake != nil }

// HasRoom reports whether a write may leave its messages to the worker.
func (e *Encoder) HasRoom() bool { return e.HasWorker() && e.backlog.Load() < int64(e.MaxBacklog) }

// Wake tells the worker, if there is one, that a write has left it messages.
func (e *Encoder) Wake() {
	e.writes.Add(1)
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// work loads the models, then works off the backlog: at once for this process's
// writes, and every second for what others left. Outdated messages come last.
func (e *Encoder) work(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var retryAt time.Time
	loaded := e.Embedder == nil
	for ctx.Err() == nil {
		e.yieldToBurst(ctx)
		r := &run{Encoder: e}
		if time.Now().Before(retryAt) {
			r.down = memory.ErrUnavailable
		} else if !loaded {
			r.down = e.Embedder.Load(ctx)
			r.failure, loaded = r.down, r.down == nil
		}
		canReread := e.readerWorks(ctx)
		e.Tasks.Warn(ctx, "try again what was set aside", e.retryAside(ctx, e.Clock()))
		worked, err := r.encodeDue(ctx)
		if !worked && err == nil && canReread {
			worked, err = r.rereadDue(ctx)
		}
		e.Tasks.Warn(ctx, "encode the backlog", err)
		if r.failure != nil {
			e.Tasks.Warn(ctx, "embed, so recall is by keyword until the embedder is back", r.failure)
			retryAt = time.Now().Add(retryTime)
		}
		if worked && err == nil {
			continue
		}
		select {
		case <-ctx.Done():
		case <-e.wake:
		case <-ticker.C:
		}
	}
}

// A burst is at least burstWrites writes in each burstWindow.
const (
	burstWindow = 100 * time.Millisecond
	burstWrites = 40
	// burstPatience is the longest that one batch is put off.
	burstPatience = 3 * time.Second
)

// yieldToBurst holds the worker back while writes pour in faster than it could
// encode them. Encoding takes every core, and the backlog is there to absorb bursts.
func (e *Encoder) yieldToBurst(ctx context.Context) {
	for waited := time.Duration(0); e.writes.Swap(0) >= burstWrites && waited < burstPatience; waited += burstWindow {
		_ = background.Pause(ctx, burstWindow) // the caller notices the end
	}
}

// encodeDue leases and encodes one batch, and reports whether there was any.
func (r *run) encodeDue(ctx context.Context) (bool, error) {
	stage, due := episodic.Untouched, false
	err := r.DB.Read(ctx, func(tx *sqldb.Tx) error {
		n, err := episodic.Backlog(tx, episodic.Untouched)
		if err != nil {
			return err
		}
		r.backlog.Store(int64(n))
		if due, err = episodic.AnyDue(tx, stage, r.Clock()); err == nil && !due && r.Embedder != nil && r.down == nil {
			stage = episodic.LacksVectors
			due, err = episodic.AnyDue(tx, stage, r.Clock())
		}
		return err
	})
	if err != nil || !due {
		return false, err
	}
	jobs, err := sqldb.Write(ctx, r.DB, func(tx *sqldb.Tx) ([]episodic.Job, error) {
		return episodic.Lease(tx, stage, r.Clock(), r.Clock().Add(LeaseTime), BatchSize)
	})
	if err != nil {
		return false, err
	}
	slices.SortFunc(jobs, CompareJobs)
	return len(jobs) > 0, r.encode(ctx, jobs)
}

// CompareJobs orders jobs as encoding needs them: by user, and then by arrival.
func CompareJobs(a, b episodic.Job) int {
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Key, b.Key))
}
