package embed

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/internal/breaker"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
)

// Traits is what an embedder states of itself, by a method of that name. One without the method has none.
type Traits struct {
	// Remote says that texts leave the process.
	Remote bool
}

// TraitsOf returns the traits that model states.
func TraitsOf(model memory.Embedder) Traits {
	if stated, ok := model.(interface{ Traits() Traits }); ok {
		return stated.Traits()
	}
	return Traits{}
}

// Load gets model ready, downloading it if it must. One without a Load method is always ready.
func Load(ctx context.Context, model memory.Embedder) error {
	if loader, ok := model.(interface{ Load(context.Context) error }); ok {
		return loader.Load(ctx)
	}
	return nil
}

// Health is how a model has fared.
type Health struct {
	breaker *breaker.Breaker
	last    atomic.Pointer[error]
}

// NewHealth returns the health of a model that has not been called.
func NewHealth() *Health { return &Health{breaker: breaker.New()} }

// Observe runs a call to the model and notes how it went. A slow failure rests
// the model for ten times as long as it took, and at most for half a minute.
// A text that it refuses is no failure of the model's.
func (h *Health) Observe(ctx context.Context, call func() error) error {
	start := time.Now()
	err := call()
	if err != nil && ctx.Err() != nil {
		return err
	}
	if errors.Is(err, ErrRefused) {
		h.last.Store(new(error))
		h.breaker.Reset()
		return err
	}
	h.last.Store(&err)
	if took := time.Since(start); err != nil && took > 100*time.Millisecond {
		h.breaker.Trip(err, min(10*took, 30*time.Second))
	} else {
		h.breaker.Reset()
	}
	return err
}

// Resting returns the last failure while the model is being spared.
func (h *Health) Resting() error { return h.breaker.Resting() }

// State reports whether a call has ended, and how the last one did.
func (h *Health) State() (tried bool, failure error) {
	if last := h.last.Load(); last != nil {
		return true, *last
	}
	return false, nil
}

// Guarded is an embedder as the engine uses it: it gives int8 vectors, and knows its health.
type Guarded struct {
	memory.Embedder
	Traits
	*Health
	scale atomic.Pointer[Scale]
}

// Guard wraps model.
func Guard(model memory.Embedder) *Guarded {
	return &Guarded{Embedder: model, Traits: TraitsOf(model), Health: NewHealth()}
}

// Load gets the model ready.
func (g *Guarded) Load(ctx context.Context) error {
	return g.Observe(ctx, func() error { return Load(ctx, g.Embedder) })
}

// Documents returns one vector per text. It tries even while the model is resting.
func (g *Guarded) Documents(ctx context.Context, texts []string) (vectors [][]int8, err error) {
	if len(texts) == 0 {
		return nil, nil
	}
	err = g.Observe(ctx, func() error {
		floats, err := g.EmbedDocuments(ctx, texts)
		if err == nil && len(floats) != len(texts) {
			return fmt.Errorf("%s gave %d vectors for %d texts", g.Model(), len(floats), len(texts))
		}
		vectors = each.Map(floats, vec.Quantize)
		return err
	})
	return vectors, err
}

// remoteQueryWait is how long a query waits for a remote provider's vector.
const remoteQueryWait = 5 * time.Second

// Query returns text's vector. It fails at once while the model is resting.
func (g *Guarded) Query(ctx context.Context, text string) (vector []int8, err error) {
	if err := g.Resting(); err != nil {
		return nil, err
	}
	err = g.Observe(ctx, func() error {
		ctx := ctx
		if g.Remote {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, remoteQueryWait)
			defer cancel()
		}
		floats, err := g.EmbedQuery(ctx, text)
		vector = vec.Quantize(floats)
		return err
	})
	return vector, err
}
