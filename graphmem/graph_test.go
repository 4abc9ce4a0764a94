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
	"github.com/rem-rag/remrag/memory"
)

func TestIndex(t *testing.T) {
	graphtest.Run(t, func(*testing.T) graphmem.Graph { return &graphmem.Index{} })
}

// graphOf holds the given messages, an hour apart, with keys from 1.
func graphOf(t testing.TB, texts ...string) *graphmem.Index {
	var sources []graphmem.Source
	for i, text := range texts {
		at := time.Date(2024, 1, 1, i, 0, 0, 0, time.UTC)
		sources = append(sources, graphmem.Extract(memory.Episode{Key: memory.Key(i + 1), Message: memory.Message{Text: text, Time: at}}))
	}
	var x graphmem.Index
	if err := x.Put(t.Context(), sources...); err != nil {
		t.Fatal(err)
	}
	return &x
}

func TestWalk(t *testing.T) {
	const husband = "what does my sister's husband do?"
	others := []string{"My brother Anders sells boats.", "Anders married Wren.", "I put the kiln in the shed.", "Locker 37 holds my tent."}
	// Every message of a case must be reached, and none of the others.
	for _, c := range [][]string{
		{husband, "My sister is married to Tomas.", "Tomas repairs violins."},
		{husband, "Ilse is my sister.", "Ilse's husband is Tomas.", "Tomas just got promoted to head brewer."},
		{husband, "My sister Ilse got married to Tomas Berg last spring.", "Tomas works as a pilot."},
		{husband, "I have a sister called Ilse.", "Ilse and Tomas got married in June.", "These days Tomas is a ferry captain."},
		{husband, "My sister Ilse came by.", "Tomas's wife is Ilse.", "Tomas goes by Tommy.", "Tommy drives trams."},
		{husband, "My sister Ilse came by.", "Ilse finally tied the knot with Tomas.", "Tomas tunes pianos."},
		{"What is my sister's husband's job", "my sister ilse is married to tomas", "tomas repairs violins"},
		{"Where does my mom live?", "Rosa is my mother.", "Rosa moved to Porto."},
		{"Where does Rosa live?", "Rosa is my mother.", "My mum moved to Porto."},
		{"Who runs my employer?", "I work at Quillon.", "Priya founded Quillon."},
		{"Which city is the firm that Noor works for in?", "Noor works for Brightwell.", "Brightwell is based in Leeds."},
		{"Who founded the company where I work?", "I work at Quillon.", "Priya founded Quillon."},
		{"What are my goals?", "I want to learn Spanish.", "I'm training for a marathon."},
		{"what is in locker 31?", "Locker 31 holds my skis."},
		{"Where did I put my passport?"},
	} {
		reached, err := graphmem.Walk(t.Context(), graphOf(t, slices.Concat(c[1:], others)...), memory.Filter{}, c[0])
		if err != nil || len(reached) != len(c)-1 || slices.ContainsFunc(reached, func(r graphmem.Reached) bool { return int(r.Key) >= len(c) }) {
			t.Errorf("%q reached %+v, error %v", c, reached, err)
		}
	}
}

func TestWalkDoesNotCrossADenial(t *testing.T) {
	g := graphOf(t, "My sister never married Tomas.", "Tomas repairs violins.")
	reached, _ := graphmem.Walk(t.Context(), g, memory.Filter{}, "what does my sister's husband do?")
	if len(reached) != 1 || reached[0].Key != 1 {
		t.Errorf("reached %+v, want only the denial", reached)
	}
}

// crowded is a graph in which the two useful messages are the oldest of many.
func crowded(t testing.TB, n int) *graphmem.Index {
	texts := []string{"My sister Ilse married Tomas.", "Tomas works as a pilot."}
	for i := range n {
		texts = append(texts, fmt.Sprintf("I phoned my sister about Item %d. Tomas bought Item %d.", i, i))
	}
	return graphOf(t, texts...)
}

const crowdedQuery = "where does my sister's husband work?"

func TestWalkIsBoundedAndKeepsOldEdges(t *testing.T) {
	reached, _ := graphmem.Walk(t.Context(), crowded(t, 500), memory.Filter{}, crowdedQuery)
	if len(reached) > 32 || len(reached) < 2 || reached[0].Key != 1 || reached[1].Key != 2 {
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
	g := graphOf(t, "My boss Robert Hale goes by Bob.", "Marin is my dentist; Marina is my landlord.",
		"My sister Ilse Berg called.", "My sister Wren called.", "Ilse Cho sings.")
	for name, want := range map[string]string{
		"bob":        "bob|Robert Hale",
		"Hale":       "Hale|Robert Hale",
		"my manager": "my manager|Robert Hale|user's manager|Bob",
		"Marin":      "Marin|user's dentist",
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

func TestPiece(t *testing.T) {
	g := graphOf(t, "I want to learn Spanish.", "My boss Robert goes by Bob.", "I want to learn Spanish!")
	piece, err := graphmem.Piece(t.Context(), g, memory.Filter{}, "", 2, 100)
	var got []string
	for _, e := range piece.Edges {
		got = append(got, fmt.Sprint(e.From, " -", e.Type, "- ", e.To, e.Keys))
	}
	want := []string{"user -goal- learn spanish[3 1]", "user -manager- robert[2]", "learn spanish -about- spanish[3 1]", "robert -alias- bob[2]"}
	if !slices.Equal(got, want) || err != nil || piece.Truncated || len(piece.Nodes) != 5 || !slices.Equal(piece.Nodes[2].Aliases, []string{"Bob"}) {
		t.Errorf("got %q in %+v, error %v", got, piece, err)
	}
	if piece, _ = graphmem.Piece(t.Context(), crowded(t, 50), memory.Filter{}, "Tomas", 3, 10); len(piece.Edges) != 10 || !piece.Truncated {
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
