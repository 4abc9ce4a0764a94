package graphmem_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/graphmem/graphtest"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/memory"
)

func TestIndex(t *testing.T) {
	graphtest.Run(t, func(*testing.T) graphmem.Graph { return &graphmem.Index{} })
}

// sourceOf returns what marked text adds to the graph, as the message with this key.
func sourceOf(key int, marked string) (graphmem.Source, []claims.Read) {
	m, r := readertest.Read(memory.Message{Role: memory.RoleUser, Text: marked, Time: time.Date(2024, 1, 1, key, 0, 0, 0, time.UTC)})
	claimed := claims.Of(reader.Turn{Message: m}, r)
	return graphmem.SourceOf(memory.Episode{Key: memory.Key(key), Message: m}, r, claimed), claimed
}

// graphOf holds the given messages, an hour apart, with keys from 1.
func graphOf(t testing.TB, marked ...string) *graphmem.Index {
	sources := make([]graphmem.Source, len(marked))
	for i, text := range marked {
		sources[i], _ = sourceOf(i+1, text)
	}
	var x graphmem.Index
	if err := x.Put(t.Context(), sources...); err != nil {
		t.Fatal(err)
	}
	return &x
}

func TestStatedEdges(t *testing.T) {
	for marked, want := range map[string]string{
		"{{employer: I work at [[@@Acme@@]]}}":                           "user employer Acme",
		"{{pet: we've got a [[beagle]]}}":                                "user pet beagle",
		"{{pet: I have a [[dog]] called [[@@Rex@@]]}}":                   "user pet Rex|user dog Rex",
		"{{name: my ((dog)) is called [[Rex]]}}":                         "user dog Rex",
		"{{relative: [[@@Ilse@@]] is my [[sister]]}}":                    "user relative Ilse|user sister Ilse",
		"{{relative: My ((sister)) is [[@@Ilse@@]]}}":                    "user sister Ilse",
		"{{colleague: [[@@Jovan@@]] pays the [[bill]]}}":                 "user colleague Jovan",
		"{{provider: I train with my [[coach @@Bronwen@@]]}}":            "user coach Bronwen|user provider Bronwen",
		"{{home: my ((sister @@Ilse@@)) lives in [[@@Porto@@]]}}":        "user sister Ilse|Ilse home Porto",
		"{{occupation: ((@@Ilse@@'s husband)) is a [[pilot]]}}":          "Ilse husband Ilse's husband|Ilse's husband occupation pilot",
		"{{name: ((@@Robert@@)) goes by [[Bob]]}}":                       "Robert alias Bob",
		"{{goal: I want to [[learn @@Spanish@@]]}}":                      "learn Spanish about Spanish|user goal learn Spanish",
		"{{taste not: can't stand [[fennel]] or [[dill]]}}":              "user not_taste fennel|user not_taste dill",
		"{{home past: I lived in [[@@Lyon@@]] as a student}}":            "user home_past Lyon",
		"{{possession: Locker [[31]] is mine}}":                          "user possession Locker 31",
		"{{occupation: ((she)) is a [[nurse]]}}":                         "",
		"{{employer ends: I quit [[@@Acme@@]]}}":                         "",
		"{{home quoted: I live in [[@@Oslo@@]]}}":                        "",
		"{{address forget: forget [[@@Elm Street@@]]}}":                  "",
		"{{style never: no [[emojis]]}}":                                 "",
		"it's kind of half done, I told @@Tomas@@ on my new @@Subaru@@.": "",
	} {
		source, _ := sourceOf(1, marked)
		var got []string
		for _, r := range source.Relations {
			if !graphmem.Loose(r.Type) {
				got = append(got, r.From.Name+" "+r.Type+" "+r.To.Name)
			}
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s\ngives %q, want %q", marked, got, want)
		}
	}
}

