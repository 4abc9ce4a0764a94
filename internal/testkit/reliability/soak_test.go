package reliability

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs; by default each client goes through one user")

// TestSoak has four clients each fill, question, sleep and forget one new user
// after another. What is stored stays bounded, so memory must too.
func TestSoak(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	set := must(bench.Generate(bench.Plan{Messages: 200, Seed: *seed}))(t)
	cfg := enginetest.Embedded(t)
	cfg.ShortLived = false
	e := enginetest.Open(t, cfg)
	defer e.Close()
	server := httptest.NewServer(httpapi.New(e, httpapi.Config{Logger: cfg.Logger}))
	defer http.DefaultClient.CloseIdleConnections()
	defer server.Close()

	var requests atomic.Int64
	var heaps []uint64
	for round, start := 0, time.Now(); !t.Failed() && (round == 0 || time.Since(start) < *soak); round++ {
		var clients sync.WaitGroup
		for c := range 4 {
			clients.Go(func() {
				live(set, fmt.Sprintf("user-%d-%d", round, c), rand.New(rand.NewPCG(*seed, uint64(4*round+c))), func(path string, in any) {
					requests.Add(1)
					if err := post(server.URL+path, in); err != nil {
						t.Error(err)
					}
				})
			})
		}
		clients.Wait()
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		heaps = append(heaps, stats.HeapAlloc)
	}
	wantHealthy(t, e)
	if quarter := len(heaps) / 4; quarter > 0 {
		early, late := slices.Max(heaps[:quarter]), slices.Max(heaps[len(heaps)-quarter:])
		t.Logf("%d requests for %d users; live heap %.1f MB in the first quarter, %.1f MB in the last",
			requests.Load(), 4*len(heaps), float64(early)/1e6, float64(late)/1e6)
		if late > early+early/4 {
			t.Error("memory grew")
		}
	}
}

// live is one user's whole life.
func live(set *bench.Set, user string, random *rand.Rand, call func(path string, in any)) {
	for batch := range slices.Chunk(slices.Clone(set.Messages), 10) {
		for i := range batch {
			batch[i].User = user
		}
		call("/ingest", memory.Batch{Messages: batch, Wait: random.IntN(2) == 0})
		q := set.Questions[random.IntN(len(set.Questions))].Query()
		q.User, q.Session = user, batch[0].Session
		call("/query", q)
		switch random.IntN(8) {
		case 0:
			call("/forget", memory.Erasure{User: user, IDs: []string{batch[0].ID}})
		case 1:
			call("/consolidate", map[string]any{"user": user, "now": q.Now})
		case 2:
			call("/search", map[string]any{"user": user, "text": q.Text})
		}
	}
	call("/forget", memory.Erasure{User: user, All: true})
}
