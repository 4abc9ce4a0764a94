package encoder

import (
	"context"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/background"
)

// A lookahead is a run's next batch. It is embedded while the one before is
// linked and saved, which would otherwise leave all cores but one idle.
type lookahead struct {
	// next holds its jobs until it is begun.
	next []episodic.Job
	// running owns the rest, and the run's down and failure.
	running sync.WaitGroup
	jobs    []episodic.Job
	batch   []message
}

// lookAhead begins on the next batch, if there is one. If that fails, it is tried again in its turn.
func (r *run) lookAhead(ctx context.Context) {
	jobs := r.ahead.next
	if r.ahead.next = nil; len(jobs) == 0 {
		return
	}
	r.ahead.running.Go(func() {
		_ = background.Guard(func() error {
			batch, err := r.loadAndEmbed(ctx, jobs)
			if err == nil {
				r.ahead.jobs, r.ahead.batch = jobs, batch
			}
			return err
		})
	})
}

// embedded returns the messages of jobs, with such passages as they can get.
func (r *run) embedded(ctx context.Context, jobs []episodic.Job) ([]message, error) {
	if r.ahead.running.Wait(); !slices.Equal(jobs, r.ahead.jobs) {
		return r.loadAndEmbed(ctx, jobs)
	}
	r.ahead.jobs = nil
	return r.ahead.batch, nil
}

func (r *run) loadAndEmbed(ctx context.Context, jobs []episodic.Job) ([]message, error) {
	batch, err := r.load(ctx, jobs, true)
	if err == nil && len(batch) > 0 && r.Embedder != nil && r.down == nil {
		r.embed(ctx, batch)
	}
	return batch, err
}
