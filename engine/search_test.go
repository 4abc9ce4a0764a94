package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func searchPage(t *testing.T, e *engine.Engine, s memory.Search) (found memory.Findings, ids []string) {
	t.Helper()
	s.User = "u"
	found, err := e.Search(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range found.Groups {
		for _, hit := range group.Items {
			ids = append(ids, hit.Sources...)
		}
	}
	return found, ids
}

// searchIDs returns the sources on the first page of user u's results, sorted.
func searchIDs(t *testing.T, e *engine.Engine, s memory.Search) []string {
	t.Helper()
	_, ids := searchPage(t, e, s)
	slices.Sort(ids)
	return ids
}

func TestNamesThatDifferOnlyInSymbols(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Embedder, cfg.Embedding.Provider = nil, "none"
	e := enginetest.Open(t, cfg)
	names := []string{"C++", "C", "C#", ".NET", "F#", "net"}
	for _, name := range names {
		enginetest.Remember(t, e, memory.Message{User: "u", ID: name, Text: "Some notes on " + name + ", for later."})
	}
	for _, name := range names[:5] {
		answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: name})
		if len(answer.Evidence) == 0 || answer.Evidence[0].Sources[0] != name {
			t.Errorf("a query for %s found %+v", name, answer.Evidence)
		}
	}
}

func TestSearchCriteria(t *testing.T) {
	messages := daily(
		"My sister Ilse is a nurse.",
		"Ilse lives in Ghent.",
		"Wren paid invoice INV-204.",
		"Shall I write to Ilse about inv-205?",
		"I want to learn Spanish.",
		"Marina lives in Tartu.",
		"Ilse owns the deploy key rota.",
	)
	messages[2].Tags, messages[3].Role, messages[4].Session, messages[6].Project = []string{"money"}, memory.RoleAssistant, "s", "work"
	e := enginetest.New(t)
	enginetest.Remember(t, e, messages...)
	for _, c := range []struct {
		search memory.Search
		want   string
	}{
		{memory.Search{}, "m0 m1 m2 m3 m4 m5"},
		{memory.Search{Entity: "my sister"}, "m0 m1 m3"},
		{memory.Search{Entity: "ilse", Project: "work"}, "m0 m1 m3 m6"},
		{memory.Search{Entity: "Ilse", Layer: memory.LayerGraph}, "m0 m1"},
		{memory.Search{Entity: "Ilse", AsOf: graphStart.AddDate(0, 0, 1)}, "m0 m1"},
		{memory.Search{Entity: "Marin"}, ""},
		{memory.Search{Edge: "lives in"}, "m1 m5"},
		{memory.Search{Edge: "home", Entity: "my sister"}, "m1"},
		{memory.Search{Edge: "goal"}, "m4"},
		{memory.Search{Pattern: "INV-20"}, "m2"},
		{memory.Search{Pattern: `(?i)inv-\d+`, Regexp: true}, "m2 m3"},
		{memory.Search{Pattern: `inv-\d+ (`}, ""},
		{memory.Search{Tags: []string{"money"}}, "m2"},
		{memory.Search{From: graphStart.AddDate(0, 0, 1), To: graphStart.AddDate(0, 0, 3)}, "m1 m2"},
		{memory.Search{Text: "lives", From: graphStart.AddDate(0, 0, 5)}, "m5"},
		{memory.Search{Layer: memory.LayerWorking, Session: "s"}, "m4"},
	} {
		if got := strings.Join(searchIDs(t, e, c.search), " "); got != c.want {
			t.Errorf("%+v\nfinds %q, want %q", c.search, got, c.want)
		}
	}
}

func TestSearchGroupsByWarrantAndStatsCountThem(t *testing.T) {
	messages := daily("Tomas lives in Ghent.", "Tomas, Tomas, Tomas!")
	messages[1].Role = memory.RoleAssistant
	e := enginetest.New(t)
	enginetest.Remember(t, e, messages...)
	for _, s := range []memory.Search{{Text: "Tomas"}, {Entity: "Tomas"}} {
		found, ids := searchPage(t, e, s)
		if len(found.Groups) != 2 || found.Groups[0].Warrant != memory.WarrantFact || found.Groups[1].Warrant != memory.WarrantKeyword || ids[0] != "m0" {
			t.Fatalf("%+v finds %+v", s, found)
		}
		if edges := found.Groups[0].Items[0].Edges; s.Entity != "" && (len(edges) != 1 || edges[0].Type != "home") {
			t.Errorf("the edges are %+v", edges)
		}
	}
	enginetest.Ask(t, e, memory.Query{User: "u", Text: "Tomas"})
	for user, want := range map[string]string{"u": "map[fact:3 keyword:3]", "": "map[fact:3 keyword:3]", "v": "map[]"} {
		if stats, err := e.Stats(t.Context(), memory.Scope{User: user}); err != nil || fmt.Sprint(stats.Warrants) != want {
			t.Errorf("%q was served %v, error %v; want %s", user, stats.Warrants, err, want)
		}
	}
}

func TestSearchShowsWhereALongMessageMatches(t *testing.T) {
	filler := strings.Repeat("The minutes go on at some length about nothing. ", 100)
	e := enginetest.New(t)
	enginetest.Remember(t, e, daily(filler+"It was filed as X-17. "+filler)...)
	if found, _ := searchPage(t, e, memory.Search{Pattern: "X-17"}); found.Total != 1 || found.Groups[0].Items[0].Text != "It was filed as X-17." {
		t.Errorf("found %+v", found)
	}
}

