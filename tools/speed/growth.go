package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

type figure struct {
	name  string
	value float64
}

// A growth is the measurement of one history.
type growth struct {
	store
	set     *bench.Set
	figures []figure
}

func (g *growth) note(name string, value float64) { g.figures = append(g.figures, figure{name, value}) }

func milliseconds(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func measureGrowth(s store, messages int) ([]figure, error) {
	set, err := bench.Generate(bench.Plan{Messages: messages, Seed: 1})
	if err != nil {
		return nil, err
	}
	g := &growth{store: s, set: set}
	err = each.Try([]func() error{g.ingestAndQuery, g.coldQuery, g.sleep}, func(phase func() error) error { return phase() })
	return g.figures, err
}

func (g *growth) ingestAndQuery() error {
	srv, err := g.serve()
	if err != nil {
		return err
	}
	defer srv.stop()
	start := time.Now()
	for batch := range slices.Chunk(g.set.Messages, 500) {
		var receipt memory.Receipt
		if err := srv.call("/ingest", memory.Batch{Messages: batch, Wait: true}, &receipt); err != nil {
			return err
		}
		if receipt.Pending > 0 {
			return fmt.Errorf("messages were not encoded: %q", receipt.Warnings)
		}
	}
	g.note("ingest, fully encoded, ms a message", milliseconds(start)/float64(len(g.set.Messages)))
	return g.warmQuery(srv)
}

func (g *growth) question(i int) memory.Query { return g.set.Questions[i%len(g.set.Questions)].Query() }

func (g *growth) warmQuery(srv *server) error {
	const queries, cpu = 300, "process_cpu_seconds_total"
	var times latencies
	err := srv.call("/query", g.question(0), nil)
	before, _ := srv.metric(cpu) // not every system has it
	for i := 0; i < queries && err == nil; i++ {
		err = times.time(func() error { return srv.call("/query", g.question(i), nil) })
	}
	if err != nil {
		return err
	}
	after, _ := srv.metric(cpu)
	heap, err := srv.metric("go_memstats_heap_sys_bytes")
	g.note("query over HTTP, p50 ms", median(times.times))
	g.note("  mean ms of CPU", (after-before)*1000/queries)
	g.note("peak heap of serve, MB", heap/1e6)
	g.note("peak memory of serve, with mapped files, MB", srv.peakMB())
	return err
}

// timeRuns notes the median time and CPU time of a command. Before each run, next prepares it and returns its arguments.
func (g *growth) timeRuns(name string, runs int, next func(run int) ([]string, error)) error {
	times, costs := make([]float64, runs), make([]float64, runs)
	for i := range runs {
		args, err := next(i)
		if err != nil {
			return err
		}
		start := time.Now()
		if costs[i], err = g.cost(args...); err != nil {
			return err
		}
		times[i] = milliseconds(start)
	}
	g.note(name+", p50 ms", median(times))
	g.note("  p50 ms of CPU", median(costs))
	return nil
}

func (g *growth) coldQuery() error {
	return g.timeRuns("query in a new process", 9, func(i int) ([]string, error) {
		return []string{"query", "--user", "u1", "--text", g.question(i).Text}, nil
	})
}

// sleep times a first pass half a year on, then a pass after 100 more messages.
func (g *growth) sleep() error {
	srv, err := g.serve()
	if err != nil {
		return err
	}
	defer srv.stop()
	last := g.set.Messages[len(g.set.Messages)-1]
	now := last.Time.AddDate(0, 6, 0)
	pass := func(name string) error {
		start := time.Now()
		err := srv.call("/consolidate", map[string]any{"user": last.User, "now": now}, nil)
		g.note(name, milliseconds(start))
		return err
	}
	if err := pass("first sleep, ms"); err != nil {
		return err
	}
	g.note("peak memory of that sleep, MB", srv.peakMB())
	more, err := bench.Generate(bench.Plan{Messages: 100, Seed: 2})
	if err != nil {
		return err
	}
	for i := range more.Messages {
		more.Messages[i].ID, more.Messages[i].Time = "", now.Add(time.Duration(i-100)*time.Minute)
	}
	if err := srv.call("/ingest", memory.Batch{Messages: more.Messages, Wait: true}, nil); err != nil {
		return err
	}
	return pass("next sleep, after 100 messages, ms")
}
