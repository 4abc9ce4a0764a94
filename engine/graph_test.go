package engine_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var graphStart = time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)

// daily returns user u's messages, a day apart, with the ids m0, m1 and so on.
func daily(texts ...string) []memory.Message {
	messages := make([]memory.Message, len(texts))
	for i, text := range texts {
		messages[i] = memory.Message{User: "u", ID: fmt.Sprint("m", i), Text: text, Time: graphStart.AddDate(0, 0, i)}
	}
	return messages
}

// edgesOf returns a piece of the graph as lines of "from type to sources".
func edgesOf(t *testing.T, e *engine.Engine, q memory.GraphQuery) []string {
	t.Helper()
	piece, err := e.Graph(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	var edges []string
	for _, edge := range piece.Edges {
		edges = append(edges, fmt.Sprint(edge.From, " ", edge.Type, " ", edge.To, " ", edge.Sources))
	}
	slices.Sort(edges)
	return edges
}

func cites(answer memory.Answer, id string) bool {
	return slices.ContainsFunc(answer.Evidence, func(e memory.Evidence) bool { return slices.Contains(e.Sources, id) })
}

func TestScenarioEntity(t *testing.T) {
	inEveryStore(t, func(t *testing.T, e *engine.Engine) {
		enginetest.Remember(t, e, daily("Locker 31 holds my skis. Locker 37 holds my tent. Marin is my dentist; Marina is my landlord.")...)
		awakeAndSlept(t, e, func() {
			var names []string
			for _, centre := range []string{"", "locker 31", "Locker 37"} {
				piece, err := e.Graph(t.Context(), memory.GraphQuery{User: "u", Entity: centre})
				if err != nil {
					t.Fatal(err)
				}
				for _, node := range piece.Nodes {
					if node.Kind == memory.EntityName && !slices.Contains(names, node.Name) {
						names = append(names, node.Name)
					}
				}
			}
			if slices.Sort(names); !slices.Equal(names, []string{"Locker 31", "Locker 37", "Marin", "Marina"}) {
				t.Errorf("the entities are %q", names)
			}
			for centre, want := range map[string]string{"Locker 31": "locker 31 hold skis [m0]", "Marin": "user dentist marin [m0]"} {
				if got := edgesOf(t, e, memory.GraphQuery{User: "u", Entity: centre}); !slices.Equal(got, []string{want}) {
					t.Errorf("%s has the edges %q", centre, got)
				}
			}
		})
	})
}

func TestScenarioTime(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		cfg.Clock = enginetest.NewClock(graphStart.AddDate(5, 0, 0)).Now
		e := enginetest.Open(t, cfg)
		messages := daily("I had my cast off yesterday", "I signed the lease today")
		messages[1].Time = time.Date(2025, 11, 4, 0, 20, 0, 0, time.FixedZone("", 13*60*60))
		enginetest.Remember(t, e, messages...)
		awakeAndSlept(t, e, func() {
			for id, want := range map[string]string{"m0": "2024-02-29T00:00:00Z", "m1": "2025-11-04T00:00:00+13:00"} {
				got, err := e.Get(t.Context(), memory.Item{User: "u", ID: id})
				if err != nil || len(got.Events) != 1 || got.Events[0].Time.Format(time.RFC3339) != want {
					t.Errorf("%s has the events %+v, error %v; want one at %s", id, got.Events, err, want)
				}
			}
			leapDay := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
			if got := searchIDs(t, e, memory.Search{From: leapDay, To: leapDay.AddDate(0, 0, 1)}); !slices.Equal(got, []string{"m0"}) {
				t.Errorf("29 February finds %q", got)
			}
		})
	})
}

func TestQueryJoinsMessagesByAName(t *testing.T) {
	e := enginetest.New(t)
	long := "The weather was dreadful for the whole of the week, so we mostly stayed inside and played cards. Tomas repairs violins. " +
		"After that we walked along the river to the old mill and came home late for a cold supper."
	messages := daily("My sister is married to Tomas.", long, "Anders sells boats.")
	messages[1].Project, messages[0].Tags = "family", []string{"people"}
	enginetest.Remember(t, e, messages...)

	q := memory.Query{User: "u", Text: "what does my sister's husband do?", Project: "family", MaxChars: 260}
	q.Without = []memory.Signal{memory.SignalFacts} // a fact is a stronger warrant than an edge
	answer := enginetest.Ask(t, e, q)
	if !strings.Contains(answer.Prompt, "Tomas repairs violins.") || cites(answer, "m2") {
		t.Errorf("the block is\n%s", answer.Prompt)
	}
	byEdge := func(e memory.Evidence) bool { return e.Warrant == memory.WarrantEdge && e.Sources[0] == "m1" }
	ablated := q
	ablated.Without = []memory.Signal{memory.SignalFacts, memory.SignalGraph}
	if !slices.ContainsFunc(answer.Evidence, byEdge) || slices.ContainsFunc(enginetest.Ask(t, e, ablated).Evidence, byEdge) {
		t.Errorf("it must be found by an edge, and only with the graph: %+v", answer.Evidence)
	}
	for name, change := range map[string]func(*memory.Query){
		"in another project": func(q *memory.Query) { q.Project = "work" },
		"before it was said": func(q *memory.Query) { q.AsOf = graphStart },
		"under a tag":        func(q *memory.Query) { q.Tags = []string{"people"} },
	} {
		narrowed := q
		if change(&narrowed); cites(enginetest.Ask(t, e, narrowed), "m1") {
			t.Errorf("it is found %s", name)
		}
	}
}