func TestSearchReachesSummariesProceduresAndTheArchive(t *testing.T) {
	withAndWithoutVectors(t, func(t *testing.T, e *engine.Engine) {
		messages := append(samsSpring(),
			memory.Message{ID: "told", Text: "To release: first run the tests, then push the tag.", Time: yearOn},
			memory.Message{ID: "tool", Text: "Ilse sent form X-17.", Role: memory.RoleTool, Time: spring.AddDate(0, 1, 0)},
			memory.Message{ID: "sister", Text: "My sister is Ilse.", Time: yearOn})
		for i := range messages {
			messages[i].User = "u"
		}
		enginetest.Remember(t, e, messages...)
		must(e.Consolidate(t.Context(), memory.SleepRequest{Now: yearOn}))(t)

		for _, c := range []struct {
			search memory.Search
			layer  memory.Layer
			want   string
		}{
			{memory.Search{Text: "bicycle", Layer: memory.LayerSemantic, Pattern: "(2024-"}, memory.LayerSemantic, "brake pads"},
			{memory.Search{Text: "how do I release?", Layer: memory.LayerProcedural}, memory.LayerProcedural, "push the tag"},
		} {
			found, _ := searchPage(t, e, c.search)
			if found.Total != 1 || found.Groups[0].Items[0].Layer != c.layer || !strings.Contains(found.Groups[0].Items[0].Text, c.want) {
				t.Errorf("%+v finds %+v", c.search, found)
			}
		}
		for _, c := range []struct {
			search       memory.Search
			closed, open string
		}{
			{memory.Search{Text: "comfrey", From: spring.AddDate(0, 0, 13), To: spring.AddDate(0, 1, 0)}, "", "reply"},
			{memory.Search{Pattern: "tune a zither"}, "", "zither"},
			{memory.Search{Entity: "my sister"}, "sister", "sister tool"},
			{memory.Search{From: spring.AddDate(0, 1, 0), To: spring.AddDate(0, 2, 0)}, "", "tool"},
			{memory.Search{Text: "comfrey", AsOf: spring}, "", ""},
		} {
			closed := strings.Join(searchIDs(t, e, c.search), " ")
			c.search.Archive = true
			if open := strings.Join(searchIDs(t, e, c.search), " "); closed != c.closed || open != c.open {
				t.Errorf("%+v\nfinds %q, and without the archive %q; want %q and %q", c.search, open, closed, c.open, c.closed)
			}
		}
		if found, _ := searchPage(t, e, memory.Search{Pattern: "comfrey", Archive: true}); !strings.Contains(found.Groups[0].Items[0].Text, "comfrey leaves") {
			t.Errorf("the original is shown as %+v", found)
		}
	})
}

func TestSearchPagesWhileMoreArrive(t *testing.T) {
	const notes = 237
	note := func(i int) memory.Message {
		text := fmt.Sprint("kiln note ", i%200, strings.Repeat(" glaze", i%5)) // some are said twice
		return memory.Message{User: "u", ID: fmt.Sprint(i), Text: text, Time: graphStart}
	}
	for _, s := range []memory.Search{{}, {Text: "kiln note"}, {Pattern: "kiln"}} {
		e := enginetest.NewPlain(t)
		var messages []memory.Message
		for i := range notes {
			messages = append(messages, note(i))
		}
		enginetest.Remember(t, e, messages...)
		seen := map[string]int{}
		for s.Limit = 30; ; {
			found, ids := searchPage(t, e, s)
			for _, id := range ids {
				seen[id]++
			}
			if s.Cursor = found.Next; found.Next == "" {
				break
			}
			enginetest.Remember(t, e, note(notes+len(seen)), memory.Message{User: "u", Text: "kiln kiln note"})
			if _, err := e.Erase(t.Context(), memory.Item{User: "u", ID: ids[len(ids)-1]}); err != nil {
				t.Fatal(err)
			}
		}
		for i := range notes {
			if n := seen[fmt.Sprint(i)]; n != 1 || len(seen) != notes {
				t.Fatalf("%+v: note %d appeared %d times, among %d", s, i, n, len(seen))
			}
		}
	}
}

func TestSearchBlamesTheField(t *testing.T) {
	e := enginetest.New(t)
	enginetest.Remember(t, e, daily("one", "two")...)
	page, _ := searchPage(t, e, memory.Search{Limit: 1})
	for _, c := range []struct {
		field  string
		search memory.Search
	}{
		{"user", memory.Search{}},
		{"pattern", memory.Search{User: "u", Pattern: "(", Regexp: true}},
		{"to", memory.Search{User: "u", From: graphStart, To: graphStart}},
		{"layer", memory.Search{User: "u", Layer: "deep"}},
		{"session", memory.Search{User: "u", Layer: memory.LayerWorking}},
		{"limit", memory.Search{User: "u", Limit: -1}},
		{"cursor", memory.Search{User: "u", Cursor: "next"}},
		{"cursor", memory.Search{User: "u", Text: "other", Cursor: page.Next}},
	} {
		_, err := e.Search(t.Context(), c.search)
		if blamed, ok := errors.AsType[*memory.FieldError](err); !ok || blamed.Field != c.field {
			t.Errorf("%+v gives %v, want an error about %s", c.search, err, c.field)
		}
	}
}
