package llm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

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

// Progress is how far a user's messages have been read for facts.
type Progress struct {
	LastKey memory.Key
	// Refusals counts the replies that were refused for the messages after LastKey.
	Refusals int
}

// LoadProgress returns the zero value for a user of whom nothing was read.
func LoadProgress(tx *sqldb.Tx, user int64) (p Progress, err error) {
	err = tx.Row(`SELECT last_key, refusals FROM llm_progress WHERE user_id = ?`, user).Scan(&p.LastKey, &p.Refusals)
	return p, sqldb.IgnoreMissing(err)
}

// Save stores p as a user's progress.
func (p Progress) Save(tx *sqldb.Tx, user int64) error {
	return tx.Exec(`INSERT INTO llm_progress (user_id, last_key, refusals) VALUES (?, ?, ?)
		ON CONFLICT (user_id) DO UPDATE SET last_key = excluded.last_key, refusals = excluded.refusals`, user, p.LastKey, p.Refusals)
}
