package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Sleep sets when an engine sleeps without being asked, and what it may purge.
type Sleep struct {
	// Every is how many new messages of a user start a pass. The default is 200.
	// A negative number turns off all sleep that is not asked for.
	Every int
	// Quiet is how long a user must have been silent for the schedule to start
	// a pass. The default is 30 minutes; a negative time turns the schedule off.
	// A ShortLived engine has no schedule.
	Quiet time.Duration

	// ArchiveRetention, if set, has each pass erase text that faded this long ago.
	ArchiveRetention time.Duration
	// Retention, if set, has each pass erase every message that was said this
	// long ago, with its facts, rules and pins.
	Retention time.Duration
}

func (s Sleep) withDefaults() (Sleep, error) {
	s.Every, s.Quiet = cmp.Or(s.Every, 200), cmp.Or(s.Quiet, 30*time.Minute)
	if s.Retention < 0 || s.ArchiveRetention < 0 {
		return s, invalid("retention", "it is negative; give a positive time, or 0 to keep everything")
	}
	return s, nil
}

// restTime is how long the schedule leaves a user who has said nothing new.
const restTime = 24 * time.Hour

// drowsyUsers are those who have written since a worker last looked.
type drowsyUsers struct {
	mu  sync.Mutex
	ids map[int64]bool
}

func (d *drowsyUsers) add(id int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ids == nil {
		d.ids = map[int64]bool{}
	}
	d.ids[id] = true
}

func (d *drowsyUsers) take() []int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	ids := slices.Sorted(maps.Keys(d.ids))
	d.ids = nil
	return ids
}

func (e *Engine) startSleep() {
	if e.cfg.Sleep.Every < 0 {
		return
	}
	e.tasks.Every(time.Second, "sleep", e.sleepDrowsy)
	if quiet := e.cfg.Sleep.Quiet; quiet > 0 {
		e.tasks.Every(min(max(quiet/4, time.Second), 10*time.Minute), "sleep on schedule", e.sleepQuiet)
	}
}

// afterIngest sees to it that users sleep once enough is new: in the
// background, or at once where there is none.
func (e *Engine) afterIngest(ctx context.Context, in *intake) {
	if e.cfg.Sleep.Every < 0 {
		return
	}
	for id := range in.added {
		e.drowsy.add(id)
	}
	if e.cfg.ShortLived {
		if err := e.sleepDrowsy(ctx); err != nil {
			in.warn("stored, but the sleep that was due failed: %v", err)
		}
	}
}

// A rest is what decides whether a user should sleep.
type rest struct {
	consolidation.Sleeper
	arrivals    int
	lastArrival time.Time
}

func (e *Engine) sleepDrowsy(ctx context.Context) (err error) {
	for _, id := range e.drowsy.take() {
		err = errors.Join(err, e.sleepIf(ctx, id, func(r rest) bool { return r.arrivals >= e.cfg.Sleep.Every }))
	}
	return err
}

// sleepQuiet is one round of the schedule.
func (e *Engine) sleepQuiet(ctx context.Context) error {
	return e.eachUser(ctx, func(user journal.User) error {
		e.warn(ctx, "sleep on schedule", e.sleepIf(ctx, user.ID, func(r rest) bool {
			if r.arrivals > 0 {
				return e.now().Sub(r.lastArrival) >= e.cfg.Sleep.Quiet
			}
			return e.now().Sub(r.Ran) >= restTime
		}))
		return ctx.Err()
	})
}

// sleepIf runs a pass that nobody asked for, unless another is running.
func (e *Engine) sleepIf(ctx context.Context, id int64, due func(rest) bool) error {
	var (
		user    journal.User
		r       rest
		backlog []memory.Key
	)
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Get(tx, id); err != nil {
			return err
		}
		if r.Sleeper, err = consolidation.LoadSleeper(tx, id); err != nil {
			return err
		}
		if backlog, err = episodic.Newest(tx, id, episodic.Untouched, 0, encoder.BatchSize); err != nil || len(backlog) == encoder.BatchSize {
			return err
		}
		r.arrivals, r.lastArrival, err = consolidation.Arrivals(tx, id, r.Through)
		return err
	})
	switch {
	case errors.Is(err, memory.ErrNotFound):
		return nil
	case err != nil:
		return err
	case len(backlog) == encoder.BatchSize: // in the midst of a bulk load
		e.drowsy.add(id)
		return nil
	case !due(r):
		return nil
	}
	unlock, err := e.trySleepLock(ctx, user)
	if unlock == nil {
		return err
	}
	defer unlock()
	_, err = e.As(Access{Tenant: user.Tenant}).sleep(ctx, user, sleepOptions{now: e.now(), hurried: e.cfg.ShortLived})
	return err
}
