package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// play makes calls written as "a A b > B": the history, and then the reply.
func (r *rig) play(restarts bool, calls ...string) {
	for _, call := range calls {
		if restarts {
			r.restart()
		}
		history, reply, _ := strings.Cut(call, " > ")
		r.answers(says(reply))
		r.send(chat, talk(strings.Fields(history)...))
	}
}

func (r *rig) transcript() string {
	return strings.Join(each.Map(r.stored(), func(m memory.Episode) string { return m.Text }), " ")
}

func TestResentHistoryIsStoredOnce(t *testing.T) {
	for name, c := range map[string]struct {
		calls    []string
		want     string
		sessions int
	}{
		"growing":                {[]string{"a > A", "a A b > B", "a A b B c > C"}, "a A b B c C", 1},
		"begun elsewhere":        {[]string{"a A yes A yes A b > B", "a A yes A yes A b B c > C"}, "a A yes A yes A b B c C", 1},
		"continued elsewhere":    {[]string{"a > A", "a A b B c > C"}, "a A b B c C", 1},
		"retried":                {[]string{"a > A", "a > A", "a A b > B", "a A b > B"}, "a A b B", 1},
		"regenerated":            {[]string{"a > A", "a > A2", "a A2 b > B", "a A2 b > B2", "a A2 b B c > C"}, "a A A2 b B B2 c C", 1},
		"edited":                 {[]string{"a > A", "a A b > B", "a A b2 > B2", "a A b2 B2 c > C"}, "a A b B b2 B2 c C", 1},
		"trimmed":                {[]string{"a > A", "a A b > B", "b B c > C", "C d > D", "C d > D2", "d D2 e > E"}, "a A b B c C d D D2 e E", 1},
		"summarized":             {[]string{"a > A", "a A b > B", "summary OK b B c > C"}, "a A b B c C", 1},
		"reworded":               {[]string{"context+a > A", "a A context+b > B"}, "context+a A a context+b B", 2},
		"yes twice":              {[]string{"a > Sure?", "a Sure? yes > Sure?", "a Sure? yes Sure? yes > Done"}, "a Sure? yes Sure? yes Done", 1},
		"yes twice, trimmed":     {[]string{"a > Sure?", "a Sure? yes > Sure?", "yes Sure? b > Sure?", "b Sure? yes > Sure?"}, "a Sure? yes Sure? b Sure? yes Sure?", 1},
		"yes twice, no history":  {[]string{"yes > A", "b > B", "yes > A", "yes > A"}, "yes A b B yes A", 3},
		"two that open alike":    {[]string{"hi > Hi", "hi Hi a > A", "b > B", "hi > Hi", "hi Hi a > A"}, "hi Hi a A b B hi Hi a A", 3},
		"two at once":            {[]string{"a > OK", "x > OK", "a OK yes > OK", "x OK yes > OK"}, "a OK x OK yes OK yes OK", 2},
		"replies are not resent": {[]string{"a > A", "a X b > B", "a X b Y c > C"}, "a A X b B Y c C", 1},
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " restarts=", restarts), func(t *testing.T) {
				r := newRig(t)
				if r.play(restarts, c.calls...); r.transcript() != c.want || r.sessions() != c.sessions {
					t.Errorf("stored %q in %d sessions, want %q in %d", r.transcript(), r.sessions(), c.want, c.sessions)
				}
			})
		}
	}
}

func TestAnyWindowOfAConversationStoresItWhole(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 2)), newRig(t)
	var said []string
	for i := range 40 {
		said = append(said, []string{"yes", "no", fmt.Sprint("q", i)}[random.IntN(3)])
		call := fmt.Sprint(strings.Join(said[max(0, len(said)-2-random.IntN(8)):], " "), " > R", i)
		r.play(random.IntN(4) == 0, slices.Repeat([]string{call}, 1+random.IntN(2))...)
		said = append(said, fmt.Sprint("R", i))
	}
	if want := strings.Join(said, " "); r.transcript() != want || r.sessions() != 1 {
		t.Errorf("stored in %d sessions:\n%s\nwant\n%s", r.sessions(), r.transcript(), want)
	}
}

