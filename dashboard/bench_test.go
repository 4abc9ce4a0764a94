package dashboard_test

import (
	"flag"
	"net/http"
	"slices"
	"testing"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var benchMessages = flag.Int("messages", 10_000, "the size of the history in BenchmarkPages")

// BenchmarkPages serves each page of a warm store that has slept. The first case is the baseline: one query.
func BenchmarkPages(b *testing.B) {
	s := newSite(b, enginetest.Config(b))
	for batch := range slices.Chunk(ok(bench.Generate(bench.Plan{Messages: *benchMessages, Seed: 1}))(b).Messages, 5000) {
		enginetest.Remember(b, s.engine, batch...)
	}
	ok(s.engine.Consolidate(b.Context(), memory.SleepRequest{User: "u1"}))(b)
	question := memory.Query{User: "u1", Text: "Which bank has my money?"}
	trace := enginetest.Ask(b, s.engine, question).TraceID
	b.Run("query", func(b *testing.B) {
		for b.Loop() {
			enginetest.Ask(b, s.engine, question)
		}
		trace = enginetest.Ask(b, s.engine, question).TraceID
	})
	for _, page := range [][2]string{
		{"overview", "overview"}, {"decay", "decay"}, {"trace", "ask?id=" + trace}, {"messages", "memories"}, {"search", "memories?text=bank"},
		{"archive", "memories?show=archived&text=bank"}, {"message", "message?id=u1-50"}, {"facts", "facts"},
		{"procedures", "procedures"}, {"graph", "graph"}, {"topics", "topics"}, {"sleep", "sleep"},
	} {
		b.Run(page[0], func(b *testing.B) {
			s := s
			s.TB = b
			s.get(page[1]).has(http.StatusOK)
			for b.Loop() {
				s.get(page[1])
			}
		})
	}
}
