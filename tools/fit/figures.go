package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/memory"
	"gonum.org/v1/gonum/stat"
)

// figures holds each question's result, by the name of the figure.
type figures map[string][]float64

func (f figures) String() string {
	mean := func(name string) float64 { return 100 * stat.Mean(f[name], nil) }
	return fmt.Sprintf("recall@10 %5.1f  mrr %5.1f  in_block %5.1f", mean("recall"), mean("mrr"), mean("in_block"))
}

// A table holds figures by set, and by set and kind of question.
type table map[string]figures

func (t table) add(q *question, answer memory.Answer, byKind bool) {
	ranked := q.Question
	ranked.Stale, ranked.Steps = nil, nil // judge the ranking, whatever else the set tests
	rows := []string{q.set.Name}
	if byKind {
		rows = append(rows, q.set.Name+"/"+q.Kind)
	}
	for name, value := range q.set.judge.Score(ranked, answer) {
		for _, row := range rows {
			if t[row] == nil {
				t[row] = figures{}
			}
			t[row][name] = append(t[row][name], value)
		}
	}
}

func printTables(w io.Writer, title string, fitted, heldOut table) {
	fmt.Fprintf(w, "%-42s %-44s %s\n", title, "fitted on all users", "each user held out")
	for _, name := range slices.Sorted(maps.Keys(fitted)) {
		fmt.Fprintf(w, "  %-40s %-44s %s\n", name, fitted[name], heldOut[name])
	}
}
