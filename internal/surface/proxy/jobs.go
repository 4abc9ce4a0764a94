package proxy

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/background"
)

// jobTime is the longest that a job may wait and run.
const jobTime = 30 * time.Second

// jobs run beside the calls that began them. Each waits for its owner's earlier
// writes, so that a call knows what the last one said, though that did not wait for it.
type jobs struct {
	mu sync.Mutex
	// running holds what each job closes as it ends, and lastWrite that of each owner's last write among them.
	running   map[chan struct{}]bool
	lastWrite map[string]chan struct{}
}

func newJobs() *jobs {
	return &jobs{running: map[chan struct{}]bool{}, lastWrite: map[string]chan struct{}{}}
}

// start runs fn, and then gives its error to then.
func (j *jobs) start(owner string, writes bool, fn func(context.Context) error, then func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	after, done := j.lastWrite[owner], make(chan struct{})
	if j.running[done] = true; writes {
		j.lastWrite[owner] = done
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), jobTime)
		defer cancel()
		if after != nil {
			<-after
		}
		then(background.Guard(func() error { return fn(ctx) }))
		j.mu.Lock()
		defer j.mu.Unlock()
		close(done)
		if delete(j.running, done); j.lastWrite[owner] == done {
			delete(j.lastWrite, owner)
		}
	}()
}

// wait returns once the jobs that have been started are done.
func (j *jobs) wait() {
	j.mu.Lock()
	running := maps.Clone(j.running)
	j.mu.Unlock()
	for done := range running {
		<-done
	}
}
