package engine

import (
	"context"
)

// SleepQuiet runs one round of the schedule, so that tests need not wait for its ticker.
func (e *Engine) SleepQuiet(ctx context.Context) error { return e.sleeper.SleepQuiet(ctx) }