func TestExtractNeedsNoModel(t *testing.T) {
	e := memory.Episode{Message: memory.Message{Speaker: "Ana", Text: "I live in Ghent."}}
	if got := fmt.Sprint(graphmem.Extract(e).Relations); !strings.Contains(got, "{{Ana speaker} home {Ghent name}}") {
		t.Errorf("got %s", got)
	}
	var x graphmem.Index
	for i, said := range []string{"My sister married Tomas.", "Tomas repairs violins."} {
		_ = x.Put(t.Context(), graphmem.Extract(memory.Episode{Key: memory.Key(i + 1), Message: memory.Message{Text: said}}))
	}
	if reached, _ := graphmem.Walk(t.Context(), &x, memory.Filter{}, "what does my sister's husband do?"); len(reached) != 2 {
		t.Errorf("reached %+v", reached)
	}
	if e.Role = memory.RoleAssistant; len(graphmem.Extract(e).Relations) > 0 {
		t.Error("an assistant's turn has edges")
	}
}

func TestWalk(t *testing.T) {
	const husband = "what does my sister's husband do?"
	others := []string{
		"{{occupation: My ((brother @@Anders@@)) [[sells boats]]}}.", "{{partner: ((@@Anders@@)) married [[@@Wren@@]]}}.",
		"I put the kiln in the shed.", "Locker 37 holds my tent.",
	}
	// Every message of a case must be reached, and none of the others.
	for _, c := range [][]string{
		{husband, "{{partner: My ((sister)) is married to [[@@Tomas@@]]}}.", "@@Tomas@@ repairs violins."},
		{husband, "{{relative: [[@@Ilse@@]] is my [[sister]]}}.", "{{partner: ((@@Ilse@@))'s husband is [[@@Tomas@@]]}}.", "@@Tomas@@ got promoted."},
		{husband, "{{partner: My ((sister @@Ilse@@)) married [[@@Tomas Berg@@]]}}.", "{{occupation: ((@@Tomas@@)) is a [[pilot]]}}."},
		{husband, "My sister @@Ilse@@ came by.", "@@Ilse@@ finally tied the knot with @@Tomas@@.", "@@Tomas@@ tunes pianos."},
		{"What is my sister's husband's job", "{{partner: my ((sister)) is married to [[tomas]]}}", "{{occupation: ((@@tomas@@)) [[repairs violins]]}}"},
		{"Where does Rosa live?", "{{relative: [[@@Rosa@@]] is my [[mother]]}}.", "{{home: My ((mother)) moved to [[@@Porto@@]]}}."},
		{"Who runs my employer?", "{{employer: I work at [[@@Quillon@@]]}}.", "@@Priya@@ founded @@Quillon@@."},
		{"What are my goals?", "{{goal: I want to [[learn Spanish]]}}.", "{{goal: I'm training for [[a marathon]]}}."},
		{"what is in locker 31?", "Locker 31 holds my skis."},
		{"Where did I put my passport?"},
		{"How should a brother give a toast?"},
	} {
		reached, err := graphmem.Walk(t.Context(), graphOf(t, slices.Concat(c[1:], others)...), memory.Filter{}, c[0])
		if err != nil || len(reached) != len(c)-1 || slices.ContainsFunc(reached, func(r graphmem.Reached) bool { return int(r.Key) >= len(c) }) {
			t.Errorf("%q reached %+v, error %v", c, reached, err)
		}
	}
}

func TestWalkDoesNotCrossADenial(t *testing.T) {
	g := graphOf(t, "{{partner not: My ((sister)) never married [[@@Tomas@@]]}}.", "@@Tomas@@ repairs violins.")
	reached, _ := graphmem.Walk(t.Context(), g, memory.Filter{}, "what does my sister's husband do?")
	if len(reached) != 1 || reached[0].Key != 1 {
		t.Errorf("reached %+v, want only the denial", reached)
	}
}

// crowded is a graph in which the two useful messages are the oldest of many.
func crowded(t testing.TB, n int) *graphmem.Index {
	texts := []string{"{{partner: My ((sister @@Ilse@@))'s [[husband]] is [[@@Tomas@@]]}}.", "{{work: ((@@Tomas@@)) works [[nights]]}}."}
	for i := range n {
		texts = append(texts, fmt.Sprintf("I phoned my sister about Item %d. {{possession: ((@@Tomas@@)) bought [[Item %d]]}}.", i, i))
	}
	return graphOf(t, texts...)
}

