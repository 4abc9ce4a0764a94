package sqldb

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// maxGroup is how many writes may share one commit.
const maxGroup = 128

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
	if err := job.ctx.Err(); err != nil {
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
		if !job.alone {
			job = s.commitGroup(job)
		}
		if job != nil && job.taken.CompareAndSwap(false, true) {
			job.done <- s.call(job)
		}
	}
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
	for n := 1; job != nil && !job.alone; n++ {
		if job.taken.CompareAndSwap(false, true) {
			var err error
			if err, broken = s.apply(job); err != nil {
				job.done <- err
			} else {
				applied = append(applied, job)
			}
		}
		job = nil
		if n < maxGroup && broken == nil {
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
func (s *sqlite) call(job *writeJob) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", r, debug.Stack())
		}
	}()
	return job.fn(s.writer.tx(job.ctx))
}
