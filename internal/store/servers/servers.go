// Package servers holds what every server back end shares: its settings, and
// how a server that is down or hangs is noticed.
package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/breaker"
	"github.com/rem-rag/remrag/memory"
)

// maxNamespace is the longest name that PostgreSQL gives a schema.
const maxNamespace = 63

// Namespace returns name, or the default for a blank one. It accepts only what
// is safe as a schema, a key prefix, a collection and a label.
func Namespace(name string) (string, error) {
	name = cmp.Or(name, "remrag")
	unsafe := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	}
	if len(name) > maxNamespace || strings.ContainsFunc(name, unsafe) || strings.HasPrefix(name, "pg_") {
		return "", memory.Errorf(memory.ErrInvalid, "namespace",
			"%.80q cannot name a schema; use up to %d letters, digits, - and _, not starting with pg_", name, maxNamespace)
	}
	return name, nil
}

// ParseURL reads the setting field, which must have a host and one of these
// schemes. Its error does not quote the URL, which may hold a password.
func ParseURL(field, address string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, BadURL(field, schemes[0])
	}
	// An unescaped / ? or # in a password ends the host early, and errors would then quote it.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") && u.User == nil {
		return nil, BadURL(field, schemes[0])
	}
	return u, nil
}

// BadURL is the error of a URL that cannot be read.
func BadURL(field, scheme string) error {
	return memory.Errorf(memory.ErrInvalid, field,
		"it cannot be read; write it as %s://user:password@host:port, with special characters percent-encoded", scheme)
}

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
