package retrieval

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

func wantOnly(t *testing.T, r Result, want string) {
	t.Helper()
	if got := strings.Join(slices.Sorted(slices.Values(sources(r))), " "); got != want {
		t.Errorf("sources = %q, want %q; read as %q", got, want, r.Trace.Reading)
	}
}

func TestARecapKeepsToItsTime(t *testing.T) {
	x := indexOf(
		memory.Message{Session: "a", Time: onDay(66), Text: "I signed the lease for my pottery studio in Ghent."}, // 8 May
		memory.Message{Session: "a", Text: "ok"},
		memory.Message{Session: "b", Time: onDay(70), Text: "We may discuss the eighth chapter of my thesis last."},
		memory.Message{Session: "c", Time: onDay(75), Text: "My bees swarmed and settled in the neighbour's pear tree."},
		memory.Message{Session: "now", Time: onDay(80), Text: "I am repainting my kitchen in a pale shade of green."},
		memory.Message{Text: "I lent my ladder to the people across the road.", Time: onDay(1)},
	)
	for query, want := range map[string]string{
		"What did we discuss on May eighth?":      "m1",
		"what did we talk about on the 12th":      "m3",
		"What did we discuss earlier today?":      "m5",
		"What did we discuss last week?":          "m3 m4",
		"What did we discuss last time?":          "m4",
		"Recap the time before last":              "m3",
		"What did we discuss three chats ago?":    "m1",
		"What did we discuss 9 sessions ago?":     "",
		"What did we discuss on 2 February 2025?": "",
	} {
		t.Run(query, func(t *testing.T) {
			r := asking(reader.Recap, query)
			r.Query.Now, r.Query.Session = onDay(80).Add(time.Hour), "now"
			r.Strength = func(key memory.Key) float64 { return 0.5 - 0.3*vec.Bit[float64](key == 2) }
			wantOnly(t, recall(t, x, r), want)
		})
	}
}

func TestAnAgendaGoesByWhenThingsHappen(t *testing.T) {
	x := indexOf(
		memory.Message{Time: onDay(0), Text: "My dentist appointment is on March twentieth."},
		memory.Message{Time: onDay(1), Text: "The inspection is on the 21st."},
		memory.Message{Time: onDay(2), Text: "I fly to Oslo on 10 April."},
		memory.Message{Time: onDay(3), Text: "I have choir every Tuesday."},
		memory.Message{Time: onDay(4), Text: "I want to learn Welsh this year."},
		memory.Message{Time: onDay(14), Text: "I bought a new kettle for the office."},
		memory.Message{Time: onDay(14), Text: "The museum is open on 20 March.", Role: memory.RoleAssistant},
	)
	for query, want := range map[string]string{ // asked on Monday 17 March
		"What's on this week?":      "m1 m2 m4",
		"What do I have on Friday?": "m2",
		"Anything tomorrow?":        "m4",
		"What's coming up?":         "m1 m2 m3",
		"What's on in June?":        "",
	} {
		t.Run(query, func(t *testing.T) {
			r := asking(reader.Agenda, query)
			r.Query.Now, r.routines, r.Standing = onDay(14).Add(time.Hour), []memory.Key{4}, func(memory.Key) []Statement { return nil }
			wantOnly(t, recall(t, x, r), want)
		})
	}
}

func TestTheWordsOfADateAreNoKeywords(t *testing.T) {
	x := indexOf(
		memory.Message{Time: onDay(0), Text: "April lent me her ladder."},
		memory.Message{Time: onDay(40), Text: "I cooked a goulash."},
	)
	wantOnly(t, recall(t, x, asking(reader.Recall, "What did I cook in April?")), "m2")
	wantOnly(t, recall(t, x, asking(reader.Recall, "What did April lend me?")), "m1")
}
