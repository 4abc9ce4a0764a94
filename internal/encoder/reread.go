package encoder

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/sqldb"
)

const (
	// rereadSize is how many outdated messages are read together. It is small,
	// since a new message may have to wait for them.
	rereadSize = 32
	// rereadPatience bounds what a caller spends on outdated messages.
	rereadPatience = time.Second
)

// reread reads outdated messages again. They keep their vectors.
func (r *run) reread(ctx context.Context, jobs []episodic.Job) error {
	batch, err := r.load(ctx, jobs, false)
	if err != nil {
		return err
	}
	return r.readAndSave(ctx, slices.DeleteFunc(batch, func(m message) bool { return m.readBy == 0 || m.readBy >= r.ReaderVersion() }))
}

// readerWorks loads the learned reader if it must, and is not resting.
func (e *Encoder) readerWorks(ctx context.Context) bool {
	if tried, failure := e.ReaderState(); tried && failure == nil || !e.readerAwake() {
		return tried && failure == nil
	}
	_, err := e.readLearned(ctx, nil)
	return err == nil
}

// rereadDue leases and reads one batch of outdated messages, and reports whether there was any.
func (r *run) rereadDue(ctx context.Context) (due bool, err error) {
	due, err = sqldb.Read(ctx, r.DB, func(tx *sqldb.Tx) (bool, error) { return episodic.AnyOutdatedDue(tx, r.ReaderVersion(), r.Clock()) })
	if err != nil || !due || !r.readerWorks(ctx) {
		return false, err
	}
	jobs, err := sqldb.Write(ctx, r.DB, func(tx *sqldb.Tx) ([]episodic.Job, error) {
		return episodic.LeaseOutdated(tx, r.ReaderVersion(), r.Clock(), r.Clock().Add(LeaseTime), rereadSize)
	})
	if err != nil {
		return false, err
	}
	slices.SortFunc(jobs, CompareJobs)
	return len(jobs) > 0, r.reread(ctx, jobs)
}

// RereadSome reads a few outdated messages again, where no worker will. A caller with a deadline is spared.
func (e *Encoder) RereadSome(ctx context.Context) {
	if _, hurried := ctx.Deadline(); hurried || e.HasWorker() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rereadPatience)
	defer cancel()
	if _, err := (&run{Encoder: e}).rereadDue(ctx); !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		e.Tasks.Warn(ctx, "read old messages again", err)
	}
}

// rereadAll reads every outdated message again. It is no error if the learned reader fails: they then stay as they are.
func (e *Encoder) rereadAll(ctx context.Context) error {
	total, err := sqldb.Read(ctx, e.DB, func(tx *sqldb.Tx) (int, error) { return episodic.AllOutdated(tx, e.ReaderVersion()) })
	if err != nil || total == 0 {
		return err
	}
	for after, done := (episodic.Job{}), 0; e.readerWorks(ctx); {
		jobs, err := sqldb.Read(ctx, e.DB, func(tx *sqldb.Tx) ([]episodic.Job, error) {
			return episodic.Outdated(tx, e.ReaderVersion(), after, BatchSize)
		})
		if err != nil || len(jobs) == 0 {
			return err
		}
		if err := (&run{Encoder: e}).reread(ctx, jobs); err != nil {
			return err
		}
		after, done = jobs[len(jobs)-1], done+len(jobs)
		e.Progress("reading again", int64(done), int64(max(done, total)))
	}
	return ctx.Err()
}
