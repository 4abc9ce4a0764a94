package encoder

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A SecondReader has an LLM read what the local reader was unsure about, and settle the doubts that
// it left. Findings are stored beside their messages, and laid over every later reading of them.
type SecondReader struct {
	Encoder  *Encoder
	LLM      *llm.Client
	Accounts llm.Accounts
	Redactor *redact.Redactor
	// Everything is set if it also reads what the local reader was sure about.
	Everything bool
	Attributes []memory.CustomAttribute
}

func (s *SecondReader) leastNeed() episodic.Need {
	if s.Everything {
		return episodic.PassedOver
	}
	return episodic.Sure
}

func lockOf(user int64) string { return "second reader " + strconv.FormatInt(user, 10) }

// ReadAll does all that a user's messages wait for, after any other process that is at it.
// It returns only the store's errors.
func (s *SecondReader) ReadAll(ctx context.Context, user int64) (consolidation.SecondReading, error) {
	unlock, err := s.Encoder.DB.Lock(ctx, lockOf(user))
	if err != nil {
		return consolidation.SecondReading{}, err
	}
	defer unlock()
	c := &consultation{SecondReader: s}
	for more := true; more && err == nil; {
		more, err = c.round(ctx, user)
	}
	return c.SecondReading, err
}

// restSetting holds the time, in Unix seconds, until which no process of a store reads in the background.
const restSetting = "second reader rests"

const (
	// failureRest keeps an outage from using up the day's cap.
	failureRest = 15 * time.Minute
	longestRest = 5 * time.Minute
)

// RestSecondReader keeps any second reader of the store from reading in the background for a time.
func (e *Encoder) RestSecondReader(ctx context.Context, rest time.Duration) error {
	return e.DB.Write(ctx, func(tx *sqldb.Tx) error {
		return sqldb.SetSetting(tx, restSetting, strconv.FormatInt(e.Clock().Add(rest).Unix(), 10))
	})
}

// Due returns the users for whom [SecondReader.RunOnce] may have work.
func (s *SecondReader) Due(tx *sqldb.Tx) ([]int64, error) {
	setting, err := sqldb.Setting(tx, restSetting)
	until, _ := strconv.ParseInt(setting, 10, 64) // 0 if it has never rested
	if left := time.Unix(until, 0).Sub(s.Encoder.Clock()); err != nil || left > 0 && left <= failureRest {
		return nil, err
	}
	return episodic.UsersInNeed(tx, s.leastNeed())
}

// RunOnce is one pass in the background. It gives users a round each in turn, and then rests: the
// longer the more of the day's cap is spent, so that later calls carry more messages.
func (s *SecondReader) RunOnce(ctx context.Context) error {
	db, c := s.Encoder.DB, &consultation{SecondReader: s}
	users, err := sqldb.Read(ctx, db, s.Due)
	for ; len(users) > 0 && err == nil && !c.Stopped; users = users[1:] {
		var unlock func()
		if unlock, err = db.TryLock(ctx, lockOf(users[0])); unlock == nil {
			continue
		}
		var more bool
		func() {
			defer unlock()
			more, err = c.round(ctx, users[0])
		}()
		if more {
			users = append(users, users[0])
		}
	}
	if !c.called || ctx.Err() != nil {
		return err
	}
	usage, failure := sqldb.Read(ctx, db, s.Accounts.Totals)
	most := time.Duration(s.Accounts.Config.Cap())
	rest := min(longestRest, 24*time.Hour/most*time.Duration(usage.CallsToday)/most)
	if c.Stopped || c.refusals > 0 || err != nil {
		rest = failureRest
	}
	return errors.Join(err, cmp.Or(failure, s.Encoder.RestSecondReader(ctx, rest)))
}
