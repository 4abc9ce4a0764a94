// Package httpretry calls model providers, and tries again when the failure may pass.
//
// Its errors are safe to log. They never hold the key or the provider's own
// message, which may quote the key or the user's text.
package httpretry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
)

const (
	defaultTimeout  = 30 * time.Second
	defaultAttempts = 4
	firstDelay      = 500 * time.Millisecond
	defaultMaxDelay = time.Minute
	maxReplyBytes   = 64 << 20
)

// A Client holds the policy for requests. The zero value is ready to use.
type Client struct {
	// Timeout limits each attempt. It defaults to 30 seconds.
	Timeout time.Duration
	// Attempts is the most requests that one call makes. It defaults to 4.
	Attempts int
	// MaxDelay is the longest wait, by default a minute. A server that asks for more is not tried again.
	MaxDelay time.Duration
	// Final, if set, is a status that is not tried again.
	Final int
	// BeforeRetry, if set, is called before each wait. Its error ends the call.
	BeforeRetry func(context.Context) error
	// Pace, if set, is told each wait and returns the one to make instead.
	Pace func(time.Duration) time.Duration
}

// PostJSON sends in to endpoint, with key as a bearer token unless it is empty,
// and decodes the reply into out. It tries again after a network error, a
// timeout, or a 408, 429 or 5xx. It follows no redirect, so that text goes only
// where it was meant to.
func (c Client) PostJSON(ctx context.Context, endpoint, key string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return fmt.Errorf("encode the request: %w", err)
	}
	target, err := ParseURL(endpoint)
	if err != nil {
		return err
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the API key holds a space, a line break or another character that keys do not; copy it again")
	}
	var reply []byte
	err = c.Retry(ctx, func(error) bool { return true }, func() (err error) {
		if reply, err = c.post(ctx, target, key, body); err != nil && ctx.Err() != nil {
			return fmt.Errorf("call %s: %w", target.Host, ctx.Err())
		}
		return err
	})
	if err == nil && json.Unmarshal(reply, out) != nil { // its error may quote the reply
		return fmt.Errorf("%s did not answer with the expected JSON; check the base URL", target.Host)
	}
	return err
}

// Retry calls attempt again after a [StatusError] that may pass, and after any other error for which again says so.
func (c Client) Retry(ctx context.Context, again func(error) bool, attempt func() error) error {
	mayPass := func(_ any, err error) bool {
		if status, ok := errors.AsType[*StatusError](err); ok {
			return status.Passing() && status.Status != c.Final && status.retryAfter <= cmp.Or(c.MaxDelay, defaultMaxDelay)
		}
		return err != nil && ctx.Err() == nil && again(err)
	}
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var last error
	awaited := false
	policy := retrypolicy.NewBuilder[any]().HandleIf(mayPass).WithDelayFunc(c.delay).
		WithMaxAttempts(cmp.Or(c.Attempts, defaultAttempts)).ReturnLastFailure().
		OnRetryScheduled(func(failsafe.ExecutionScheduledEvent[any]) {
			if awaited = true; c.BeforeRetry != nil {
				if err := c.BeforeRetry(ctx); err != nil {
					stop(err)
				}
			}
		}).Build()
	err := failsafe.With(policy).WithContext(waiting).Run(func() error {
		awaited, last = false, attempt()
		return last
	})
	if awaited {
		return fmt.Errorf("%w, while waiting to retry: %w", context.Cause(waiting), last)
	}
	return cmp.Or(last, err)
}

// ParseURL parses an http or https URL. Its error does not quote the URL, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the base URL is not valid; want a form such as https://host/v1")
	}
	return u, nil
}

func (c Client) post(ctx context.Context, target *url.URL, key string, body []byte) ([]byte, error) {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, unreachable(ctx, target, err)
	}
	req.Header.Set("Content-Type", "application/json")
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return nil, unreachable(ctx, target, err)
	}
	defer func() { _ = resp.Body.Close() }() // only read
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if resp.StatusCode/100 != 2 {
		return nil, NewStatusError(target.Host, resp, reply, key)
	}
	if err != nil {
		return nil, unreachable(ctx, target, err)
	}
	return reply, nil
}

func unreachable(ctx context.Context, target *url.URL, err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return fmt.Errorf("reach %s: %w; check the base URL and the network", target.Host, cmp.Or(context.Cause(ctx), err))
}

// delay adds its own jitter, since the library's would cut a Retry-After short.
func (c Client) delay(attempt failsafe.ExecutionAttempt[any]) time.Duration {
	delay := firstDelay << min(attempt.Retries(), 6)
	delay -= rand.N(delay / 4)
	if status, ok := errors.AsType[*StatusError](attempt.LastError()); ok {
		delay = max(delay, status.retryAfter)
	}
	if c.Pace != nil {
		return c.Pace(delay)
	}
	return delay
}
