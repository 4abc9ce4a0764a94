package engine_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// twoSpares stores two memories that answer one question equally well. The first is older.
func twoSpares(t *testing.T) *engine.Engine {
	t.Helper()
	e := enginetest.New(t)
	enginetest.Remember(t, e,
		memory.Message{User: "sam", ID: "shed", Text: "Someone left a spare fuse in the shed.", Time: spring},
		memory.Message{User: "sam", ID: "loft", Text: "Someone left a spare fuse in the loft.", Time: spring.AddDate(0, 10, 0)})
	return e
}

func bestSpare(t *testing.T, e *engine.Engine, without ...memory.Signal) string {
	t.Helper()
	return askSam(t, e, "spare fuse", without...).Evidence[0].Sources[0]
}

func TestFeedbackDecidesBetweenEquallyRelevantMemories(t *testing.T) {
	for name, f := range map[string]memory.Feedback{"used": {Used: []string{"shed"}}, "wrong": {Wrong: []string{"loft"}}} {
		e := twoSpares(t)
		if best := bestSpare(t, e); best != "loft" {
			t.Fatalf("before any feedback, %s leads", best)
		}
		f.User = "sam"
		must(e.Feedback(t.Context(), f))(t)
		if with, without := bestSpare(t, e), bestSpare(t, e, memory.SignalImportance); with != "shed" || without != "loft" {
			t.Errorf("after %s, %s leads, and without importance %s", name, with, without)
		}
	}
}

func TestAskingStrengthensOnlyFromTheNextSleep(t *testing.T) {
	e := twoSpares(t)
	weigh := func() memory.Importance {
		return must(e.Importance(t.Context(), memory.Weighing{Item: memory.Item{User: "sam", ID: "shed"}, Now: yearOn}))(t)
	}
	before, first := weigh(), askSam(t, e, "spare fuse")
	asked := weigh()
	if again := askSam(t, e, "spare fuse"); !cmp.Equal(first.Evidence, again.Evidence) || asked.Strength != before.Strength {
		t.Errorf("asking changed the answer:\n%s", cmp.Diff(first.Evidence, again.Evidence))
	}
	if len(asked.Reinforcements) != 1 || !asked.Reinforcements[0].Pending {
		t.Errorf("reinforcements = %+v", asked.Reinforcements)
	}
	sleepAt(t, e, yearOn)
	if slept := weigh(); slept.Strength < 1.9*before.Strength || slept.Archived {
		t.Errorf("its strength went from %v to %+v", before.Strength, slept)
	}
}

func TestImportanceIsExplainedByItsParts(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	must(e.Feedback(t.Context(), memory.Feedback{User: "sam", Used: []string{"bike1"}, Time: yearOn}))(t)
	got := must(e.Importance(t.Context(), memory.Weighing{Item: memory.Item{User: "sam", ID: "bike1"}, Now: yearOn}))(t)
	var logit float64
	for _, part := range got.Parts {
		logit += part.Value * part.Weight
	}
	if want := 1 / (1 + math.Exp(-logit)); math.Abs(got.Importance-want) > 1e-3 || len(got.Parts) != 6 {
		t.Errorf("importance is %v, and its parts make %v", got.Importance, want)
	}
	rises := 0
	for i := 1; i < len(got.Curve); i++ {
		if got.Curve[i].Strength > got.Curve[i-1].Strength {
			rises++
		}
	}
	if rises != 1 {
		t.Errorf("the curve rises %d times for one use: %+v", rises, got.Curve)
	}
	var ids []string
	for listing := (memory.StrengthListing{User: "sam", Now: yearOn, Paging: memory.Paging{Limit: 5}}); ; {
		page := must(e.Strengths(t.Context(), listing))(t)
		for _, item := range page.Items {
			ids = append(ids, item.ID)
		}
		if listing.Cursor = page.Next; page.Next == "" {
			break
		}
	}
	if len(ids) != len(samsSpring()) || ids[0] != "bike1" || slices.Index(ids, "allergy") > slices.Index(ids, "thanks") {
		t.Errorf("by strength: %v", ids)
	}
}

func TestMemoriesThatKeepHelpingTogetherBecomeLinked(t *testing.T) {
	e := enginetest.NewPlain(t)
	enginetest.Remember(t, e,
		memory.Message{User: "sam", ID: "alarm", Text: "The boiler alarm rang twice.", Time: yearOn},
		memory.Message{User: "sam", ID: "valve", Text: "Bleeding one valve cured it.", Time: yearOn})
	linked := func() bool {
		return cites(enginetest.Ask(t, e, memory.Query{User: "sam", Text: "boiler alarm rang", Now: yearOn, Fill: true}), "valve")
	}
	for round, want := range []int{0, 1, 0} {
		if linked() != (round == 2) {
			t.Fatalf("before round %d, linked = %v", round, linked())
		}
		f := memory.Feedback{User: "sam", TraceID: askSam(t, e, "boiler alarm valve").TraceID, Used: []string{"alarm", "valve"}}
		must(e.Feedback(t.Context(), f))(t)
		must(e.Feedback(t.Context(), f))(t) // counts once
		if report := sleepAt(t, e, yearOn); report.Promoted != want {
			t.Fatalf("round %d promoted %d", round, report.Promoted)
		}
	}
	if must(e.Undo(t.Context(), sam))(t); linked() {
		t.Error("undo left the edge")
	}
}

func TestSleepListsADoubtAndSettlesItOnceFeedbackHasSpoken(t *testing.T) {
	e, doubtful := scripted(t, inDoubt...)
	enginetest.Remember(t, e,
		memory.Message{User: "sam", ID: "old", Text: doubtful[0], Time: spring},
		memory.Message{User: "sam", ID: "new", Text: doubtful[1], Time: yearOn})
	for range 3 {
		if doubts := sleepAt(t, e, yearOn).Doubts; len(doubts) != 1 || doubts[0].Resolved || doubts[0].Was != doubtful[0] {
			t.Fatalf("doubts = %+v", doubts)
		}
	}
	must(e.Feedback(t.Context(), memory.Feedback{User: "sam", Wrong: []string{"old"}}))(t)
	outdated := func() bool { return strings.Contains(askSam(t, e, doubtful[0]).Prompt, "[outdated") }
	if report := sleepAt(t, e, yearOn); report.Resolved != 1 || !outdated() {
		t.Fatalf("%+v", report)
	}
	if must(e.Undo(t.Context(), sam))(t); outdated() {
		t.Error("undo left the fact closed")
	}
}

// inDoubt is a pair of which the second replaces the first only if both are about one person.
var inDoubt = []string{"{{home: My ((sister)) lives in [[Tartu]].}}", "{{home: ((Ilse)) lives in [[Ghent]].}}"}

func TestFeedbackRefusesWhatItCannotUse(t *testing.T) {
	e := twoSpares(t)
	_, err := e.Feedback(t.Context(), memory.Feedback{User: "sam"})
	wantFieldError(t, err, memory.ErrInvalid, "used")
	_, err = e.Feedback(t.Context(), memory.Feedback{User: "sam", Used: []string{"shed"}, Wrong: []string{"shed"}})
	wantFieldError(t, err, memory.ErrInvalid, "wrong")
	ref := askSam(t, e, "spare fuse").Evidence[0].ID
	if noted := must(e.Feedback(t.Context(), memory.Feedback{User: "kim", Used: []string{ref}}))(t); noted.Used > 0 || len(noted.Missing) != 1 {
		t.Errorf("another user's feedback gives %+v", noted)
	}
}
