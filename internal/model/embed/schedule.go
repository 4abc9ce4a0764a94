package embed

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

// inBatches splits sequences into batches, runs those on all cores and joins their results in order.
func inBatches[T any](ctx context.Context, c *cores, sequences []subword.Sequence, run func([]subword.Sequence) ([]T, error)) ([]T, error) {
	workers := runtime.GOMAXPROCS(0)
	results := make([]T, len(sequences))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	first := 0
	for _, size := range batchSizes(sequences, workers) {
		batch, out := sequences[first:first+size], results[first:first+size]
		first += size
		group.Go(func() error {
			release, err := c.acquire(ctx)
			if err != nil {
				return err
			}
			defer release()
			return background.Guard(func() error { // no caller could recover from this goroutine's panic
				values, err := run(batch)
				copy(out, values)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}

// batchSizes cuts sequences into runs of about equal length, in a number that
// the workers can share evenly.
func batchSizes(sequences []subword.Sequence, workers int) []int {
	remaining := each.Sum(sequences, func(s subword.Sequence) int { return len(s.IDs) })
	batches := (remaining/(workers*bert.BatchTokens) + 1) * workers
	var sizes []int
	for len(sequences) > 0 {
		share := min(remaining/max(batches-len(sizes), 1), bert.BatchTokens)
		size, tokens := 1, len(sequences[0].IDs)
		for size < len(sequences) && tokens+len(sequences[size].IDs)/2 <= share {
			tokens += len(sequences[size].IDs)
			size++
		}
		sizes, sequences, remaining = append(sizes, size), sequences[size:], remaining-tokens
	}
	return sizes
}

// queryLull is how long after a query documents may have every core again.
const queryLull = time.Second

// documentCores is shared by every embedder in the process, as the cores are.
var documentCores = sync.OnceValue(func() *cores { return newCores(runtime.GOMAXPROCS(0)) })

// cores limits how many batches run at once. While queries are
// arriving it keeps one core free: when all are busy, Go takes up to 10 ms to
// notice a request on the network.
type cores struct {
	always, spare chan struct{}
	queries       atomic.Int32 // being embedded now
	lastQuery     atomic.Pointer[time.Time]
}

func newCores(n int) *cores {
	c := &cores{always: make(chan struct{}, max(n-1, 1))}
	if n > 1 {
		c.spare = make(chan struct{}, 1)
	}
	return c
}

func (c *cores) noteQuery() { c.lastQuery.Store(new(time.Now())) }

// beginQuery notes a query, and reports whether a second core has no other model work.
func (c *cores) beginQuery() (alone bool, done func()) {
	c.noteQuery()
	alone = c.queries.Add(1) == 1 && c.spare != nil && len(c.always)+len(c.spare) == 0
	return alone, func() { c.queries.Add(-1) }
}

func (c *cores) acquire(ctx context.Context) (release func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	spare := c.spare
	if last := c.lastQuery.Load(); last != nil && time.Since(*last) < queryLull {
		spare = nil
	}
	select {
	case c.always <- struct{}{}:
		return func() { <-c.always }, nil
	case spare <- struct{}{}:
		return func() { <-spare }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
