package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// neighbourBudget is how much one user's work may slow another's request.
const neighbourBudget = 1000 // milliseconds

// A neighbour is a small user who writes and asks, while a large one keeps the server busy.
type neighbour struct {
	store
	srv      *server
	messages []memory.Message
}

// measureNeighbour reports the small user's slowest request during each kind of the large one's work.
func measureNeighbour(s store, messages int) error {
	set, err := bench.Generate(bench.Plan{Messages: messages, Seed: 1})
	if err != nil {
		return err
	}
	srv, err := s.serve()
	if err != nil {
		return err
	}
	defer srv.stop()
	n := &neighbour{s, srv, set.Messages}
	if err := n.turn(new(latencies), new(latencies)); err != nil { // loads the models
		return err
	}
	fmt.Printf("a small user's slowest write and query beside a user with %d messages, and the ratio to those on an idle server\n", messages)
	var idle [2]float64
	var over []string
	for i, phase := range []struct {
		name string
		work func() error
	}{
		{"idle", func() error { time.Sleep(2 * time.Second); return nil }},
		{"one batch", func() error { return srv.call("/ingest", memory.Batch{Messages: n.of("batch")}, nil) }},
		{"an import over HTTP", n.importOverHTTP},
		{"an import by another process", n.importByCommand},
		{"eight exports that nobody reads", n.stallExports},
		{"a forget of one message", func() error { return n.forget(memory.Erasure{IDs: []string{set.Messages[0].ID}}) }},
		{"a forget of all", func() error { return n.forget(memory.Erasure{All: true}) }},
	} {
		start := time.Now()
		slowest, err := n.during(phase.work)
		if err != nil {
			return fmt.Errorf("%s: %w", phase.name, err)
		}
		if i == 0 {
			idle = slowest
		}
		fmt.Printf("  %-32s %5.1f s %6.0f ms %6.1fx %6.0f ms %6.1fx\n", phase.name, time.Since(start).Seconds(), slowest[0], slowest[0]/idle[0], slowest[1], slowest[1]/idle[1])
		if max(slowest[0]-idle[0], slowest[1]-idle[1]) > neighbourBudget {
			over = append(over, phase.name)
		}
	}
	if len(over) > 0 {
		return fmt.Errorf("the small user was slowed by more than a second: %q", over)
	}
	return nil
}

// during returns the times of the slowest write and the slowest query while work runs.
func (n *neighbour) during(work func() error) (slowest [2]float64, err error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var writes, queries latencies
	for first := true; first || len(done) == 0 && err == nil; first = false {
		err = n.turn(&writes, &queries)
		time.Sleep(50 * time.Millisecond)
	}
	if err = errors.Join(err, <-done); err != nil {
		return slowest, err
	}
	return [2]float64{slices.Max(writes.times), slices.Max(queries.times)}, nil
}

func (n *neighbour) turn(writes, queries *latencies) error {
	parcel := fmt.Sprint("parcel ", time.Now().UnixMicro())
	m, q := memory.Message{User: "small", Text: "Ilse signed for " + parcel + "."}, memory.Query{User: "small", Text: "Who signed for " + parcel + "?"}
	return errors.Join(writes.time(func() error { return n.srv.call("/ingest", m, nil) }), queries.time(func() error { return n.srv.call("/query", q, nil) }))
}

// of returns the large user's messages under a name.
func (n *neighbour) of(user string) []memory.Message {
	return each.Map(n.messages, func(m memory.Message) memory.Message {
		m.User = user
		return m
	})
}

func (n *neighbour) importOverHTTP() error {
	return finish(n.srv.client.Post(n.srv.url+"/import", "application/x-ndjson", bytes.NewReader(jsonLines(n.of("http")))))
}

func finish(reply *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err := io.Copy(io.Discard, reply.Body); err != nil || reply.StatusCode == http.StatusOK {
		return err
	}
	return errors.New(reply.Status)
}

func (n *neighbour) importByCommand() error {
	_, err := n.importCost(n.of("command"), "--defer")
	return err
}

// stallExports leaves each export unread for two seconds after the last has begun.
func (n *neighbour) stallExports() error {
	replies, errs := make([]*http.Response, 8), make([]error, 8)
	var begun sync.WaitGroup
	for i := range replies {
		begun.Go(func() { replies[i], errs[i] = n.srv.client.Get(n.srv.url + "/export?user=batch") }) //nolint:bodyclose // finish does
	}
	begun.Wait()
	time.Sleep(2 * time.Second)
	for i := range replies {
		errs[i] = finish(replies[i], errs[i])
	}
	return errors.Join(errs...)
}

func (n *neighbour) forget(erasure memory.Erasure) error {
	erasure.User = "batch"
	return n.srv.call("/forget", erasure, nil)
}
