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

// median times n runs of fn, in milliseconds.
func median(n int, fn func(i int) error) (float64, error) {
	times := make([]float64, n)
	for i := range times {
		start := time.Now()
		if err := fn(i); err != nil {
			return 0, err
		}
		times[i] = milliseconds(start)
	}
	slices.Sort(times)
	return times[n/2], nil
}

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
	p50, err := median(300, func(i int) error {
		return srv.call("/query", g.set.Questions[i%len(g.set.Questions)].Query(), nil)
	})
	g.note("query over HTTP, p50 ms", p50)
	g.note("peak memory of serve, MB", srv.peakMB())
	return err
}

func (g *growth) coldQuery() error {
	p50, err := median(5, func(i int) error {
		q := g.set.Questions[i%len(g.set.Questions)]
		if out, err := g.command("query", "--user", q.User, "--text", q.Text).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})
	g.note("query in a new process, p50 ms", p50)
	return err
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
