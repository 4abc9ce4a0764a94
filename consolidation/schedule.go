package consolidation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// idleInterval is how long the schedule leaves a user who has said nothing new.
const idleInterval = 24 * time.Hour

// bulkLoad is the backlog from which a user is taken to be in the midst of an import, and is left alone.
const bulkLoad = 128

// An activity is a user's last sleep, and what they have said since.
type activity struct {
	Sleeper
	arrivals    int // up to as many as start a pass
	lastArrival time.Time
}

func (c *Consolidator) loadActivity(tx *sqldb.Tx, user int64) (a activity, err error) {
	if a.Sleeper, err = LoadSleeper(tx, user); err == nil {
		a.arrivals, a.lastArrival, err = arrivalsAfter(tx, user, a.Through, max(1, c.Every))
	}
	return a, err
}

// Start has workers run the passes that nobody asks for. Without it, writers run them.
func (c *Consolidator) Start() {
	if c.started = true; c.Every < 0 {
		return
	}
	c.Tasks.Every(time.Second, "sleep", c.sleepDue)
	if c.Quiet > 0 {
		c.Tasks.Every(min(max(c.Quiet/4, time.Second), 10*time.Minute), "sleep on schedule", c.SleepQuiet)
	}
}

// AfterWrite sees to it that users sleep once enough is new: in the background, or at once where there is none.
func (c *Consolidator) AfterWrite(ctx context.Context, users ...int64) error {
	for _, user := range users {
		c.NoteWrite(user)
	}
	if c.started {
		return nil
	}
	return c.sleepDue(ctx)
}

// NoteWrite is [Consolidator.AfterWrite] for a caller who cannot wait for a pass.
func (c *Consolidator) NoteWrite(user int64) {
	if c.Every < 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writers == nil {
		c.writers = map[int64]bool{}
	}
	c.writers[user] = true
}

// sleepDue runs a pass for each user who has written, and has enough that is new.
func (c *Consolidator) sleepDue(ctx context.Context) (err error) {
	c.mu.Lock()
	writers := c.writers
	c.writers = nil
	c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(writers)) {
		err = errors.Join(err, c.sleepIf(ctx, id, func(a activity) bool { return a.arrivals >= c.Every }))
	}
	return err
}

// SleepQuiet is one round of the schedule.
func (c *Consolidator) SleepQuiet(ctx context.Context) error {
	return journal.Walk(ctx, c.DB, func(user journal.User) error {
		c.Tasks.Warn(ctx, "sleep on schedule", c.sleepIf(ctx, user.ID, func(a activity) bool {
			if a.arrivals > 0 {
				return c.Now().Sub(a.lastArrival) >= c.Quiet
			}
			return c.Now().Sub(a.Ran) >= idleInterval
		}))
		return ctx.Err()
	})
}

// overdue stands in for the schedule where there is none. Besides the count of
// new messages, it wakes to a day having passed since the last sleep.
func (c *Consolidator) overdue(a activity) bool {
	return c.Every > 0 && (a.arrivals >= c.Every || c.Quiet > 0 && a.arrivals > 0 && !a.Ran.IsZero() && c.Now().Sub(a.Ran) >= idleInterval)
}

// Overdue reports whether [Consolidator.SleepIfOverdue] has a pass to run.
func (c *Consolidator) Overdue(tx *sqldb.Tx, user int64) (bool, error) {
	a, err := c.loadActivity(tx, user)
	return c.overdue(a), err
}

// SleepIfOverdue runs the pass that workers would have run by now.
func (c *Consolidator) SleepIfOverdue(ctx context.Context, user int64) error {
	return c.sleepIf(ctx, user, c.overdue)
}

// sleepIf runs a pass that nobody asked for, unless another is running.
func (c *Consolidator) sleepIf(ctx context.Context, id int64, due func(activity) bool) error {
	var (
		user    journal.User
		a       activity
		backlog []memory.Key
	)
	err := c.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = journal.Get(tx, id); err != nil {
			return err
		}
		if backlog, err = episodic.Newest(tx, id, episodic.Untouched, 0, bulkLoad); err != nil || len(backlog) == bulkLoad {
			return err
		}
		a, err = c.loadActivity(tx, id)
		return err
	})
	switch {
	case err != nil:
		return sqldb.IgnoreMissing(err)
	case len(backlog) == bulkLoad:
		c.NoteWrite(id)
		return nil
	case !due(a):
		return nil
	}
	unlock, err := c.tryLock(ctx, user)
	if unlock == nil {
		return err
	}
	defer unlock()
	_, err = c.sleep(ctx, user, options{now: c.Now(), quick: !c.started})
	return err
}
