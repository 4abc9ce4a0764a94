// Package background runs the work that no caller waits for, and logs its failures.
package background

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// Tasks are the goroutines of one open store.
type Tasks struct {
	Logger *slog.Logger

	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex // keeps a task from starting once Stop waits
	running sync.WaitGroup
}

// New returns tasks that have ctx's values, and end only with [Tasks.Stop].
func New(ctx context.Context, logger *slog.Logger) *Tasks {
	t := &Tasks{Logger: logger}
	t.ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return t
}

// Go runs fn in the background, unless the tasks were stopped.
func (t *Tasks) Go(fn func(context.Context)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.running.Go(func() { fn(t.ctx) })
	}
}

// Every runs pass at an interval, and logs its failures.
func (t *Tasks) Every(interval time.Duration, task string, pass func(context.Context) error) {
	t.Go(func(ctx context.Context) {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				t.Warn(ctx, task, Guard(func() error { return pass(ctx) }))
			}
		}
	})
}

// Warn logs a failure that no caller is there to hear of. task follows "could not".
func (t *Tasks) Warn(ctx context.Context, task string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		t.Logger.WarnContext(ctx, "could not "+task, "error", err)
	}
}

// Stop cancels the tasks, and waits for them.
func (t *Tasks) Stop() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.running.Wait()
}

// ErrPanic marks the errors that [Guard] makes.
var ErrPanic = errors.New("panic")

// Guard runs fn and returns a panic as an error, so that one bad input does not end the process.
func Guard(fn func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", ErrPanic, cause, debug.Stack())
		}
	}()
	return fn()
}

// Pause waits for a time, and returns ctx's error if that ends first.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
