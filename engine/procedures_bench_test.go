package engine_test

import (
	"testing"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// BenchmarkColdProcedures is what a new process pays to know the procedures in 10,000 messages.
func BenchmarkColdProcedures(b *testing.B) {
	set, err := bench.Generate(bench.Plan{Messages: 10_000})
	if err != nil {
		b.Fatal(err)
	}
	cfg := enginetest.Config(b)
	enginetest.Remember(b, enginetest.Open(b, cfg), set.Messages...)
	for b.Loop() {
		e, err := engine.Open(b.Context(), cfg)
		if err != nil {
			b.Fatal(err)
		}
		if page, err := e.Procedures(b.Context(), memory.ProcedureQuery{User: "u1"}); err != nil || len(page.Items) == 0 {
			b.Fatal(page, err)
		}
		if err := e.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
