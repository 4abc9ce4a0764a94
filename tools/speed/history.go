package main

import (
	"os"
	"time"

	"github.com/rem-rag/remrag/internal/each"
)

// measureHistory shows what small work costs beside a long history. One that is repeated is only asked.
func measureHistory(kept, scratch store, messages int) ([]figure, error) {
	set, err := generate(min(messages, mostGenerated), 1)
	if err != nil {
		return nil, err
	}
	g := &growth{set: set}
	if g.store, err = filled(kept, set, messages); err != nil {
		return nil, err
	}
	phases := []func() error{g.index, g.coldQuery, g.serveQueries}
	if messages <= mostGenerated {
		phases = append(phases, func() error { return g.moveTo(scratch.in("changed", messages)) }, g.smallWork)
	}
	err = each.Try(phases, func(phase func() error) error { return phase() })
	return g.figures, err
}

// index has the binary make the index files that a store lacks.
func (g *growth) index() error {
	_, err := g.cost("query", "--user", "u1", "--text", g.question(0).Text)
	return err
}

func (g *growth) serveQueries() error {
	srv, err := g.serve()
	if err != nil {
		return err
	}
	defer srv.stop()
	return g.warmQuery(srv)
}

// moveTo goes on with a copy of the store.
func (g *growth) moveTo(s store) error {
	from := g.dir
	g.store = s
	return os.CopyFS(s.dir, os.DirFS(from))
}

// smallWork sleeps on the whole history, and then times what follows, each in a new process.
func (g *growth) smallWork() error {
	const runs = 5
	sleep := []string{"consolidate", "--user", "u1"}
	if _, err := g.cost(sleep...); err != nil {
		return err
	}
	err := g.timeRuns("a sleep after 100 new messages", runs, func(i int) ([]string, error) {
		more, err := generate(100, 2+uint64(i))
		if err != nil {
			return nil, err
		}
		for i := range more.Messages {
			more.Messages[i].ID, more.Messages[i].Time = "", time.Time{}
		}
		_, err = g.importCost(more.Messages, "--wait")
		return sleep, err
	})
	if err != nil {
		return err
	}
	return g.timeRuns("storing one statement", runs, func(i int) ([]string, error) {
		return []string{"ingest", "--user", "u1", "--text", "I bought a bike from the shop in " + g.set.Messages[i].ID + "."}, nil
	})
}
