package encoder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// asideTime is how long workers leave a message that was set aside.
const asideTime = time.Hour

// A step does its work on those of some jobs that still need it.
type step func(context.Context, []episodic.Job) error

// isolate takes jobs through a step. If that fails or panics for a cause that
// may lie in one of them, they are halved until those at fault stand alone, and
// those are set aside. So its error is one that would stop any message.
func (r *run) isolate(ctx context.Context, jobs []episodic.Job, do step) error {
	try := func() (theirFault bool, err error) {
		err = background.Guard(func() error { return do(ctx, jobs) })
		return err != nil && ctx.Err() == nil && !errors.Is(err, memory.ErrUnavailable) && !errors.Is(err, memory.ErrConflict), err
	}
	theirFault, err := try()
	if theirFault && len(jobs) == 1 {
		theirFault, err = try()
	}
	switch {
	case !theirFault:
		return err
	case len(jobs) == 1:
		return r.setAside(ctx, jobs[0], err)
	}
	if err := r.isolate(ctx, jobs[:len(jobs)/2], do); err != nil {
		return err
	}
	return r.isolate(ctx, jobs[len(jobs)/2:], do)
}

// setAside leaves a message as it is: found by keyword, or with an older reader's reading.
func (r *run) setAside(ctx context.Context, job episodic.Job, cause error) error {
	ref, err := sqldb.Write(ctx, r.DB, func(tx *sqldb.Tx) (string, error) { return episodic.PutAside(tx, job, r.Clock().Add(asideTime)) })
	if err != nil {
		return sqldb.IgnoreMissing(err)
	}
	r.Tasks.Warn(ctx, "encode the message "+ref+", which is set aside for an hour", cause)
	r.faulty, r.fault = r.faulty+1, fmt.Errorf("encoding the message %s failed, and the log says why", ref)
	return nil
}

// retryAside puts the messages that were set aside until some time back in the backlog.
func (e *Encoder) retryAside(ctx context.Context, until time.Time) error {
	due, err := sqldb.Read(ctx, e.DB, func(tx *sqldb.Tx) (bool, error) { return episodic.AnyDue(tx, episodic.SetAside, until) })
	if err != nil || !due {
		return err
	}
	return e.DB.Write(ctx, func(tx *sqldb.Tx) error { return episodic.TakeBack(tx, until) })
}
