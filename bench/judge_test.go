package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/memory"
)

func smallSet() *Set {
	set := new(Set)
	for i, said := range []string{
		"I live in Tartu.",
		"I moved to Ghent.",
		"It was a long day, with meeting after meeting and no lunch at all. The key is with Odalys. Then I slept for ten hours.",
	} {
		set.Messages = append(set.Messages, memory.Message{User: "u", ID: string(rune('a' + i)), Text: said, Time: time.Date(2025, 1, 1+i, 0, 0, 0, 0, time.UTC)})
	}
	return set
}

func TestScore(t *testing.T) {
	type scores = map[string]float64
	sources := func(ids ...string) []memory.Evidence { return []memory.Evidence{{Sources: ids}} }
	for name, c := range map[string]struct {
		q     Question
		reply memory.Answer
		want  scores
	}{
		"repeated sources count once": {
			Question{Evidence: []string{"b", "c"}}, memory.Answer{Prompt: "- user: i moved to GHENT", Evidence: sources("a", "a", "b")},
			scores{"recall": 0.5, "precision": 1, "mrr": 0.5, "in_block": 0.5},
		},
		"rules and working memory break no silence": {
			Question{Quiet: true}, memory.Answer{Evidence: []memory.Evidence{{Warrant: memory.WarrantRule}, {Warrant: memory.WarrantWorking}}}, scores{"quiet": 1},
		},
		"anything else does": {Question{Quiet: true}, memory.Answer{Evidence: sources("a")}, scores{"quiet": 0}},
		"a rule counts for precision only if it is the answer": {
			Question{Evidence: []string{"b"}},
			memory.Answer{Evidence: []memory.Evidence{{Sources: []string{"b"}, Warrant: memory.WarrantRule}, {Sources: []string{"a"}}, {Sources: []string{"c"}, Warrant: memory.WarrantRule}}},
			scores{"recall": 1, "precision": 0.5, "mrr": 1, "in_block": 0},
		},
		"a short sentence of a long message is no quotation": {
			Question{Evidence: []string{"c"}}, memory.Answer{Prompt: "The key is with Odalys."},
			scores{"recall": 0, "precision": 0, "mrr": 0, "in_block": 0},
		},
		"unless it has the answer": {
			Question{Evidence: []string{"c"}, Answer: "Odalys"}, memory.Answer{Prompt: "The key is with Odalys."},
			scores{"recall": 0, "precision": 0, "mrr": 0, "in_block": 1, "answer": 1},
		},
		"an outdated line is not current": {
			Question{Evidence: []string{"b"}, Stale: []string{"a"}}, memory.Answer{Prompt: "- [outdated] I live in Tartu.\n- I moved to Ghent."},
			scores{"kept": 1, "stale": 0},
		},
		"an unmarked one is": {
			Question{Evidence: []string{"b"}, Stale: []string{"a"}}, memory.Answer{Prompt: "I live in Tartu."},
			scores{"kept": 0, "stale": 1},
		},
		"nothing replaced": {Question{Evidence: []string{"b"}, Stale: []string{}}, memory.Answer{}, scores{"kept": 0}},
		"two of three steps in order, three of four allowed": {
			Question{Steps: []string{"x", "y", "z"}, Allowed: []string{"x", "y", "z"}}, memory.Answer{Evidence: []memory.Evidence{{}, {Steps: []string{"y", "x", "x", "w", "z"}}}},
			scores{"steps": 12.0 / 17},
		},
	} {
		c.q.User = "u"
		if diff := cmp.Diff(c.want, NewJudge(smallSet()).Score(c.q, c.reply), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestIntervalsAreWilsons(t *testing.T) {
	if got, want := figureOf([]float64{1, 1, 1, 1, 1, 1, 1, 1, 0, 0}), (Figure{80, 49, 94.3, 10}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBaselines(t *testing.T) {
	systems, err := Baselines(t.Context(), smallSet().Messages, embedtest.Hashed("hashed"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, system := range systems {
		reply, err := system.Query(t.Context(), memory.Query{User: "u", Text: "live in Tartu", MaxChars: 40})
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, strings.Join([]string{system.Name, reply.Evidence[0].ID, reply.Prompt}, ": "))
	}
	want := []string{"last turns: c: [2025-01-02] I moved to Ghent.", "BM25: a: [2025-01-01] I live in Tartu.", "vector search: a: [2025-01-01] I live in Tartu."}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
