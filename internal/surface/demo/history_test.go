package demo

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/memory"
)

var update = flag.Bool("update", false, "rewrite testdata/facts.txt")

// The file holds facts that are right. Where a new reader gets one wrong, reword its line in rewordings.txt.
func TestTheDemosFactsAreRight(t *testing.T) {
	if testing.Short() {
		t.Skip("the real model reads the whole demo")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	embedtest.Local(t)
	store, err := Open(t.Context(), engine.Config{Embedding: engine.Embedding{Precision: "fp32"}}) // which every CPU rounds alike
	check(err)
	t.Cleanup(func() { check(store.Close()) })
	set, err := history(bench.Plan{Seed: 1})
	check(err)
	_, err = store.remember(t.Context(), set.Messages, func(string, int64, int64) {})
	check(err)
	facts, err := store.Engine.Facts(t.Context(), memory.FactQuery{User: User, History: true, Paging: memory.Paging{Limit: 1000}})
	check(err)

	var got []string
	for _, f := range facts.Items {
		line := fmt.Sprintf("%s %s | %s, %s: %s", f.Status, strings.TrimSpace(string(f.Kind)+" "+string(f.Rule)), f.About, f.Attribute, f.Value)
		if f.Negative {
			line += " (denied)"
		}
		line += " | " + f.Text
		if i := slices.IndexFunc(facts.Items, func(by memory.Fact) bool { return by.ID == f.ReplacedBy }); i >= 0 {
			line += " | now: " + facts.Items[i].Value
		}
		got = append(got, line+"\n")
	}
	const path = "testdata/facts.txt"
	if *update {
		check(os.WriteFile(path, []byte(strings.Join(got, "")), 0o644))
	}
	file, err := os.ReadFile(path)
	check(err)
	want := slices.Collect(strings.Lines(string(file)))
	for _, line := range slices.Concat(got, want) {
		if drawn := slices.Contains(got, line); drawn != slices.Contains(want, line) {
			t.Errorf("drawn: %t, in %s: %t: %s", drawn, path, !drawn, line)
		}
	}
}
