package dashboard_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestBrowserExplainsAnAnswer(t *testing.T) {
	b := newBrowser(t, "plain")
	say := func(id, text string, days int) memory.Message {
		return memory.Message{User: "ana", ID: id, Text: text, Session: id, Time: b.clock.Now().AddDate(0, 0, -days)}
	}
	messages := []memory.Message{say("nuts", "I am allergic to peanuts.", 90), say("old", "I live in Porto.", 80), say("new", "I live in Oslo now.", 70)}
	for i := range 14 {
		messages = append(messages, say(fmt.Sprint("note", i), fmt.Sprintf("Herons live in %s of marsh %d.", []string{"the reeds", "tall willows"}[i%2], i), i))
	}
	enginetest.Remember(t, b.engine, messages...)
	ask := func(q memory.Query) {
		t.Helper()
		q.User = "ana"
		b.open("ask?id=" + enginetest.Ask(t, b.engine, q).TraceID)
	}

	ask(memory.Query{Text: "Where do I live?", Profile: true, Session: "note3", Fill: true})
	b.reads(".why", "From the profile", "A need of health", "no longer holds", "It replaced an earlier", "may bear on the question: it", "this session's last turns")
	if bare := b.reads(".block :is(.said, .outdated):not(:has(+ .why a))").text; bare != "" {
		t.Errorf("these lines have no reason or no source: %s", bare)
	}
	b.reads("#dropped .meta", "had been chosen already")
	b.reads(".list .meta", "adds words to the turns before it").never("fresh", "vector")
	ask(memory.Query{Text: "Where do herons live?", MaxChars: 230, Fill: true})
	b.reads("#dropped .meta", "the budget had no room")

	ask(memory.Query{Text: "Where do I live?", MaxChars: 20})
	b.reads(".cause", "The block is empty", "budget is too small")
	b.reads("main", "with a budget of 20 characters", "It is a rule, but did not fit")
	ask(memory.Query{Text: "Where do I live?", Tags: []string{"travel"}})
	b.reads(".cause", "No memory passes")
	b.reads("main", "tagged “travel”")
	ask(memory.Query{Text: "What is quantum chromodynamics?"})
	b.reads(".cause", "Nothing was recalled beside").never("budget", "passes")

	ask(memory.Query{Text: "Where do I live?"})
	trace := "ask" + evaluate[string](b, "location.search")
	b.reads("main").never("have changed since")
	b.clock.Advance(time.Hour)
	ok(b.engine.Correct(t.Context(), memory.Correction{Item: memory.Item{User: "ana", ID: "new"}, Text: "I live in Turku now."}))(t)
	b.open(trace)
	b.reads("main", "have changed since", "corrected since", "Oslo").never("Turku")
	ok(b.engine.Erase(t.Context(), memory.Item{User: "ana", ID: "note1"}))(t)
	b.refused.Store(true)
	b.open(trace)
	b.reads("[role=alert]", "no longer kept", "Forgetting anything erases every trace")
	b.reads(".empty", "Forgetting anything erases them all")

	ok(b.engine.SwitchMemory(t.Context(), memory.Switch{User: "ana", On: new(false)}))(t)
	b.enter("[name=text]", "Where do I live?")
	b.reads(".cause", "Memory is switched off for this user")
}

func TestBrowserAsksInAProject(t *testing.T) {
	b := newBrowser(t, "plain")
	enginetest.Remember(t, b.engine, memory.Message{User: "ana", Project: "ferry", Text: "The timetable parser is in the folder feeds."})
	b.open("ask")
	b.enter("[name=text]", "Where is the timetable parser?")
	b.reads(".cause", "No memory passes", "seen only from within it")
	b.choose("project", "ferry")
	b.enter("[name=text]", "Where is the timetable parser?")
	b.reads("main", "asked in the project “ferry”")
	b.reads(".block", "folder feeds")
}
