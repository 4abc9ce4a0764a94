package servers

import (
	"context"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/background"
)

// Watch tells a slow call from a server that hangs. It calls probe at each
// interval, and ends the returned context with the first failure as its cause.
// The caller must call stop.
func Watch(ctx context.Context, interval time.Duration, probe func(context.Context) error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Add(1)
	// Nearly every call ends before the timer, and then costs no goroutine.
	timer := time.AfterFunc(interval, func() {
		defer watching.Done()
		for ctx.Err() == nil {
			if err := probe(ctx); err != nil {
				cancel(err)
			}
			_ = background.Pause(ctx, interval) // the loop notices the end
		}
	})
	return ctx, func() {
		cancel(nil)
		if !timer.Stop() {
			watching.Wait()
		}
	}
}
