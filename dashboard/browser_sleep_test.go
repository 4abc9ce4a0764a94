package dashboard_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// drawnThresholds returns the strength at which each flat mark is in fact drawn, by its label.
const drawnThresholds = `(() => {
	const chart = echarts.getInstanceByDom(document.querySelector(".chart"));
	const marks = chart.getZr().storage.getDisplayList().filter((e) => e.type === "ec-line" && e.shape.y1 === e.shape.y2);
	return Object.fromEntries(marks.map((e) => [e.parent.getTextContent().style.text, chart.convertFromPixel({ yAxisIndex: 0 }, e.shape.y1)]));
})()`

func TestBrowserSaysWhatFadesNext(t *testing.T) {
	b := newBrowser(t, "plain")
	ago := func(days int) time.Time { return b.clock.Now().AddDate(0, 0, -days) }
	enginetest.Remember(t, b.engine,
		memory.Message{User: "ana", ID: "gone", Role: memory.RoleAssistant, Text: "That was long ago.", Time: ago(300)},
		memory.Message{User: "ana", ID: "home", Text: "I live in Porto.", Time: ago(300)})
	ok(b.engine.Consolidate(t.Context(), memory.SleepRequest{User: "ana"}))(t)
	enginetest.Remember(t, b.engine,
		memory.Message{User: "ana", ID: "thanks", Text: "ok thanks", Time: ago(5)},
		memory.Message{User: "ana", ID: "soon", Role: memory.RoleAssistant, Text: "Glad that it helped.", Time: ago(4)},
		memory.Message{User: "ana", ID: "due", Role: memory.RoleAssistant, Text: strings.Repeat("Here is much more to read. ", 9), Time: ago(60)})

	b.open("decay")
	b.reads(".curve:nth-child(1)", "much more to read", "It fades at the next sleep", "an assistant's reply that states no fact")
	b.reads(".curve:nth-child(2)", "Glad that it helped", "It fades in 10 days, on 16 Jan 2025")
	b.reads(".curve:nth-child(3)", "ok thanks", "It fades in 25 days, on 31 Jan 2025", "a remark")
	b.reads(".curve").never("long ago", "Porto")
	drawn := evaluate[map[string]float64](b, drawnThresholds)
	for label, want := range map[string]float64{"people's words fade below 0.0141": 0.0141, "replies and tools fade below 0.0235": 0.0235} {
		if math.Abs(drawn[label]-want) > 0.0002 {
			t.Errorf("the lines are drawn at %v, want %q", drawn, label)
		}
	}
	b.pick(".tabs a", "Strongest")
	b.reads(".curve:nth-child(1)", "Porto", "does not fade: it states a fact")
	b.open("message?id=gone")
	b.reads("main", "It is in the archive")
}

func TestBrowserFindsAndMarksOldMemories(t *testing.T) {
	b := newBrowser(t, "")
	long := b.clock.Now().AddDate(-2, 0, 0)
	messages := []memory.Message{{User: "ana", Role: memory.RoleAssistant, Text: "The tide tables mention sailing at dawn.", Time: long}}
	for i, text := range []string{
		"My sister Ilse lives in Ghent.", "My sister Ilse loves to sail.", "My sister Ilse works at Halden.", "My sister Ilse has a cat.",
		"My sister Ilse is a nurse.", "I love to sail with my sister Ilse.",
	} {
		messages = append(messages, memory.Message{User: "ana", ID: fmt.Sprint("m", i), Text: text, Time: long.AddDate(0, 0, i+1)})
	}
	enginetest.Remember(t, b.engine, messages...)
	ok(b.engine.Consolidate(t.Context(), memory.SleepRequest{User: "ana"}))(t)

	b.open("memories")
	b.enter("[name=text]", "Sailing")
	b.reads(".list li:first-child", "sailing at dawn", "exact words", "archived")
	b.reads(".list li:not(:first-child)", "to sail").never("exact words")

	b.open("graph")
	b.reads("table", "Ghent", "Halden")
	b.open("topics")
	b.reads("p.stored", "Halden").never("no longer holds")
	factOf := func(message string) memory.Item {
		return memory.Item{User: "ana", ID: ok(b.engine.FactsOf(t.Context(), memory.Item{User: "ana", ID: message}))(t).Items[0].ID}
	}
	ok(b.engine.RetractFact(t.Context(), factOf("m0")))(t)
	ok(b.engine.CorrectFact(t.Context(), memory.FactCorrection{Item: factOf("m2"), Text: "My sister Ilse works at Quillon."}))(t)
	b.open("graph")
	b.reads("table", "Quillon").never("Ghent", "Halden")
	b.open("topics")
	b.reads("p.stored:has(s)", "Halden", "no longer holds")
	b.reads("p.stored:not(:has(s)), .said li:not(:has(.bad))").never("Ghent", "Halden")
	b.open("memories?text=Ghent")
	b.reads(".list li:first-child", "retracted since 6 Jan 2025")
}

func TestBrowserPagesAnOldReport(t *testing.T) {
	b := newBrowser(t, "plain")
	var messages []memory.Message
	for i := range 230 {
		messages = append(messages, memory.Message{
			User: "ana", Role: memory.RoleAssistant, Text: fmt.Sprintf("Reading %d of the gauge is in.", i), Time: b.clock.Now().AddDate(-1, 0, i),
		})
	}
	for i, thing := range strings.Fields("roses tulips lilies asters peonies dahlias") {
		messages = append(messages, memory.Message{User: "ana", Text: "How should the garden " + thing + " be watered in summer?", Time: b.clock.Now().AddDate(0, 0, -i)})
	}
	enginetest.Remember(t, b.engine, messages...)
	report := ok(b.engine.Consolidate(t.Context(), memory.SleepRequest{User: "ana"}))(t)
	if report.Faded != 230 || report.Summarized == 0 {
		t.Fatalf("the sleep did %+v", report.SleepCounts)
	}
	b.open("sleep?list=fades")
	b.reads("#fades", "1 to 100 of 230", "Reading 99 ").never("Reading 100 ")
	b.pick("#fades a", "Next page")
	b.pick("#fades a", "Next page")
	b.reads("#fades", "201 to 230 of 230", "Reading 200 ", "Reading 229 ", "Previous page").never("Reading 199 ", "Next page")

	title := report.Summaries[0].Title
	b.open("sleep?list=summaries")
	b.pick("#summaries a", title)
	b.reads("h2", title)
	// Its summaries go, and the next sleep writes others.
	ok(b.engine.Undo(t.Context(), memory.Owner{User: "ana"}))(t)
	b.open("sleep?list=summaries")
	b.reads("#summaries li", "now gone, of messages like “")
	enginetest.Remember(t, b.engine, memory.Message{User: "ana", Text: "How should the garden irises be watered in summer?"})
	ok(b.engine.Consolidate(t.Context(), memory.SleepRequest{User: "ana"}))(t)
	b.open("sleep?list=summaries&id=" + report.ID)
	b.reads("#summaries li:not(:has(a))").never("summary")
	b.pick("#summaries li:has(a[href*=topics]) a", "arden")
	b.reads("main", "be watered in summer")
}
