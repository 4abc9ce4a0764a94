package demo

import (
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/memory"
)

// Messages is the length of the history, unless a plan gives another.
const Messages = 1500

const (
	// batches is how many steps the history arrives in.
	batches = 60
	// sleepEvery is how many batches pass between two sleeps.
	sleepEvery = 12
)

// The tasks that Play reports, in order.
const (
	Remembering = "remembering"
	Comparing   = "comparing"
)

// A Report is what came of the demo.
type Report struct {
	From  time.Time    `json:"from"`
	To    time.Time    `json:"to"`
	Stats memory.Stats `json:"stats"`
	// SaidChars is the length of the whole history.
	SaidChars int `json:"said_chars"`
	Sleeps    int `json:"sleeps"`
	// Profile is the user's at the end of the history.
	Profile string `json:"profile"`
	Comparison
}

// Play streams a history into the store, sleeping now and then, and puts the
// history's questions to remrag and to the raw chat.
func (s *Store) Play(ctx context.Context, plan bench.Plan, progress memory.Progress) (r Report, err error) {
	set, err := history(plan)
	if err != nil {
		return r, err
	}
	if r, err = s.remember(ctx, set.Messages, progress); err != nil {
		return r, err
	}
	s.setClock(set.Questions[0].Time)
	if r.Comparison, err = compare(ctx, s.Engine, set, progress); err != nil {
		return r, err
	}
	profile, err := s.Engine.Profile(ctx, memory.ProfileQuery{User: User})
	if err != nil {
		return r, err
	}
	r.Profile = profile.Prompt
	r.Stats, err = s.Engine.Stats(ctx, memory.Scope{User: User})
	return r, err
}

// remember streams messages into the store, and sleeps now and then.
func (s *Store) remember(ctx context.Context, messages []memory.Message, progress memory.Progress) (r Report, err error) {
	total := len(messages)
	r.From, r.To = messages[0].Time, messages[total-1].Time
	done, played := 0, 0
	for batch := range slices.Chunk(messages, (total+batches-1)/batches) {
		s.setClock(batch[len(batch)-1].Time)
		if _, err := s.Engine.Remember(ctx, batch...); err != nil {
			return r, fmt.Errorf("store the demo's history: %w", err)
		}
		for _, m := range batch {
			r.SaidChars += utf8.RuneCountInString(m.Text)
		}
		done, played = done+len(batch), played+1
		if played%sleepEvery == 0 || done == total {
			if _, err := s.Engine.Consolidate(ctx, memory.SleepRequest{User: User}); err != nil {
				return r, fmt.Errorf("sleep on the demo's history: %w", err)
			}
			r.Sleeps++
		}
		progress(Remembering, int64(done), int64(total))
	}
	return r, nil
}
