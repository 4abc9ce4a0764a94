package dashboard_test

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/dashboard"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var benchMessages = flag.Int("messages", 10_000, "the size of the history in BenchmarkPages")

// BenchmarkPages serves each page of a warm store that has slept, and has had an erasure since, which
// empties what sleep keeps for them. The first case is the baseline: one query. No model fills the store.
func BenchmarkPages(b *testing.B) {
	cfg := enginetest.Config(b)
	cfg.Reader = "plain"
	s := newSite(b, cfg)
	messages := ok(bench.Generate(bench.Plan{Messages: *benchMessages, Seed: 1}))(b).Messages
	for i := range len(messages) / 4 {
		messages[len(messages)-1-i].Project = fmt.Sprint("p", i*12/len(messages))
	}
	for batch := range slices.Chunk(messages, 5000) {
		enginetest.Remember(b, s.engine, batch...)
	}
	report := ok(s.engine.Consolidate(b.Context(), memory.SleepRequest{User: "u1"}))(b)
	fact := ok(s.engine.AssertFact(b.Context(), memory.Assertion{User: "u1", Text: "I live in Oslo."}))(b).ID
	ok(s.engine.Erase(b.Context(), memory.Item{User: "u1", ID: "u1-60"}))(b)
	question := memory.Query{User: "u1", Text: "Which bank has my money?"}
	trace := enginetest.Ask(b, s.engine, question).TraceID
	b.Run("query", func(b *testing.B) {
		for b.Loop() {
			enginetest.Ask(b, s.engine, question)
		}
		trace = enginetest.Ask(b, s.engine, question).TraceID
	})
	// These show nothing that is stored.
	served := []string{"problem", "sign-in", "welcome"}
	for _, page := range [][2]string{
		{"profile", ""}, {"project", "project?project=p1"}, {"forget", "forget?id=u1-50"}, {"forget-fact", "forget?id=" + fact}, {"overview", "overview"},
		{"decay", "decay"}, {"decay-user", "decay?show=user&project=p1"}, {"strongest", "decay?show=strongest"}, {"newest", "decay?show=newest"},
		{"ask", "ask"}, {"trace", "ask?id=" + trace}, {"messages", "memories"}, {"messages-project", "memories?project=p2"},
		{"search", "memories?text=bank"}, {"search-common", "memories?text=cost"}, {"search-dates", "memories?from=2024-03-01"},
		{"archive", "memories?show=archived&text=bank"}, {"message", "message?id=u1-50"}, {"facts", "facts"}, {"fact", "fact?id=" + fact},
		{"procedures", "procedures"}, {"graph", "graph"}, {"topics", "topics"},
		{"sleep", "sleep"}, {"sleep-last", fmt.Sprint("sleep?page=", report.Faded/100)}, {"demo", "demo"},
	} {
		body := s.get(page[1]).has(http.StatusOK).body
		served = append(served, regexp.MustCompile(`data-page="(.*?)"`).FindStringSubmatch(body)[1])
		b.Run(page[0], func(b *testing.B) {
			s := s
			s.TB = b
			for b.Loop() {
				s.get(page[1])
			}
		})
	}
	for _, page := range dashboard.Pages() {
		if !slices.Contains(served, page) {
			b.Errorf("no case serves the page %s", page)
		}
	}
}
