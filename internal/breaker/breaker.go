// Package breaker leaves a model or a server alone for a while after it has
// failed, so that callers do not each wait for a dead host.
package breaker

import (
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
)

// A Breaker is a circuit breaker that remembers why it opened. It is safe for concurrent use.
type Breaker struct {
	circuit circuitbreaker.CircuitBreaker[time.Duration]
	cause   atomic.Pointer[error]
}

// New returns a closed breaker.
func New() *Breaker {
	rest := failsafe.ExecutionAttempt[time.Duration].LastResult
	return &Breaker{circuit: circuitbreaker.NewBuilder[time.Duration]().WithDelayFunc(rest).Build()}
}

// Trip begins a rest, in place of any that is under way.
func (b *Breaker) Trip(cause error, rest time.Duration) {
	b.cause.Store(&cause)
	b.circuit.Close()
	_, _ = failsafe.With(b.circuit).Get(func() (time.Duration, error) { return rest, cause }) // gives cause back
}

// Reset ends a rest.
func (b *Breaker) Reset() { b.circuit.Close() }

// Resting returns the cause of the rest that is under way, or nil.
func (b *Breaker) Resting() error {
	if b.circuit.RemainingDelay() > 0 {
		return *b.cause.Load()
	}
	return nil
}
