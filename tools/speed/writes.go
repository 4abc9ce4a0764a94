package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/memory"
)

const clients = 16

// measureWrites sends single messages without wait, while the server encodes them.
func measureWrites(s store, duration time.Duration) error {
	set, err := bench.Generate(bench.Plan{Messages: 20_000, Users: clients, Seed: 1})
	if err != nil {
		return err
	}
	srv, err := s.serve()
	if err != nil {
		return err
	}
	defer srv.stop()
	baseline, err := syncedAppends(filepath.Join(s.dir, "baseline"))
	if err != nil {
		return err
	}

	var sent atomic.Int64
	var group sync.WaitGroup
	errs := make([]error, clients)
	start := time.Now()
	for c := range clients {
		group.Go(func() {
			for i := c * len(set.Messages) / clients; time.Since(start) < duration && errs[c] == nil; i++ {
				m := set.Messages[i%len(set.Messages)]
				m.ID = fmt.Sprint(sent.Add(1))
				errs[c] = srv.call("/ingest", m, nil)
			}
		})
	}
	group.Wait()
	rate := float64(sent.Load()) / time.Since(start).Seconds()
	var stats memory.Stats
	if err := errors.Join(append(errs, srv.call("/stats", nil, &stats))...); err != nil {
		return err
	}
	if int64(stats.Messages) != sent.Load() {
		return fmt.Errorf("%d writes were acknowledged, but %d are stored", sent.Load(), stats.Messages)
	}
	fmt.Printf("%d clients: %.0f durable writes a second, %.2fx one thread's synced appends to a file (%.0f); %d still pending, peak %.0f MB\n",
		clients, rate, rate/baseline, baseline, stats.Pending, srv.peakMB())
	return nil
}

// syncedAppends is how many lines a second one thread can append and sync.
func syncedAppends(path string) (float64, error) {
	f, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	n, start := 0, time.Now()
	for ; time.Since(start) < time.Second; n++ {
		if _, err := f.Write(make([]byte, 200)); err != nil {
			return 0, err
		}
		if err := f.Sync(); err != nil {
			return 0, err
		}
	}
	return float64(n) / time.Since(start).Seconds(), nil
}