const crowdedQuery = "where does my sister's husband work?"

func TestWalkIsBoundedAndKeepsOldEdges(t *testing.T) {
	reached, _ := graphmem.Walk(t.Context(), crowded(t, 500), memory.Filter{}, crowdedQuery)
	if len(reached) > 32 || len(reached) < 2 || reached[0].Key+reached[1].Key != 1+2 {
		t.Errorf("reached %+v", reached)
	}
}

type failing struct{ graphmem.Reader }

func (failing) Neighbours(context.Context, memory.Filter, []graphmem.Hop) ([][]graphmem.Edge, error) {
	return nil, memory.ErrUnavailable
}

func TestWalkReportsAFailingBackEnd(t *testing.T) {
	if _, err := graphmem.Walk(t.Context(), failing{crowded(t, 1)}, memory.Filter{}, crowdedQuery); !errors.Is(err, memory.ErrUnavailable) {
		t.Errorf("got error %v", err)
	}
}

func TestResolve(t *testing.T) {
	g := graphOf(t, "{{name: My ((boss @@Robert Hale@@)) goes by [[Bob]]}}.", "{{provider: [[@@Marin@@]] is my dentist}}.", "@@Marina@@ rang.",
		"{{age: My ((sister @@Ilse Berg@@)) is [[40]]}}.", "{{age: My ((sister @@Wren@@)) is [[9]]}}.", "@@Ilse Cho@@ sings.")
	for name, want := range map[string]string{
		"bob":        "bob|Robert Hale",
		"Hale":       "Hale|Robert Hale",
		"my boss":    "my boss|Robert Hale|user's boss|Bob",
		"my dentist": "my dentist|Marin|user's dentist",
		"Ilse":       "Ilse",
		"Wren":       "Wren",
	} {
		entities, err := graphmem.Resolve(t.Context(), g, memory.Filter{}, name)
		var got []string
		for _, e := range entities {
			got = append(got, e.Name)
		}
		if strings.Join(got, "|") != want || err != nil {
			t.Errorf("%q is %q, error %v; want %q", name, got, err, want)
		}
	}
}

// pieceOf returns the edges around a centre, each with the keys of its sources.
func pieceOf(t *testing.T, g graphmem.Reader, centre string, limit int) string {
	t.Helper()
	piece, err := graphmem.Piece(t.Context(), g, memory.Filter{}, centre, 2, limit)
	if err != nil {
		t.Fatal(err)
	}
	var edges []string
	for _, e := range piece.Edges {
		edges = append(edges, fmt.Sprint(e.From, " -", e.Type, "- ", e.To, e.Keys))
	}
	return strings.Join(edges, "|")
}

func TestPiece(t *testing.T) {
	const goal = "{{goal: I want to [[learn @@Spanish@@]]}}."
	g := graphOf(t, goal, "{{name: My ((boss @@Robert@@)) goes by [[Bob]]}}.", goal, "@@Tomas@@ met @@Wren@@.")
	for centre, want := range map[string]string{
		"":      "user -goal- learn spanish[3 1]|user -boss- robert[2]|learn spanish -about- spanish[3 1]|robert -alias- bob[2]",
		"Tomas": "user -mentions- tomas[4]",
	} {
		if got := pieceOf(t, g, centre, 100); got != want {
			t.Errorf("around %q got %s", centre, got)
		}
	}
	if got := pieceOf(t, crowded(t, 50), "", 1); got != "user -sister- ilse[1]" {
		t.Errorf("newer mentions left %q", got)
	}
	if piece, _ := graphmem.Piece(t.Context(), crowded(t, 50), memory.Filter{}, "Tomas", 3, 10); len(piece.Edges) != 10 || !piece.Truncated {
		t.Errorf("got %d edges of a large graph, truncated %v", len(piece.Edges), piece.Truncated)
	}
}

func BenchmarkWalk(b *testing.B) {
	g := crowded(b, 10_000)
	for b.Loop() {
		if _, err := graphmem.Walk(b.Context(), g, memory.Filter{}, crowdedQuery); err != nil {
			b.Fatal(err)
		}
	}
}
