package engine_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// BenchmarkSleep times a first pass over a generated history, half a year after
// its end. It reports later passes as shares of that, and queries after it as a
// multiple of those before. 100,000 messages take minutes to store; ask for them by name.
func BenchmarkSleep(b *testing.B) {
	const fresh = 200
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			set := must(bench.Generate(bench.Plan{Messages: size + fresh, Seed: 1}))(b)
			filled := enginetest.Embedded(b)
			e := enginetest.Open(b, filled)
			for batch := range slices.Chunk(set.Messages[:size], 1000) {
				enginetest.Remember(b, e, batch...)
			}
			if err := e.Close(); err != nil {
				b.Fatal(err)
			}
			request := memory.SleepRequest{User: "u1", Now: set.Messages[size].Time.AddDate(0, 6, 0)}
			for b.Loop() {
				b.StopTimer()
				cfg := enginetest.Embedded(b)
				if err := os.CopyFS(cfg.Dir, os.DirFS(filled.Dir)); err != nil {
					b.Fatal(err)
				}
				e := enginetest.Open(b, cfg)
				timed := func(fn func()) float64 {
					start := time.Now()
					fn()
					return time.Since(start).Seconds()
				}
				var report memory.SleepReport
				sleep := func() { report = must(e.Consolidate(b.Context(), request))(b) }
				ask := func() {
					for _, q := range set.Questions[:min(100, len(set.Questions))] {
						enginetest.Ask(b, e, q.Query())
					}
				}
				ask()
				awake := timed(ask)
				b.StartTimer()
				first := timed(sleep)
				b.StopTimer()
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				b.ReportMetric(float64(stats.Sys>>20), "peak-MB")
				b.ReportMetric(float64(report.CharsBefore)/float64(report.CharsAfter), "compression")
				b.ReportMetric(timed(sleep)/first, "idle/first")
				ask()
				b.ReportMetric(timed(ask)/awake, "asleep/awake-query")
				enginetest.Remember(b, e, set.Messages[size:]...)
				b.ReportMetric(timed(sleep)/first, "200-new/first")
				b.StartTimer()
			}
		})
	}
}
