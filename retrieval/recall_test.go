package retrieval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/memory"
)

func similar(cosines ...float32) []memory.Match {
	var matches []memory.Match
	for i, cosine := range cosines {
		matches = append(matches, memory.Match{Key: memory.Key(i + 1), Score: cosine})
	}
	slices.SortStableFunc(matches, func(a, b memory.Match) int { return int(1000 * (b.Score - a.Score)) })
	return matches
}

func TestNothingRelevantGivesNothing(t *testing.T) {
	x := indexOf(notes("My kiln fires at cone 6", "I keep bees.")...)
	r := ask("When does my passport expire?")
	for _, r.Similar = range [][]memory.Match{nil, similar(0.03, 0.17)} {
		if got := recall(t, x, r); got.Prompt != "" || len(got.Evidence) > 0 {
			t.Errorf("with %v: got %q and %v, want nothing", r.Similar, got.Prompt, sources(got))
		}
	}
	r.Similar = similar(0.03, 0.4)
	got := recall(t, x, r)
	if wantSources(t, got, "m2"); got.Evidence[0].Warrant != memory.WarrantSimilarity {
		t.Errorf("warrant = %s, want similarity", got.Evidence[0].Warrant)
	}
}

func TestAStoredCopyOfTheQueryChangesNoOtherScore(t *testing.T) {
	r := ask("Plan a trip")
	said := notes("I get seasick.", "I collect stamps.", r.Query.Text)
	r.Similar = similar(0.3, 0.18)
	want := recall(t, indexOf(said[:2]...), r)
	r.Similar = similar(0.3, 0.18, 1)
	got := recall(t, indexOf(said...), r)
	if wantSources(t, got, "m3", "m1", "m2"); !t.Failed() && got.Evidence[1].Score != want.Evidence[0].Score {
		t.Errorf("score = %v beside the copy, %v without", got.Evidence[1].Score, want.Evidence[0].Score)
	}
}

func TestAnAnswerIsFoundByItsQuestion(t *testing.T) {
	x := indexOf(
		memory.Message{Session: "s", Role: memory.RoleAssistant, Text: "Which instrument did you pick?"},
		memory.Message{Session: "s", Text: "The oboe."},
		memory.Message{Session: "t", Text: "The bus was late."},
	)
	got := recall(t, x, ask("What instrument did I pick?"))
	wantSources(t, got, "m2", "m1")
	wantBlock(t, got, "# Recalled, newest first", "2025-03-03 Mon", "- assistant: Which instrument did you pick?", "- user: The oboe.")
}

func TestTheWordingOfAQueryPicksAmongEqualMatches(t *testing.T) {
	x := indexOf(
		memory.Message{Speaker: "Ana Ruiz", Text: "I cooked a paella.", Time: onDay(0)},
		memory.Message{Speaker: "Bill", Text: "I cooked a goulash.", Time: onDay(40)},
		memory.Message{Speaker: "Bill", Text: "I cooked a risotto yesterday.", Time: onDay(90)},
		memory.Message{Speaker: "Bill", Text: "I cooked 3 pies.", Time: onDay(120)},
		memory.Message{Role: memory.RoleAssistant, Text: "Try a cooked beet.", Time: onDay(150)},
	)
	for query, want := range map[string]string{
		"What did Ana cook?":                   "m1",
		"what did ruiz cook":                   "m1",
		"What did Bill cook in April 2025?":    "m2",
		"What did Bill cook on 31 May 2025?":   "m3",
		"When did Bill cook?":                  "m3",
		"How many did Bill cook?":              "m4",
		"What did you suggest that I cook?":    "m5",
		"What was going on on 12 April, 2025?": "m2",
	} {
		t.Run(query, func(t *testing.T) { wantFirst(t, recall(t, x, ask(query)), want) })
	}
}

func TestTheDatesThatAQueryNames(t *testing.T) {
	for query, want := range map[string]string{ // asked on 3 March 2026
		"What did I read last week?":         "question, dates 2026-02-23 to 2026-03-01",
		"Any trouble in June?":               "question, dates 2026-06-01 to 2026-06-30, dates 2025-06-01 to 2025-06-30",
		"Where should I go in January?":      "request",
		"Suggest a film like last Friday's.": "request, dates 2026-02-27 to 2026-02-27",
	} {
		if got := strings.Join(recall(t, NewIndex(), ask(query)).Trace.Reading, ", "); got != want {
			t.Errorf("%q is read as %q, want %q", query, got, want)
		}
	}
}

func TestEmbeddingText(t *testing.T) {
	x := indexOf(memory.Message{Speaker: "Ana Ruiz", Text: "a"}, memory.Message{Speaker: "Bill", Text: "b"},
		memory.Message{Speaker: "Will", Text: "c"}, memory.Message{Speaker: "林晓", Text: "d"})
	for query, want := range map[string]string{
		"What is Ana Ruiz's job?":        "What is my job?",
		"What did Bill cook for Ana?":    "What did I cook for you?",
		"Did Ana pay the bill?":          "Did I pay the bill?",
		"Will Bill’s cat see Will swim?": "Will my cat see you swim?",
		"Who is Ana?":                    "Who is Ana?",
		"林晓在哪里开花店":                       "林晓在哪里开花店",
	} {
		if got := x.EmbeddingText(query); got != want {
			t.Errorf("EmbeddingText(%q) = %q, want %q", query, got, want)
		}
	}
}

