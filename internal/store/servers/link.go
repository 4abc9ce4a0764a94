package servers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/breaker"
	"github.com/rem-rag/remrag/memory"
)

// restTime is how long a server that has failed is left alone, unless a check finds it well.
const restTime = 5 * time.Second

// A Link guards the calls to one server. It gives each a deadline, and after an
// outage fails at once for a while, so that callers do not each wait in turn.
type Link struct {
	// Name is what the server holds, such as "vectors".
	Name    string
	Timeout time.Duration
	// Probe is a cheap call that fails if the server is of no use.
	Probe func(context.Context) error

	breaker *breaker.Breaker
}

// NewLink returns a link to a server that is taken to be well.
func NewLink(name string, timeout time.Duration, probe func(context.Context) error) *Link {
	return &Link{name, timeout, probe, breaker.New()}
}

// Resting returns the last outage while the server is being left alone.
func (l *Link) Resting() error { return l.breaker.Resting() }

// Quick runs a call that must end within the timeout.
func (l *Link) Quick(ctx context.Context, call func(context.Context) error) error {
	if err := l.Resting(); err != nil {
		return err
	}
	return l.within(ctx, call)
}

// Long runs a call for as long as the server passes its checks.
func (l *Link) Long(ctx context.Context, call func(context.Context) error) error {
	if err := l.Resting(); err != nil {
		return err
	}
	watch, stop := Watch(ctx, l.Timeout, l.Check)
	defer stop()
	err := call(watch)
	if err != nil && watch.Err() != nil {
		return context.Cause(watch)
	}
	return l.observe(err)
}

// Check probes the server, resting or not, and ends its rest if it is well.
func (l *Link) Check(ctx context.Context) error {
	err := l.within(ctx, l.Probe)
	if err == nil {
		l.breaker.Reset()
	}
	return err
}

func (l *Link) within(ctx context.Context, call func(context.Context) error) error {
	deadline := time.Now().Add(l.Timeout)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := call(limited)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case !time.Now().Before(deadline):
		err = fmt.Errorf("the %s server is %w: it gave no answer in %s; check it, or raise REMRAG_SERVER_TIMEOUT", l.Name, memory.ErrUnavailable, l.Timeout)
	}
	return l.observe(err)
}

func (l *Link) observe(err error) error {
	if errors.Is(err, memory.ErrUnavailable) {
		l.breaker.Trip(err, restTime)
	}
	return err
}

// Unreachable is the error of a server, such as "Redis", that could not be asked.
func Unreachable(server string, cause error) error {
	return fmt.Errorf("%s is %w: check that it runs, and that REMRAG_%s_URL names it (%w)", server, memory.ErrUnavailable, strings.ToUpper(server), cause)
}

// Refused is the error of a server that did not accept the credentials. It
// leaves out the server's own words, which may name the account.
func Refused(server string) error {
	return fmt.Errorf("%s is %w: it refused the credentials; check REMRAG_%s_URL", server, memory.ErrUnavailable, strings.ToUpper(server))
}
