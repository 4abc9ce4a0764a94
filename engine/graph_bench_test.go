package engine_test

import (
	"slices"
	"testing"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// BenchmarkSearch times each sort of search over 10,000 messages, beside a query.
func BenchmarkSearch(b *testing.B) {
	set, err := bench.Generate(bench.Plan{Messages: 10_000, Seed: 1})
	if err != nil {
		b.Fatal(err)
	}
	e := enginetest.New(b)
	for batch := range slices.Chunk(set.Messages, 1000) {
		enginetest.Remember(b, e, batch...)
	}
	middle := set.Messages[len(set.Messages)/2]
	const question = "where does my sister work?"
	enginetest.Ask(b, e, memory.Query{User: middle.User, Text: question}) // loads the indexes
	for name, without := range map[string][]memory.Signal{"query": nil, "query without graph": {memory.SignalGraph}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				enginetest.Ask(b, e, memory.Query{User: middle.User, Text: question, Without: without})
			}
		})
	}
	for name, s := range map[string]memory.Search{
		"text": {Text: question}, "entity": {Entity: "my sister"}, "pattern": {Pattern: "sister"},
		"range": {From: middle.Time, To: middle.Time.AddDate(0, 0, 7)},
	} {
		b.Run(name, func(b *testing.B) {
			s.User = middle.User
			for b.Loop() {
				if _, err := e.Search(b.Context(), s); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
