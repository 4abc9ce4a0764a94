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
			for _, name := range []string{"Locker 31", "Locker 37", "Marin", "Marina"} {
				piece := must(e.Graph(t.Context(), memory.GraphQuery{User: "u", Entity: name, Depth: 1}))(t)
				names := slices.DeleteFunc(piece.Nodes, func(n memory.Node) bool { return n.Kind != memory.EntityName })
				if len(names) != 1 || names[0].Name != name {
					t.Errorf("around %s are the names %+v", name, names)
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
	long := "The weather was dreadful for the whole of the week, so we mostly stayed inside and played cards. @@Tomas@@ repairs violins. " +
		"After that we walked along the river to the old mill and came home late for a cold supper."
	e, texts := scripted(t, "{{partner: My ((sister)) is married to [[@@Tomas@@]].}}", long, "@@Anders@@ sells boats.")
	messages := daily(texts...)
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
	enginetest.Remember(t, e, daily("My sister Ilse lives in Tartu.", "I work at Acme.")...)
	wantEdges(t, other, memory.GraphQuery{}, "ilse home tartu [m0]", "user employer acme [m1]", "user sister ilse [m0]")
	succeeds(t)(e.Correct(t.Context(), memory.Correction{Item: memory.Item{User: "u", ID: "m0"}, Text: "I live in Ghent."}))
	wantEdges(t, other, memory.GraphQuery{}, "user employer acme [m1]", "user home ghent [m0]")
	succeeds(t)(e.Erase(t.Context(), memory.Item{User: "u", ID: "m0"}))
	wantEdges(t, other, memory.GraphQuery{}, "user employer acme [m1]")
}

func wantEdges(t *testing.T, e *engine.Engine, q memory.GraphQuery, edges ...string) {
	t.Helper()
	q.User = "u"
	if got := edgesOf(t, e, q); !slices.Equal(got, edges) {
		t.Fatalf("the edges are %q, want %q", got, edges)
	}
}

func TestEdgesCloseWithTheirFacts(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		clock := enginetest.NewClock(graphStart.AddDate(0, 0, 4))
		cfg.Clock, cfg.Reader = clock.Now, "plain"
		e := enginetest.Open(t, cfg)
		enginetest.Remember(t, e, daily("I live in Tartu.", "I work at Acme.", "I moved to Ghent.", "I drive a Volvo for now.")...)
		wantEdges(t, e, memory.GraphQuery{}, "user employer acme [m1]", "user home ghent [m2]", "user vehicle volvo [m3]")
		wantEdges(t, e, memory.GraphQuery{AsOf: graphStart}, "user home tartu [m0]")
		if got := searchIDs(t, e, memory.Search{Edge: "home"}); !slices.Equal(got, []string{"m2"}) {
			t.Errorf("a search finds the homes %q", got)
		}
		succeeds(t)(e.RetractFact(t.Context(), memory.Item{User: "u", ID: factSaying(t, e, "u", "Acme").ID}))
		clock.Advance(30 * 24 * time.Hour)
		wantEdges(t, e, memory.GraphQuery{}, "user home ghent [m2]")
	})
}

func TestWhatIsHiddenHasNoEdges(t *testing.T) {
	inEveryStore(t, func(t *testing.T, e *engine.Engine) {
		enginetest.Remember(t, e, daily("My address is 14 Elm Street.", "Is Elm Street far from the station?", "Forget my address.")...)
		for _, q := range []memory.GraphQuery{{}, {Entity: "Elm Street"}, {Entity: "14 Elm Street"}, {AsOf: graphStart}} {
			wantEdges(t, e, q)
		}
		for _, edge := range []string{"address", "mentions"} {
			if found, _ := searchPage(t, e, memory.Search{Edge: edge}); found.Total != 0 {
				t.Errorf("the edge %s finds %+v", edge, found)
			}
		}
	})
}

func TestErasingATurnTakesTheEdgesThatBorrowedItsName(t *testing.T) {
	e := enginetest.New(t)
	messages := daily("My sister Ilse is a nurse.", "She lives in Porto.")
	messages[0].Session, messages[1].Session, messages[1].Time = "s", "s", graphStart.Add(time.Minute)
	enginetest.Remember(t, e, messages...)
	wantEdges(t, e, memory.GraphQuery{Entity: "Porto", Depth: 1}, "ilse home porto [m1]")
	succeeds(t)(e.Erase(t.Context(), memory.Item{User: "u", ID: "m0"}))
	wantEdges(t, e, memory.GraphQuery{Entity: "Ilse"})
	wantEdges(t, e, memory.GraphQuery{Entity: "Porto"}, "user mentions porto [m1]")
}

func TestGraphAndSearchStayWithTheirUser(t *testing.T) {
	e := enginetest.New(t)
	first, second := e.As(engine.Access{Tenant: "1"}), e.As(engine.Access{Tenant: "2"})
	enginetest.Remember(t, first, daily("I take allopurinol for my gout.")...)
	enginetest.Remember(t, second, daily("I work at Okafor Marine.")...)
	wantEdges(t, second, memory.GraphQuery{Entity: "Okafor"}, "user employer okafor marine [m0]")
	for _, s := range []memory.Search{{Pattern: "gout"}, {Entity: "gout"}, {Edge: "medication"}} {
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
	if with < 15 || without > with/2 {
		t.Error("the graph adds too little")
	}
}