func TestAnOpeningIsNewOnAnotherDay(t *testing.T) {
	r := newRig(t)
	r.play(false, "hi > Hi")
	r.clock.Advance(24 * time.Hour)
	if r.play(false, "hi > Hi"); r.transcript() != "hi Hi hi Hi" || r.sessions() != 2 {
		t.Errorf("stored %q in %d sessions", r.transcript(), r.sessions())
	}
}

func TestAnOldConversationIsFoundAgain(t *testing.T) {
	r := newRig(t)
	r.play(false, "a > A", "a A b > B")
	if _, err := r.engine.Ingest(t.Context(), memory.Batch{Messages: slices.Repeat([]memory.Message{{User: "ana", Text: "x"}}, 1000)}); err != nil {
		t.Fatal(err)
	}
	r.play(true, "a A b B c > C")
	page, err := r.engine.List(t.Context(), memory.Listing{User: "ana", Newest: true, Paging: memory.Paging{Limit: 3}})
	if got := each.Map(page.Items, func(m memory.Episode) string { return m.Text }); err != nil || !slices.Equal(got, []string{"C", "c", "x"}) {
		t.Errorf("the latest are %q, %v", got, err)
	}
}

func TestResendingBringsBackNothingThatWasErasedOrSaidWhileOff(t *testing.T) {
	r := newRig(t)
	must := func(_ memory.Erased, err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	r.play(false, "a > A", "a A secret > S", "a A secret S b > B")
	must(r.engine.Forget(t.Context(), memory.Erasure{User: "ana", IDs: []string{r.stored()[2].ID}}))
	if r.play(true, "a A secret S b B c > C"); r.transcript() != "a A S b B c C" {
		t.Errorf("after an erasure: %q", r.transcript())
	}
	must(r.engine.Forget(t.Context(), memory.Erasure{User: "ana", All: true}))
	must(memory.Erased{}, r.switchMemory(false))
	r.answers(says("D"))
	if got := r.send(chat, talk("b", "B", "c", "C", "d")); got.memory() != "off" {
		t.Errorf("with memory off: %+v", got)
	}
	must(memory.Erased{}, r.switchMemory(true))
	if r.play(false, "b B c C d D e > E"); r.transcript() != "e E" {
		t.Errorf("after erasing all, and a pause: %q", r.transcript())
	}
}

func TestOurBlockIsNeverStored(t *testing.T) {
	r := newRig(t)
	r.knows(kiln)
	r.send(chat, talk(question))
	withBlock := gjson.Get(r.forwarded().body, "messages.0.content").Str
	if !strings.Contains(withBlock, kiln) {
		t.Fatalf("forwarded %q", withBlock)
	}
	r.answers(says("You sent: " + withBlock))
	r.send(chat, talk(withBlock, "Noted.", "Echo it."))
	r.wantStored("user: "+kiln, "user: "+question, "assistant: Noted.", "user: Echo it.", "assistant: You sent: "+question)
}

func TestTheNextCallKnowsWhatWasJustSaid(t *testing.T) {
	r := newRig(t)
	r.call(chat, talk(kiln))
	if r.call(chat, talk(question)); !strings.Contains(r.forwarded().body, kiln) {
		t.Error("it was not recalled")
	}
}

func TestSessionAndProjectByHeader(t *testing.T) {
	r := newRig(t)
	r.send(chat, talk(kiln), "X-Remrag-Session", "monday", "X-Remrag-Project", "studio")
	if m := r.stored()[1]; m.Session != "monday" || m.Project != "studio" {
		t.Errorf("stored %+v", m)
	}
	for _, c := range []struct {
		text, session, project string
		recalls                bool
	}{{"Go on.", "monday", "studio", true}, {question, "", "studio", true}, {question, "", "garden", false}} {
		r.send(chat, talk(c.text), "X-Remrag-Session", c.session, "X-Remrag-Project", c.project)
		if got := r.forwarded().body; strings.Contains(got, kiln) != c.recalls {
			t.Errorf("%+v forwarded %s", c, got)
		}
	}
}
