package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

const (
	// leaseTime is how long a process has to encode what it took, before another may take over.
	leaseTime = 30 * time.Second
	// tailMessages bounds what a query encodes before it answers.
	tailMessages = 32
	// tailWait bounds how long a query waits for that, where workers can finish it.
	tailWait = time.Second
)

type encoderState struct {
	wake chan struct{}
	// backlog is the number of untouched messages, as last counted.
	backlog atomic.Int64
	// writes counts the calls that left their encoding to the worker.
	writes atomic.Int64
	// turns lets one batch of a user be derived at a time, which spares retries.
	turns [64]sync.Mutex
}

func (e *Engine) backlogFull() bool { return e.encoder.backlog.Load() >= int64(e.cfg.MaxBacklog) }

func (e *Engine) wakeEncoder() {
	e.encoder.writes.Add(1)
	select {
	case e.encoder.wake <- struct{}{}:
	default:
	}
}

// encodeLoop loads the model, then works off the backlog: at once for this
// process's writes, and every second for what others left.
func (e *Engine) encodeLoop(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var retryAt time.Time
	loaded := e.embedder == nil
	for ctx.Err() == nil {
		e.yieldToBurst(ctx)
		run := &encodeRun{Engine: e}
		if time.Now().Before(retryAt) {
			run.down = memory.ErrUnavailable
		} else if !loaded {
			run.down = e.embedder.Load(ctx)
			run.failure, loaded = run.down, run.down == nil
		}
		worked, err := run.encodeDue(ctx)
		e.warn(ctx, "encode the backlog", err)
		if run.failure != nil {
			e.warn(ctx, "embed, so recall is by keyword until the embedder is back", run.failure)
			retryAt = time.Now().Add(retryTime)
		}
		if worked && err == nil {
			continue
		}
		select {
		case <-ctx.Done():
		case <-e.encoder.wake:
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
func (e *Engine) yieldToBurst(ctx context.Context) {
	for waited := time.Duration(0); e.encoder.writes.Swap(0) >= burstWrites && waited < burstPatience; waited += burstWindow {
		select {
		case <-ctx.Done():
		case <-time.After(burstWindow):
		}
	}
}

// encodeDue leases and encodes one batch, and reports whether there was any.
func (r *encodeRun) encodeDue(ctx context.Context) (bool, error) {
	stage, due := episodic.Untouched, false
	err := r.db.Read(ctx, func(tx *sqldb.Tx) error {
		n, err := episodic.Backlog(tx, episodic.Untouched)
		if err != nil {
			return err
		}
		r.encoder.backlog.Store(int64(n))
		if due, err = episodic.AnyDue(tx, stage, r.now()); err == nil && !due && r.embedder != nil && r.down == nil {
			stage = episodic.LacksVectors
			due, err = episodic.AnyDue(tx, stage, r.now())
		}
		return err
	})
	if err != nil || !due {
		return false, err
	}
	var jobs []episodic.Job
	err = r.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
		jobs, err = episodic.Lease(tx, stage, r.now(), r.now().Add(leaseTime), encodeBatch)
		return err
	})
	if err != nil {
		return false, err
	}
	slices.SortFunc(jobs, func(a, b episodic.Job) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Key, b.Key)) })
	return len(jobs) > 0, r.encode(ctx, jobs)
}

// encodeNow encodes jobs for a caller who waits. It returns how many are left, and why.
func (e *Engine) encodeNow(ctx context.Context, jobs []episodic.Job) (pending int, err error) {
	run := &encodeRun{Engine: e}
	if err := run.encode(ctx, jobs); err != nil {
		return len(jobs), err
	}
	if run.failure == nil {
		return 0, nil
	}
	left, err := (&encodeRun{Engine: e}).load(ctx, jobs)
	if err != nil {
		return len(jobs), err
	}
	return len(left), run.failure
}

// catchUpTail encodes the newest of a user's waiting messages, so that a query
// knows what was said just before it. It returns the user as they are
// afterwards, and whether any message still waits.
func (e *Engine) catchUpTail(ctx context.Context, name string) (user journal.User, behind bool, err error) {
	var waiting []memory.Key
	look := func(tx *sqldb.Tx, found journal.User) (err error) {
		user = found
		waiting, err = episodic.Newest(tx, user.ID, e.openStage(), 0, tailMessages)
		return err
	}
	if err := e.read(ctx, name, look); err != nil {
		return user, false, err
	}
	var jobs []episodic.Job
	for _, key := range slices.Backward(waiting) {
		// With workers at it, only the latest messages are worth a wait.
		if e.cfg.ShortLived || key > user.LastKey-tailMessages {
			jobs = append(jobs, episodic.Job{User: user.ID, Key: key})
		}
	}
	if len(jobs) == 0 {
		return user, len(waiting) > 0, nil
	}
	e.encodeTail(ctx, jobs)
	err = e.read(ctx, name, look)
	return user, len(waiting) > 0, err
}

func (e *Engine) encodeTail(ctx context.Context, jobs []episodic.Job) {
	run := &encodeRun{Engine: e}
	if e.embedder != nil {
		run.down = e.embedder.Resting()
	}
	if e.cfg.ShortLived {
		e.warn(ctx, "encode the latest messages", run.encode(ctx, jobs))
		return
	}
	done := make(chan struct{})
	e.spawn(func(ctx context.Context) {
		defer close(done)
		e.warn(ctx, "encode the latest messages", run.encode(ctx, jobs))
	})
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(tailWait):
	}
}

// Flush encodes the whole store's backlog, sends it to the servers, and tells Config.Progress.
// If the embedder fails it does all that can be done without, and returns an error
// that is a [memory.ErrUnavailable].
func (e *Engine) Flush(ctx context.Context) error {
	var total int
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		total, err = episodic.Backlog(tx, e.openStage())
		return err
	})
	if err != nil {
		return err
	}
	return e.flush(ctx, total, func(episodic.Job) bool { return false })
}

// flush is [Engine.Flush] without the jobs that it is told to leave. About total remain.
func (e *Engine) flush(ctx context.Context, total int, leave func(episodic.Job) bool) (err error) {
	done := 0
	run := &encodeRun{Engine: e}
	for after := (episodic.Job{}); err == nil; {
		var jobs []episodic.Job
		err = e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
			jobs, err = episodic.Waiting(tx, e.openStage(), after, encodeBatch)
			return err
		})
		if err != nil || len(jobs) == 0 {
			break
		}
		after = jobs[len(jobs)-1]
		if jobs = slices.DeleteFunc(jobs, leave); len(jobs) > 0 {
			err, done = run.encode(ctx, jobs), done+len(jobs)
			e.cfg.Progress("encoding", int64(done), int64(max(done, total)))
		}
	}
	if err == nil {
		// A server that is down is no error here: queries do without it, and Stats counts what it lacks.
		e.warn(ctx, "bring a server up to date", e.drainAll(ctx))
	}
	if err == nil && run.failure != nil {
		return fmt.Errorf("the embedder is %w, so some messages are found by keyword only until it is back: %w", memory.ErrUnavailable, run.failure)
	}
	return err
}