func TestGraphFollowsCorrectionsAndErasures(t *testing.T) {
	cfg := enginetest.Config(t)
	e, other := enginetest.Open(t, cfg), enginetest.Open(t, cfg)
	enginetest.Remember(t, e, daily("My sister Ilse lives in Tartu.", "Ilse is my sister.")...)
	want := func(edges ...string) {
		t.Helper()
		if got := edgesOf(t, other, memory.GraphQuery{User: "u"}); !slices.Equal(got, edges) {
			t.Fatalf("the edges are %q, want %q", got, edges)
		}
	}
	want("ilse live_in tartu [m0]", "user sister ilse [m1 m0]")
	if _, err := e.Correct(t.Context(), memory.Correction{Item: memory.Item{User: "u", ID: "m0"}, Text: "Ilse lives in Ghent."}); err != nil {
		t.Fatal(err)
	}
	want("ilse live_in ghent [m0]", "user sister ilse [m1]")
	if _, err := e.Erase(t.Context(), memory.Item{User: "u", ID: "m0"}); err != nil {
		t.Fatal(err)
	}
	want("user sister ilse [m1]")
}

func TestGraphAndSearchStayWithTheirUser(t *testing.T) {
	e := enginetest.New(t)
	first, second := e.As(engine.Access{Tenant: "1"}), e.As(engine.Access{Tenant: "2"})
	enginetest.Remember(t, first, daily("Dr Okafor treats my gout.")...)
	enginetest.Remember(t, second, daily("Dr Okafor is my neighbour.")...)
	if got := edgesOf(t, second, memory.GraphQuery{User: "u", Entity: "Okafor"}); !slices.Equal(got, []string{"user neighbor dr okafor [m0]"}) {
		t.Errorf("the edges are %q", got)
	}
	for _, s := range []memory.Search{{Pattern: "gout"}, {Entity: "gout"}, {Edge: "treats"}} {
		if mine, theirs := searchIDs(t, first, s), searchIDs(t, second, s); len(mine) != 1 || len(theirs) != 0 {
			t.Errorf("%+v finds %q for its owner and %q for another", s, mine, theirs)
		}
	}
	bound := first.As(engine.Access{Tenant: "1", User: "v"})
	_, graphErr := bound.Graph(t.Context(), memory.GraphQuery{User: "u"})
	_, searchErr := bound.Search(t.Context(), memory.Search{User: "u"})
	if !errors.Is(graphErr, memory.ErrForbidden) || !errors.Is(searchErr, memory.ErrForbidden) {
		t.Errorf("another user's key got %v and %v", graphErr, searchErr)
	}
}

// TestChains asks, by keyword alone, questions whose answers need two or three messages.
func TestChains(t *testing.T) {
	data, err := os.ReadFile("testdata/chains.txt")
	if err != nil {
		t.Fatal(err)
	}
	var texts, questions []string
	var last []string // the id of each question's last message, which holds its answer
	for _, chain := range strings.Split(strings.TrimSpace(strings.ReplaceAll(string(data), "\r", "")), "\n\n")[1:] {
		lines := strings.Split(chain, "\n")
		questions, texts = append(questions, lines[0]), append(texts, lines[1:]...)
		last = append(last, fmt.Sprint("m", len(texts)-1))
	}
	e := enginetest.New(t)
	enginetest.Remember(t, e, daily(texts...)...)
	answered := func(without ...memory.Signal) (n int) {
		for i, question := range questions {
			if cites(enginetest.Ask(t, e, memory.Query{User: "u", Text: question, K: 5, Without: without}), last[i]) {
				n++
			}
		}
		return n
	}
	with, without := answered(memory.SignalVectors), answered(memory.SignalVectors, memory.SignalGraph)
	t.Logf("of %d questions, %d are answered with the graph and %d without", len(questions), with, without)
	if with < 20 || without > with/2 {
		t.Error("the graph adds too little")
	}
}
