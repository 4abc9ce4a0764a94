package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/memory"
	"gonum.org/v1/gonum/diff/fd"
)

// randomExamples have answers that Keyword marks, and Asks marks against.
func randomExamples() []example {
	r, s := rand.New(rand.NewPCG(1, 2)), &set{questions: make([]*question, 40)}
	var examples []example
	for i := range s.questions {
		list := rank.List{Intent: []rank.Intent{rank.Question, rank.Request}[i%2]}
		for n := range 12 {
			c := rank.Candidate{ID: fmt.Sprint(n)}
			for f := range c.Values {
				c.Values[f] = r.Float32()
			}
			if n < 2 {
				c.Values[rank.Keyword]++
				c.Values[rank.Asks]--
				c.Values[rank.Vector]--
			}
			list.Candidates = append(list.Candidates, c)
		}
		e := newExample(&question{set: s, Question: bench.Question{Evidence: []string{"0", "1"}}}, list)
		examples = append(examples, e)
	}
	return examples
}

func TestTheGradientIsThatOfTheLoss(t *testing.T) {
	examples, x := randomExamples(), make([]float64, numParameters)
	for i := range x {
		x[i] = math.Sin(float64(i)) / 4
	}
	for _, stage := range []rank.Stage{rank.Hybrid, rank.Deep} {
		_, got := objective(stage, x, examples)
		want := fd.Gradient(nil, func(x []float64) float64 { loss, _ := objective(stage, x, examples); return loss }, x, nil)
		for i := range want {
			if math.Abs(got[i]-want[i]) > 1e-3 {
				t.Errorf("%s: parameter %d has slope %v, want %v", stage, i, got[i], want[i])
			}
		}
	}
}

func TestFitFindsWhatMarksAnAnswer(t *testing.T) {
	for intent, w := range fit(rank.Hybrid, randomExamples()) {
		if w[rank.Keyword] < 1 || w[rank.Asks] > -1 || w[rank.Vector] < 0 || w[rank.Strength] != float32(fixed[rank.Strength]) {
			t.Errorf("%s: keyword %v, asks %v, vector %v, strength %v", intent, w[rank.Keyword], w[rank.Asks], w[rank.Vector], w[rank.Strength])
		}
	}
}

func writeSet(t *testing.T, folder string) {
	t.Helper()
	var toy bench.Set
	for _, user := range []string{"ana", "ben"} {
		for _, thing := range []string{"kiln", "canoe", "oboe"} {
			toy.Messages = append(toy.Messages,
				memory.Message{User: user, ID: thing, Text: "My " + thing + " is green."},
				memory.Message{User: user, ID: thing + "?", Text: "Is a " + thing + " costly?"})
			toy.Questions = append(toy.Questions, bench.Question{User: user, Time: time.Now(), Text: "What colour is my " + thing + "?", Evidence: []string{thing}})
		}
	}
	if err := toy.Write(filepath.Join(folder, "toy")); err != nil {
		t.Fatal(err)
	}
}

func TestRefitRunsThroughTheEngine(t *testing.T) {
	folder := t.TempDir()
	if _, err := readSets(folder); err == nil {
		t.Error("an empty folder gave no error")
	}
	writeSet(t, folder)
	sets, err := readSets(folder)
	if err != nil {
		t.Fatal(err)
	}
	s, err := fill(t.Context(), sets, embedtest.Hashed("hashed"), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	var report strings.Builder
	model, err := refit(t.Context(), s, sets, options{stages: "hybrid"}, &report)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Count(report.String(), "recall@10 100.0  mrr 100.0  in_block 100.0") != 2 {
		t.Errorf("report:\n%s", &report)
	}
	before := rank.Default()
	if *model[rank.Hybrid][rank.Question] == *before[rank.Hybrid][rank.Question] || *model[rank.Deep][rank.Question] != *before[rank.Deep][rank.Question] {
		t.Error("want only the hybrid stage refitted")
	}
}