func TestTheFilterHidesMemoriesFromEverySignal(t *testing.T) {
	x := indexOf(
		memory.Message{Session: "s", Text: "Use npm for packages.", Project: "shop"},
		memory.Message{Session: "s", Text: "Use pnpm for packages.", Project: "blog", Tags: []string{"js"}},
		memory.Message{Session: "s", Text: "Pin all packages."},
		memory.Message{Session: "s", Text: "Audit packages.", Time: onDay(9)},
	)
	r := ask("packages")
	r.Similar, r.Linked, r.Rules = similar(0.9, 0.5, 0.5, 0.9), []Link{{Key: 1, Score: 1}, {Key: 99, Score: 1}}, []Rule{{Key: 1, Text: "Use npm for packages."}}
	r.Query.Project, r.Query.AsOf = "blog", onDay(1)
	got := recall(t, x, r)
	if ids := slices.Sorted(slices.Values(sources(got))); !slices.Equal(ids, []string{"m2", "m3"}) || strings.Contains(got.Prompt, " npm") {
		t.Errorf("got %q:\n%s", ids, got.Prompt)
	}
	r.Query.Tags = []string{"js"}
	wantSources(t, recall(t, x, r), "m2")
}

func TestSignalsCanBeLeftOut(t *testing.T) {
	x := indexOf(notes("The van is blue.", "Ilse repairs clocks.", "I own a lorry.", "Never call me.")...)
	r := ask("van")
	r.Linked, r.Similar, r.Rules = []Link{{Key: 2, Score: 1}}, []memory.Match{{Key: 3, Score: 0.6}}, []Rule{{Key: 4, Text: "Never call me."}}
	for signal, lost := range map[memory.Signal]string{"": "", "keywords": "m1", "graph": "m2", "vectors": "m3", "facts": "m4"} {
		r.Query.Without = []memory.Signal{signal}
		want := slices.DeleteFunc([]string{"m1", "m2", "m3", "m4"}, func(id string) bool { return id == lost })
		if got := slices.Sorted(slices.Values(sources(recall(t, x, r)))); !slices.Equal(got, want) {
			t.Errorf("without %q: got %q, want %q", signal, got, want)
		}
	}
}

func TestTiesGoToTheStrongerAndThenTheNewer(t *testing.T) {
	x := indexOf(notes("My rent is 840.", "My rent is 890.")...)
	r := ask("rent")
	wantSources(t, recall(t, x, r), "m2", "m1")
	r.Strength = func(key memory.Key) float64 { return map[memory.Key]float64{1: 0.8, 2: 0.3}[key] }
	wantSources(t, recall(t, x, r), "m1", "m2")
}

func TestARepeatIsOneItemWithTwoSources(t *testing.T) {
	x := indexOf(
		memory.Message{Text: "I'm left-handed.", Time: onDay(0)}, memory.Message{Text: "i'm  left-handed", Time: onDay(5)},
		memory.Message{Text: "I swam today.", Time: onDay(6)}, memory.Message{Text: "I swam today.", Time: onDay(7)},
	)
	got := recall(t, x, ask("left-handed"))
	if wantSources(t, got, "m2", "m1"); len(got.Evidence) != 1 || strings.Count(got.Prompt, "left-handed") != 1 {
		t.Errorf("got %d items:\n%s", len(got.Evidence), got.Prompt)
	}
	if got := recall(t, x, ask("swim")); strings.Count(got.Prompt, "swam") != 2 {
		t.Errorf("the same words on two days are two events:\n%s", got.Prompt)
	}
}

func TestDeepQueriesHeedTheReranker(t *testing.T) {
	x := indexOf(notes("My bike is red.", "My bike is fast.", "My bike is old.")...)
	r := ask("bike")
	r.Rerank = func(_ context.Context, _ string, passages []string) ([]float32, error) {
		scores := make([]float32, len(passages))
		scores[slices.Index(passages, "My bike is red.")] = 9
		return scores, nil
	}
	wantSources(t, recall(t, x, r), "m3", "m2", "m1")
	r.Query.Effort = memory.EffortDeep
	wantSources(t, recall(t, x, r), "m1", "m3", "m2")

	nan := float32(math.NaN())
	for _, scores := range [][]float32{nil, {1}, {nan, 1, 2}} {
		r.Rerank = func(context.Context, string, []string) ([]float32, error) { return scores, nil }
		got := recall(t, x, r)
		if wantSources(t, got, "m3", "m2", "m1"); !slices.Equal(got.Degraded, []string{"reranker"}) {
			t.Errorf("scores %v: degraded = %q", scores, got.Degraded)
		}
	}
}

