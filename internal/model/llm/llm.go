// Package llm asks an OpenAI-compatible endpoint for findings, summaries and
// verdicts, and lets through only what passes a gate.
//
// Its errors are safe to log: they quote neither a prompt nor a reply.
package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/model/httpretry"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

const (
	// DefaultMaxCalls is the cap unless one is set.
	DefaultMaxCalls = 200
	// MaxRefusals is how many refused replies end a pass's calls, and how many passes try the same messages.
	MaxRefusals    = 3
	defaultTimeout = time.Minute
	attempts       = 3
)

var (
	// ErrCap means that no more calls are allowed.
	ErrCap = errors.New("the cap on LLM calls is reached")
	// ErrReply means that the endpoint answered, but not in the shape that was asked for.
	ErrReply = errors.New("the LLM's reply was refused")
	// ErrCutOff is an [ErrReply] that may pass with less input.
	ErrCutOff = fmt.Errorf("%w: it was cut off; raise the endpoint's limit on tokens", ErrReply)
	// ErrDeclined means that the endpoint will not take this input, as when it filters content, though it takes others.
	ErrDeclined = errors.New("the LLM declined")
)

// Config names an endpoint. It is off while URL and Model are blank.
type Config struct {
	URL, Model, APIKey string
	// MaxCalls caps requests, retries included. The default is 200.
	MaxCalls int
	// Timeout limits each request. The default is a minute.
	Timeout time.Duration
	// Schema sends the shape of each reply as response_format, which not every endpoint takes.
	Schema bool
}

// Usage is what one call came to, after all of its attempts.
type Usage struct {
	InputTokens, OutputTokens int
	// Failure is nil if the reply had the right shape.
	Failure error
}

// A Meter keeps the cap and the accounts.
type Meter interface {
	// Spend is called before every request. It returns [ErrCap] to forbid one.
	Spend(ctx context.Context) error
	// Record is called after every call that made a request.
	Record(ctx context.Context, u Usage) error
}

// A Client is safe for concurrent use if its meter is.
type Client struct {
	cfg      Config
	endpoint string
	meter    Meter
}

// New returns nil if cfg is off. The error names the setting at fault.
func New(cfg Config, meter Meter) (*Client, error) {
	switch {
	case cfg.URL == "" && cfg.Model == "":
		return nil, nil
	case cfg.URL == "":
		return nil, errors.New("llm-url: it is blank, though a model is named; give a base URL such as http://localhost:11434/v1")
	case cfg.Model == "":
		return nil, errors.New("llm-model: it is blank, though a URL is given; name the model to use")
	case cfg.MaxCalls < 0:
		return nil, errors.New("llm-max-calls: it is negative; give a positive number, or 0 for the default")
	case cfg.Timeout < 0:
		return nil, errors.New("llm-timeout: it is negative; give a positive duration, or 0 for the default")
	}
	base, err := httpretry.ParseURL(cfg.URL)
	if err != nil {
		return nil, fmt.Errorf("llm-url: %w", err)
	}
	return &Client{cfg: cfg, endpoint: chatURL(base), meter: meter}, nil
}

func chatURL(base *url.URL) string {
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions")
	return base.JoinPath("chat", "completions").String()
}

// Cap returns the most calls that cfg allows.
func (cfg Config) Cap() int { return cmp.Or(cfg.MaxCalls, DefaultMaxCalls) }

// Accounts is a [Meter] in the record, so that all processes of a store share one cap a day.
type Accounts struct {
	DB     *sqldb.DB
	Config Config
	Now    func() time.Time
}

func (a Accounts) today() string { return a.Now().UTC().Format(time.DateOnly) }

// Spend counts a request before it is made, so that one cut short by a crash still counts.
func (a Accounts) Spend(ctx context.Context) error {
	return a.DB.Write(ctx, func(tx *sqldb.Tx) error {
		n, err := tx.Affect(`INSERT INTO llm_usage (day, calls) VALUES (?, 1)
			ON CONFLICT (day) DO UPDATE SET calls = llm_usage.calls + 1 WHERE llm_usage.calls < ?`, a.today(), a.Config.Cap())
		if err == nil && n == 0 {
			return fmt.Errorf("%w: %d a day; wait for midnight UTC, or raise llm-max-calls", ErrCap, a.Config.Cap())
		}
		return err
	})
}

// Record adds a call to today's account.
func (a Accounts) Record(ctx context.Context, u Usage) error {
	failures, failure := 0, ""
	if u.Failure != nil && !errors.Is(u.Failure, context.Canceled) {
		failures, failure = 1, u.Failure.Error()
	}
	if errors.Is(u.Failure, ErrDeclined) {
		failure = "" // the endpoint is well
	}
	return a.DB.Write(ctx, func(tx *sqldb.Tx) error {
		return tx.Exec(`INSERT INTO llm_usage (day, failures, input_tokens, output_tokens, failure) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (day) DO UPDATE SET failures = llm_usage.failures + excluded.failures, failure = excluded.failure,
			input_tokens = llm_usage.input_tokens + excluded.input_tokens, output_tokens = llm_usage.output_tokens + excluded.output_tokens`,
			a.today(), failures, u.InputTokens, u.OutputTokens, failure)
	})
}

// Totals sums the accounts of all days.
func (a Accounts) Totals(tx *sqldb.Tx) (memory.LLMUsage, error) {
	total, today := memory.LLMUsage{Model: a.Config.Model, MaxCalls: a.Config.Cap()}, a.today()
	err := tx.Each(`SELECT day, calls, failures, input_tokens, output_tokens, failure FROM llm_usage ORDER BY day`, nil, func(row sqldb.Row) error {
		var day string
		var calls, failures, input, output int
		err := row.Scan(&day, &calls, &failures, &input, &output, &total.Failure)
		total.Calls, total.Failures = total.Calls+calls, total.Failures+failures
		total.InputTokens, total.OutputTokens = total.InputTokens+input, total.OutputTokens+output
		if day == today {
			total.CallsToday = calls
		}
		return err
	})
	return total, err
}
