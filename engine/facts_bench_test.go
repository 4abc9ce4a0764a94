package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// alikeFacts returns facts from a few templates. It is the linker's worst case:
// each is near thousands of others.
func alikeFacts(first, n int) []memory.Message {
	templates := []string{"My %s %s number %d is in %s.", "I keep a %s %s at site %d near %s.", "I like the %s %s from shop %d in %s."}
	colours := strings.Fields("red green old small wooden spare striped heavy antique folding")
	things := strings.Fields("kettle ladder violin tent lamp atlas canoe drill scarf clock easel helmet trunk mirror")
	places := strings.Fields("Oslo Lima Cork Graz Pune Faro Riga Kobe Bern Gent Nice Perm")
	messages := make([]memory.Message, n)
	for i := range messages {
		random := rand.New(rand.NewPCG(uint64(first+i), 0))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		messages[i] = memory.Message{
			User: "u", Time: inMonth(1).Add(time.Duration(first+i) * time.Minute),
			Text: fmt.Sprintf(pick(templates), pick(colours), pick(things), first+i, pick(places)),
		}
	}
	return messages
}

// BenchmarkFacts reports how much slower ingest is for a user with 10,000 facts
// than for one with none, and what a new process pays for that user's facts.
func BenchmarkFacts(b *testing.B) {
	for _, model := range []string{"local", "none"} {
		b.Run(model, func(b *testing.B) {
			cfg := enginetest.Config(b)
			if cfg.Embedder, cfg.Embedding.Provider = nil, "none"; model == "local" {
				cfg.Embedder = embedtest.Local(b)
			}
			e := enginetest.Open(b, cfg)
			enginetest.Remember(b, e, alikeFacts(0, 10_000)...)
			var empty, full, load time.Duration
			for round := 0; b.Loop(); round++ {
				batch := alikeFacts(10_000+200*round, 200)
				full += timeOf(func() { enginetest.Remember(b, e, batch...) })
				for i := range batch {
					batch[i].User = fmt.Sprint("new", round)
				}
				empty += timeOf(func() { enginetest.Remember(b, e, batch...) })
				load += timeOf(func() { firstFact(b, enginetest.Open(b, cfg)) })
			}
			b.ReportMetric(float64(full)/float64(empty), "x-slower")
			b.ReportMetric(float64(empty.Microseconds())/float64(200*b.N), "µs/fact-empty")
			b.ReportMetric(float64(load.Milliseconds())/float64(b.N), "ms/cold-listing")
		})
	}
}

func timeOf(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func firstFact(b *testing.B, e *engine.Engine) {
	if page, err := e.Facts(b.Context(), memory.FactQuery{User: "u", Paging: memory.Paging{Limit: 1}}); err != nil || len(page.Items) != 1 {
		b.Fatal(page, err)
	}
}
