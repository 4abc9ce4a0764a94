package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const (
	loadClients     = 32
	messagesPerUser = 10
	coldUsers       = 300
	// fixedMB is allowed for the program, the model and the requests in hand.
	fixedMB = 150
)

// A load is many small users on two replicas that share the servers named by the environment.
type load struct {
	store
	users    int
	cacheMB  int
	set      *bench.Set
	replicas []*server
}

func loadUser(n int) string { return fmt.Sprintf("user-%d", n) }

// measureLoad keeps its data in a namespace of its own, so that a second run need not fill it again.
func measureLoad(s store, users, cacheMB int, duration time.Duration) error {
	if os.Getenv("REMRAG_POSTGRES_URL") == "" && os.Getenv("USE_EXTERNAL_STORES") == "" {
		return errors.New("-users needs servers; set USE_EXTERNAL_STORES or the REMRAG_*_URL variables")
	}
	if err := errors.Join(os.Setenv("REMRAG_NAMESPACE", fmt.Sprint("load-", users)), os.Setenv("REMRAG_CACHE_MB", fmt.Sprint(cacheMB))); err != nil {
		return err
	}
	messages := users * messagesPerUser
	set, err := bench.Generate(bench.Plan{Messages: messages, Users: max(1, messages/1000), Seed: 1})
	if err != nil {
		return err
	}
	l := &load{store: s, users: users, cacheMB: cacheMB, set: set}
	return each.Try([]func() error{l.fill, l.firstQueries, func() error { return l.mixed(duration) }}, l.onNewReplicas)
}

func (l *load) onNewReplicas(phase func() error) error {
	l.replicas = nil
	for range 2 {
		replica, err := l.serve()
		if err != nil {
			return err
		}
		defer replica.stop()
		l.replicas = append(l.replicas, replica)
	}
	return phase()
}

// settled waits until no queue holds anything, and counts what is stored.
func (l *load) settled() (stats memory.Stats, err error) {
	for waiting := 1; waiting > 0; time.Sleep(time.Second) {
		var health memory.Health
		if err := l.replicas[0].call("/healthz", nil, &health); err != nil {
			return stats, err
		}
		waiting = each.Sum(slices.Collect(maps.Values(health.Backlogs)), func(n int) int { return n })
	}
	return stats, l.replicas[0].call("/stats", nil, &stats)
}

// fill cuts the generated histories into short ones. Sending a batch again changes nothing.
func (l *load) fill() error {
	const batchSize = 500
	start := time.Now()
	stats, err := l.settled()
	if err != nil || stats.Messages >= len(l.set.Messages) {
		return err
	}
	var senders errgroup.Group
	senders.SetLimit(2 * len(l.replicas))
	messages := slices.Clone(l.set.Messages)
	slices.SortStableFunc(messages, func(a, b memory.Message) int { return strings.Compare(a.User, b.User) })
	for i := range messages {
		messages[i].User = loadUser(i / messagesPerUser % l.users)
	}
	for i, batch := range slices.Collect(slices.Chunk(messages, batchSize)) {
		senders.Go(func() error {
			return l.replicas[i%len(l.replicas)].call("/ingest", memory.Batch{Messages: batch, Wait: true}, nil)
		})
	}
	if err := senders.Wait(); err != nil {
		return err
	}
	stats, err = l.settled()
	fmt.Printf("filled: %d users and %d messages, in every index after %.0f s\n", stats.Users, stats.Messages, time.Since(start).Seconds())
	return err
}

// latencies collects the times of one kind of request, in milliseconds.
type latencies struct {
	mu    sync.Mutex
	times []float64
}

func (l *latencies) time(call func() error) error {
	start := time.Now()
	err := call()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.times = append(l.times, milliseconds(start))
	return err
}

func (l *latencies) String() string {
	if len(l.times) == 0 {
		return "none"
	}
	slices.Sort(l.times)
	at := func(percent int) float64 { return l.times[len(l.times)*percent/100] }
	return fmt.Sprintf("%d, p50 %.1f ms, p95 %.1f ms, p99 %.1f ms", len(l.times), at(50), at(95), at(99))
}

func (l *load) question(r *rand.Rand, user int) memory.Query {
	return memory.Query{User: loadUser(user), Session: "load", Text: l.set.Questions[r.IntN(len(l.set.Questions))].Text}
}

