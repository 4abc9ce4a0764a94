package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/internal/background"
)

// Up to maxGroup writes share one commit, and no more join once they have taken groupTime.
const (
	maxGroup  = 128
	groupTime = 50 * time.Millisecond
)

// writeWait is how long a write waits for those of other processes.
const writeWait = time.Minute

// checkpointFrames is the length from which the log is moved into the file.
const checkpointFrames = 2000

func busyTimeout(wait time.Duration) string {
	return fmt.Sprintf("busy_timeout(%d)", wait.Milliseconds())
}

// linger is how long a commit waits for the next of the writers that were there for the last.
const linger = time.Millisecond

type writeJob struct {
	ctx context.Context
	fn  func(*Tx) error
	// alone jobs run outside any transaction, as VACUUM and checkpoints must.
	alone bool
	// taken is set by the writer when it starts the job, or by the caller when it gives up.
	taken atomic.Bool
	done  chan error
}

func (s *sqlite) write(ctx context.Context, fn func(*Tx) error) error {
	return s.submit(&writeJob{ctx: ctx, fn: fn})
}

func (s *sqlite) submit(job *writeJob) error {
	if err := cmp.Or(job.ctx.Err(), s.unwritable); err != nil {
		return err
	}
	job.done = make(chan error, 1)
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	select {
	case s.jobs <- job:
	case <-job.ctx.Done():
		return job.ctx.Err()
	}
	select {
	case err := <-job.done:
		return err
	case <-job.ctx.Done():
		if job.taken.CompareAndSwap(false, true) {
			return job.ctx.Err()
		}
		return <-job.done
	}
}

// commitLoop is the only writer. Writes that arrive during one commit share the next.
func (s *sqlite) commitLoop() {
	defer close(s.stopped)
	for job := range s.jobs {
		for job != nil {
			job = s.takeTurn(job)
		}
	}
}

// takeTurn runs job under the write lock. It may return one that has to run next.
func (s *sqlite) takeTurn(job *writeJob) (next *writeJob) {
	if err := s.lock(job.ctx); err != nil {
		job.done <- err
		return nil
	}
	defer s.writeLock.Close()
	if !job.alone {
		next = s.commitGroup(job)
	} else if job.taken.CompareAndSwap(false, true) {
		job.done <- s.call(job)
	}
	if log, err := s.writer.checkpoint("NOOP"); err == nil && log.frames >= checkpointFrames {
		_, _ = s.checkpoint("PASSIVE") // the next turn tries again
	}
	return next
}

// lock takes the write lock of all processes. One who waits for it holds the queue's lock,
// and so comes before the holder's next turn; SQLite's own lock would let a busy writer starve the rest.
func (s *sqlite) lock(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, writeWait)
	defer cancel()
	_, err := s.queueLock.TryLockContext(waiting, time.Millisecond)
	if err == nil {
		defer s.queueLock.Close()
		_, err = s.writeLock.TryLockContext(waiting, time.Millisecond)
	}
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		err = errBusy
	}
	return explainSQLite(s.dir, err)
}

// commitGroup commits job with those waiting behind it. If it meets one that
// must run alone, it stops there and returns it.
func (s *sqlite) commitGroup(job *writeJob) (alone *writeJob) {
	if err := s.writer.run("BEGIN IMMEDIATE"); err != nil {
		job.done <- err
		return nil
	}
	var applied []*writeJob
	var broken error
	for n, start := 1, time.Now(); job != nil && !job.alone; n++ {
		if job.taken.CompareAndSwap(false, true) {
			var err error
			if err, broken = s.apply(job); err != nil {
				job.done <- err
			} else {
				applied = append(applied, job)
			}
		}
		job = nil
		if n < maxGroup && broken == nil && time.Since(start) < groupTime {
			job = s.next(n < s.crowd)
		}
	}
	if broken == nil {
		broken = s.writer.run("COMMIT")
	}
	if broken != nil {
		s.writer.rollback()
	}
	s.crowd = int(s.waiting.Load())
	for _, job := range applied {
		job.done <- broken
	}
	return job
}

// next returns a waiting job, or nil. A sync costs more than a short wait for
// one that is expected; a lone writer expects none, and never waits.
func (s *sqlite) next(expected bool) *writeJob {
	select {
	case job := <-s.jobs:
		return job
	default:
		if !expected {
			return nil
		}
	}
	select {
	case job := <-s.jobs:
		return job
	case <-time.After(linger):
		return nil
	}
}

// apply runs job under a savepoint. broken is set if the whole transaction is lost.
func (s *sqlite) apply(job *writeJob) (err, broken error) {
	if err := s.writer.run("SAVEPOINT job"); err != nil {
		return err, err
	}
	if err = s.call(job); err != nil && s.writer.run("ROLLBACK TO job") != nil {
		return err, err
	}
	if broken := s.writer.run("RELEASE job"); broken != nil {
		return errors.Join(err, broken), broken
	}
	return err, nil
}

// call keeps a panic in one caller's function from taking down every writer.
func (s *sqlite) call(job *writeJob) error {
	return background.Guard(func() error { return job.fn(s.writer.tx(job.ctx)) })
}
