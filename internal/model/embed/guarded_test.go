package embed_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rem-rag/remrag/internal/model/embed"
)

func TestOnlyASlowFailureRestsAModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, health := errors.New("down"), embed.NewHealth()
		for _, step := range []struct {
			took     time.Duration
			err      error
			thenWait time.Duration
			want     error
		}{
			{time.Millisecond, down, 0, nil},
			{time.Second, down, 9 * time.Second, down},
			{0, nil, 0, nil},
			{time.Second, down, 11 * time.Second, nil},
			{time.Minute, down, 29 * time.Second, down},
			{time.Minute, down, 31 * time.Second, nil},
		} {
			_ = health.Observe(t.Context(), func() error { time.Sleep(step.took); return step.err })
			time.Sleep(step.thenWait)
			if got := health.Resting(); !errors.Is(got, step.want) {
				t.Errorf("after %+v, Resting = %v", step, got)
			}
		}
	})
}