// firstQueries asks once for each of some users whom the replica has not loaded, and then again as a baseline.
func (l *load) firstQueries() error {
	users := rand.New(rand.NewPCG(1, 1)).Perm(l.users)[:min(l.users, coldUsers)]
	for _, name := range []string{"first query of an uncached user", "the same query again"} {
		r := rand.New(rand.NewPCG(2, 2))
		var times latencies
		degraded := 0
		for _, user := range users {
			var answer memory.Answer
			if err := times.time(func() error { return l.replicas[0].call("/query", l.question(r, user), &answer) }); err != nil {
				return err
			}
			degraded += min(1, len(answer.Degraded))
		}
		fmt.Printf("one client, %s: %v; %d degraded\n", name, &times, degraded)
	}
	return nil
}

// A traffic is the tally of the mixed phase.
type traffic struct {
	queries, writes                        latencies
	acknowledged, degraded, unseen, failed atomic.Int64
}

// mixed has each client ask about random users. One turn in four it first
// writes to one replica, and then looks for that write on the other.
func (l *load) mixed(duration time.Duration) error {
	before, err := l.settled()
	if err != nil {
		return err
	}
	var t traffic
	var clients sync.WaitGroup
	start := time.Now()
	for c := range loadClients {
		clients.Go(func() {
			r := rand.New(rand.NewPCG(uint64(before.Messages), uint64(c)))
			for time.Since(start) < duration {
				if err := l.turn(r, &t); err != nil && t.failed.Add(1) <= 5 {
					fmt.Fprintln(os.Stderr, err)
				}
			}
		})
	}
	clients.Wait()
	elapsed := time.Since(start)
	after, err := l.settled()
	if err != nil {
		return err
	}
	lost := int64(before.Messages) + t.acknowledged.Load() - int64(after.Messages)
	fmt.Printf("%d clients on %d users and %d messages for %.0f s: %.0f requests a second\n", loadClients, before.Users, before.Messages,
		elapsed.Seconds(), float64(len(t.queries.times)+len(t.writes.times))/elapsed.Seconds())
	fmt.Printf("  queries: %v; %d degraded\n  writes: %v\n", &t.queries, t.degraded.Load(), &t.writes)
	fmt.Printf("  errors: %d; writes lost: %d; writes that the other replica did not find: %d\n", t.failed.Load(), lost, t.unseen.Load())
	fmt.Printf("  every queue empty %.0f s later\n", (time.Since(start) - elapsed).Seconds())
	// Go's collector lets the heap reach twice what is live.
	first, second, allowed := l.replicas[0].peakMB(), l.replicas[1].peakMB(), float64(fixedMB+2*l.cacheMB)
	fmt.Printf("  peak memory %.0f and %.0f MB, of the %.0f MB allowed with a cache of %d MB\n", first, second, allowed, l.cacheMB)
	switch {
	case t.failed.Load() > 0 || lost != 0 || t.unseen.Load() > 0:
		return errors.New("the load was not carried")
	case max(first, second) > allowed:
		return errors.New("a replica took more memory than it is allowed")
	}
	return nil
}

func (l *load) turn(r *rand.Rand, t *traffic) error {
	side := r.IntN(2)
	q := l.question(r, r.IntN(l.users))
	var receipt memory.Receipt
	if r.IntN(4) == 0 {
		parcel := fmt.Sprint("parcel ", r.Uint32())
		m := memory.Message{User: q.User, Session: q.Session, Text: "My neighbour Ilse signed for " + parcel + " this morning."}
		if err := t.writes.time(func() error { return l.replicas[1-side].call("/ingest", m, &receipt) }); err != nil {
			return err
		}
		t.acknowledged.Add(1)
		// Without a session, so that working memory cannot be what finds it.
		q.Session, q.Text = "", "Who signed for "+parcel+"?"
	}
	var answer memory.Answer
	if err := t.queries.time(func() error { return l.replicas[side].call("/query", q, &answer) }); err != nil {
		return err
	}
	t.degraded.Add(int64(min(1, len(answer.Degraded))))
	for _, id := range receipt.IDs {
		if !slices.ContainsFunc(answer.Evidence, func(e memory.Evidence) bool { return slices.Contains(e.Sources, id) }) {
			t.unseen.Add(1)
		}
	}
	return nil
}