func TestASummaryYieldsToItsSourcesUnlessAnOverviewIsAskedFor(t *testing.T) {
	const heading, quoted = "Greece, island (2025-03-03).", "On Hydra our hotel was the Bratsera, which stands a short walk from the old harbour."
	docs := docsOf(notes(quoted, heading+"\n"+quoted+"\nThe ferry was rough.")...)
	docs[1].Layer, docs[1].Sources, docs[1].SourceKeys = memory.LayerSemantic, []string{"m1"}, []memory.Key{1}
	x := NewIndex()
	x.Put(docs...)
	if got := recall(t, x, ask("Which hotel on Hydra?")); len(got.Evidence) != 1 || strings.Contains(got.Prompt, "summary:") {
		t.Errorf("the block is:\n%s", got.Prompt)
	}
	r := ask("What have we discussed about Hydra?")
	r.Query.MaxChars = 200
	wantQuoted(t, recall(t, x, r), "- summary: "+heading)
}

func TestASummaryOpensTheOriginalThatMatters(t *testing.T) {
	originals := map[memory.Key]string{1: "The ferry to Hydra was rough.", 2: "On Hydra our hotel was the Bratsera. It rained."}
	docs := docsOf(notes("", "", "Trip to Hydra: ferry, hotel.")...)
	docs[0].Archived, docs[1].Archived = true, true
	docs[2].Layer, docs[2].Sources, docs[2].SourceKeys = memory.LayerSemantic, []string{"m1", "m2"}, []memory.Key{1, 2}
	x := NewIndex()
	x.Put(docs...)

	r := ask("Which hotel on Hydra?")
	r.Open = func(context.Context, []memory.Key) (map[memory.Key]string, error) { return originals, nil }
	got := recall(t, x, r)
	wantFirst(t, got, "m2")
	wantQuoted(t, got, "- user: On Hydra our hotel was the Bratsera.")

	r.Open = func(context.Context, []memory.Key) (map[memory.Key]string, error) { return nil, errors.New("gone") }
	got = recall(t, x, r)
	if wantQuoted(t, got, "- summary: Trip to Hydra"); !slices.Equal(got.Degraded, []string{"archive"}) {
		t.Errorf("degraded = %q, want the archive", got.Degraded)
	}
}

func TestPartsAddUpToTheScore(t *testing.T) {
	r := ask("Where is my kiln?")
	r.Similar = similar(0.6)
	x := indexOf(notes("My kiln is in the shed.")...)
	if e := recall(t, x, r).Evidence[0]; e.Parts != nil {
		t.Errorf("parts = %v without explain", e.Parts)
	}
	r.Query.Explain = true
	e, sum := recall(t, x, r).Evidence[0], 0.0
	for _, part := range e.Parts {
		sum += part
	}
	if chance := (calibration{slope: 1}).chance(sum); math.Abs(chance-e.Score) > 0.001 || e.Parts[rank.Vector.String()] <= 0 {
		t.Errorf("parts %v give %v, but the score is %v", e.Parts, chance, e.Score)
	}
}

func TestATraceIsSmallAndSaysWhatWasDropped(t *testing.T) {
	babble := newBabbler(1)
	docs := babble.docs(500)
	x := NewIndex()
	x.Put(docs...)
	r := babble.request(docs)
	r.Query.MaxChars = 500
	trace := recall(t, x, r).Trace
	data, err := json.Marshal(trace)
	if err != nil || len(data) > 5000 {
		t.Errorf("the trace has %d bytes, %v", len(data), err)
	}
	reasons := fmt.Sprint(trace.Dropped)
	if len(trace.Signals[memory.SignalVectors]) == 0 || !trace.Ranked[0].InBlock || !strings.Contains(reasons, "budget}") || !strings.Contains(reasons, " k}") {
		t.Errorf("trace = %s", data)
	}
}

func TestRecallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := NewIndex().Recall(ctx, ask("x")); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

func TestPassagesOfLongMessagesAreBounded(t *testing.T) {
	long := strings.Repeat("This is one more sentence that has twelve words in it, no fewer. ", 900) + "The spare key is with Odalys now."
	person := Passages(memory.Message{Text: long})
	if len(person) != personPassages || person[len(person)-1].End != len(long) {
		t.Errorf("a person's message gave %d passages, ending at %d of %d", len(person), person[len(person)-1].End, len(long))
	}
	if got := Passages(memory.Message{Text: long, Role: memory.RoleAssistant}); len(got) != assistantPassages || got[0].Start != 0 {
		t.Errorf("an assistant's message gave %v", got)
	}
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{`kiln: "cone (6`, "Ana's \xff 31 Feb 0000", "青岛?", "' OR 1=1 --", "Ana Ana Ben’", strings.Repeat("ba be ", 200)} {
		f.Add(seed, 300)
	}
	x := NewIndex()
	x.Put(newBabbler(1).docs(60)...)
	f.Fuzz(func(t *testing.T, query string, budget int) {
		r := ask(query)
		r.Query.MaxChars = budget
		x.EmbeddingText(query)
		got := recall(t, x, r)
		if n := len([]rune(got.Prompt)); budget > 0 && n > budget || len(got.Evidence) > r.Query.K {
			t.Fatalf("%d characters and %d items", n, len(got.Evidence))
		}
		if _, err := json.Marshal(got); err != nil { // a score that is not a number
			t.Fatal(err)
		}
	})
}
