package engine_test

import (
	"testing"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestFadingForetellsEachSleep(t *testing.T) {
	set := must(bench.Generate(bench.Plan{Messages: 200, Seed: 3}))(t)
	cfg, clock := enginetest.Config(t), enginetest.NewClock(set.Messages[199].Time)
	cfg.Reader, cfg.Clock = "plain", clock.Now
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, set.Messages...)
	sleep := func() map[string]bool {
		report, faded := must(e.Consolidate(t.Context(), memory.SleepRequest{User: "u1"}))(t), map[string]bool{}
		for page := 0; page*100 < report.Faded+report.Shortened; page++ {
			for _, f := range must(e.SleepReportPage(t.Context(), memory.Item{User: "u1", ID: report.ID}, page))(t).Fades {
				faded[f.ID] = true
			}
		}
		return faded
	}
	sleep() // merges the duplicates, which is not foretold
	total := 0
	for range 8 {
		enginetest.Ask(t, e, set.Questions[total%len(set.Questions)].Query())
		fading := must(e.Fading(t.Context(), memory.FadeListing{User: "u1", Paging: memory.Paging{Limit: 1000}}))(t).Items
		clock.Advance(9 * 24 * time.Hour)
		due, faded := each.Where(fading, func(m memory.Importance) bool { return m.Outlook.Fades.Before(clock.Now()) }), sleep()
		if len(due) != len(faded) || each.Count(due, func(m memory.Importance) bool { return faded[m.ID] }) != len(due) {
			t.Fatalf("by %s, %v were to fade, and %v did", clock.Now(), each.Map(due, func(m memory.Importance) string { return m.ID }), faded)
		}
		total += len(due)
	}
	if total < 5 {
		t.Errorf("only %d messages faded", total)
	}
}
