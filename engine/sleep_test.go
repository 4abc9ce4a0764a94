package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var (
	spring = time.Date(2024, time.March, 1, 9, 0, 0, 0, time.UTC)
	// yearOn is a time at which all that was said in spring is old.
	yearOn = spring.AddDate(1, 0, 0)
	sam    = memory.Owner{User: "sam"}
)

// longReply is an assistant's turn that has many passages.
var longReply = "Compost needs a balance of green and brown material to rot down well. " +
	strings.Repeat("Turn the heap now and then so that air can reach the middle of it. ", 10) +
	"A handful of comfrey leaves will speed up the whole process quite a lot."

// samsSpring returns two topics, two facts, a duplicate and some small talk, a day apart.
func samsSpring() []memory.Message {
	var messages []memory.Message
	for i, line := range []string{
		"allergy|I'm allergic to penicillin.",
		"home|I live in Tartu.",
		"garden1|I planted tomato seedlings in the garden beds along the fence.",
		"garden2|It rained and watered the tomato seedlings in the garden beds.",
		"garden3|I staked the tomato seedlings in the garden beds with bamboo.",
		"garden4|I mulched the garden beds around the tomato seedlings.",
		"bike1|I oiled the bicycle chain and checked the brake pads.",
		"bike2|I replaced the bicycle brake pads and the chain.",
		"bike3|I cleaned the bicycle chain, then tightened the brake pads.",
		"bike4|I ordered spare bicycle brake pads and a chain tool.",
		"again|It rained and watered the tomato seedlings in the garden beds!",
		"thanks|Wow, thanks, that sounds great!",
		"zither|Can you tune a zither, do you think?",
		"reply|" + longReply,
	} {
		id, text, _ := strings.Cut(line, "|")
		messages = append(messages, memory.Message{User: "sam", ID: id, Text: text, Time: spring.AddDate(0, 0, i)})
	}
	messages[len(messages)-1].Role = memory.RoleAssistant
	return messages
}

func awakeSam(t *testing.T, cfg engine.Config) *engine.Engine {
	t.Helper()
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, samsSpring()...)
	return e
}

func sleepAt(t *testing.T, e *engine.Engine, now time.Time) memory.SleepReport {
	t.Helper()
	report := must(e.Consolidate(t.Context(), memory.SleepRequest{User: "sam", Now: now}))(t)
	if !report.Contract.OK {
		t.Fatalf("the contract broke: %v", report.Contract.Broken)
	}
	return report
}

func askSam(t *testing.T, e *engine.Engine, text string, without ...memory.Signal) memory.Answer {
	t.Helper()
	return enginetest.Ask(t, e, memory.Query{User: "sam", Text: text, Now: yearOn, Without: without})
}

func archivedIDs(t *testing.T, e *engine.Engine, words string) (ids []string) {
	t.Helper()
	for _, m := range must(e.Archive(t.Context(), memory.ArchiveSearch{User: "sam", Text: words}))(t).Items {
		ids = append(ids, m.ID)
	}
	return ids
}

// samsMind renders all that sleep may change, as a caller sees it.
func samsMind(t *testing.T, e *engine.Engine) string {
	t.Helper()
	stats := userStats(t, e, "sam")
	stats.Warrants = nil
	seen := []any{stats, archivedIDs(t, e, ""), must(e.Summaries(t.Context(), sam))(t)}
	// A view that may not write leaves no mark by asking.
	for _, text := range []string{"tomato seedlings", "what have we discussed about the bicycle?", "comfrey leaves", "zither"} {
		answer := askSam(t, e.As(engine.Access{ReadOnly: true}), text)
		seen = append(seen, answer.Prompt, answer.Evidence)
	}
	return string(must(json.MarshalIndent(seen, "", " "))(t))
}

func wantSameMind(t *testing.T, when, want, got string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", when, diff)
	}
}

func TestSleepMergesSummarizesAndFades(t *testing.T) {
	withAndWithoutVectors(t, func(t *testing.T, e *engine.Engine) {
		enginetest.Remember(t, e, samsSpring()...)
		before := userStats(t, e, "sam")
		report := sleepAt(t, e, yearOn)
		after := userStats(t, e, "sam")
		if report.CharsBefore != before.ActiveChars || report.CharsAfter != after.ActiveChars || 3*after.ActiveChars > 2*before.ActiveChars {
			t.Errorf("the report says %d to %d characters, and stats %d to %d", report.CharsBefore, report.CharsAfter, before.ActiveChars, after.ActiveChars)
		}
		if after.Messages != before.Messages || after.Facts != before.Facts || after.Archived != report.Merged+report.Faded+report.Shortened {
			t.Errorf("stats went from %+v to %+v by %+v", before, after, report.SleepCounts)
		}
		if len(report.Merges) != 1 || report.Merges[0].ID != "again" || report.Merges[0].Into != "garden2" {
			t.Errorf("merges = %+v", report.Merges)
		}
		if got := archivedIDs(t, e, ""); !slices.Equal(got, []string{"again", "thanks", "zither", "reply"}) {
			t.Errorf("archived %v", got)
		}
		if got := askSam(t, e, "watered the seedlings", memory.SignalArchive).Evidence[0].Sources; !slices.Equal(got, []string{"garden2", "again"}) {
			t.Errorf("the merged message has the sources %v", got)
		}
		overview := askSam(t, e, "what have we discussed about the garden?").Evidence[0]
		summary := must(e.Summary(t.Context(), memory.Item{User: "sam", ID: overview.ID}))(t)
		if !regexp.MustCompile(`(?i)garden beds|tomato seedlings`).MatchString(summary.Title) || !slices.Contains(summary.Sources, "garden3") || slices.Contains(summary.Sources, "bike1") {
			t.Errorf("the summary is %+v", summary)
		}
		if stored := must(e.SleepReport(t.Context(), memory.Item{User: "sam", ID: report.ID}))(t); !cmp.Equal(stored, report) {
			t.Errorf("the stored report differs:\n%s", cmp.Diff(report, stored))
		}
		wantHealthy(t, e)
	})
}

func TestWhatFadedIsStillFoundAndRead(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	e.AskWith(nil)
	sleepAt(t, e, yearOn)
	for query, want := range map[string]string{"comfrey": "A handful of comfrey leaves", "zither": "Can you tune a zither"} {
		if block := askSam(t, e, query).Prompt; !strings.Contains(block, want) {
			t.Errorf("%q gives:\n%s", query, block)
		}
		if block := askSam(t, e, query, memory.SignalArchive).Prompt; strings.Contains(block, query) {
			t.Errorf("with the archive closed, %q gives:\n%s", query, block)
		}
	}
	if got := archivedIDs(t, e, "tuning zithers, thanks"); !slices.Equal(got, []string{"zither", "thanks"}) {
		t.Errorf("searching the archive gives %v", got)
	}
	reply := memory.Item{User: "sam", ID: "reply"}
	listed := must(e.List(t.Context(), memory.Listing{User: "sam", Role: memory.RoleAssistant}))(t).Items[0]
	for name, text := range map[string]string{
		"get": must(e.Get(t.Context(), reply))(t).Text, "list": listed.Text, "history": must(e.History(t.Context(), reply))(t).Items[0].Text,
	} {
		if text != longReply {
			t.Errorf("%s gives %q", name, text)
		}
	}
	if receipt := must(e.Remember(t.Context(), samsSpring()...))(t); receipt.Added != 0 {
		t.Errorf("a resend gives %+v", receipt)
	}
	if tagged := must(e.Correct(t.Context(), memory.Correction{Item: reply, Tags: []string{"x"}}))(t); tagged.Text != longReply || tagged.Archived {
		t.Errorf("a correction gives %+v", tagged)
	}
	sleepAt(t, e, yearOn)
	must(e.Remember(t.Context(), samsSpring()...))(t)
	wantHealthy(t, e)
}

func TestNothingFadesWhileItIsYoung(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	if report := sleepAt(t, e, spring.AddDate(0, 0, 20)); report.Faded+report.Shortened > 0 {
		t.Errorf("%+v", report.Fades)
	}
	// A later pass looks only at what has come due.
	if report := sleepAt(t, e, yearOn); report.Faded+report.Shortened != 3 || report.Reviewed > 5 {
		t.Errorf("%+v", report.SleepCounts)
	}
}

func TestADryRunChangesNothingAndForetellsThePass(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	before := samsMind(t, e)
	dry := must(e.Consolidate(t.Context(), memory.SleepRequest{User: "sam", Now: yearOn, DryRun: true}))(t)
	wantSameMind(t, "after a dry run", before, samsMind(t, e))
	real := sleepAt(t, e, yearOn)
	dry.ID, dry.Ran, dry.DryRun, dry.CharsAfter = real.ID, real.Ran, false, real.CharsAfter
	if diff := cmp.Diff(real, dry); diff != "" {
		t.Error(diff)
	}
}

func TestUndoReversesTheLastPassThatChangedAnything(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	awake := samsMind(t, e)
	sleepAt(t, e, yearOn)
	asleep := samsMind(t, e)
	sleepAt(t, e, yearOn.AddDate(0, 0, 1))
	if report := must(e.Undo(t.Context(), sam))(t); !report.Undone || report.Merged != 1 {
		t.Errorf("undo gives %+v", report)
	}
	wantSameMind(t, "after undo", awake, samsMind(t, e))
	if _, err := e.Undo(t.Context(), sam); !errors.Is(err, memory.ErrNotFound) {
		t.Errorf("a second undo gives %v", err)
	}
	sleepAt(t, e, yearOn)
	wantSameMind(t, "after sleeping again", asleep, samsMind(t, e))

	// Undoing a later pass leaves the earlier one, and the summary that it had written.
	enginetest.Remember(t, e, memory.Message{User: "sam", Text: "I weeded the tomato seedlings in the garden beds.", Time: yearOn})
	between := samsMind(t, e)
	if report := sleepAt(t, e, yearOn); report.Summarized != 1 || report.Summaries[0].Reason != "new messages joined it" {
		t.Errorf("the later pass wrote %+v", report.Summaries)
	}
	must(e.Undo(t.Context(), sam))(t)
	wantSameMind(t, "after undoing the later pass", between, samsMind(t, e))
	wantHealthy(t, e)
}

func TestUndoGivesBackOnlyWhatThatPassTookFromAMessage(t *testing.T) {
	e := enginetest.NewPlain(t)
	enginetest.Remember(t, e, memory.Message{User: "sam", Time: spring, Text: "Wow, thanks, that sounds great, how lovely of you to say so! " +
		"Would you like to come along to the recital on 20 December 2024, do you think? Can you keep it in mind, and would you let everything go?"})
	sleepAt(t, e, spring.AddDate(0, 3, 0))
	first := userStats(t, e, "sam")
	if report := sleepAt(t, e, spring.AddDate(9, 0, 0)); first.Archived != 1 || report.CharsAfter >= first.ActiveChars {
		t.Fatalf("it did not fade in two steps: %+v, then %+v", first, report.SleepCounts)
	}
	must(e.Undo(t.Context(), sam))(t)
	if diff := cmp.Diff(first, userStats(t, e, "sam")); diff != "" {
		t.Error(diff)
	}
	wantHealthy(t, e)
}

func TestRestoredPinnedAndUsedMessagesStay(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Clock = enginetest.NewClock(yearOn).Now
	e := awakeSam(t, cfg)
	sleepAt(t, e, yearOn)
	restored := must(e.Restore(t.Context(), memory.Restoration{User: "sam", IDs: []string{"again", "home", "nothing"}}))(t)
	if restored.Restored != 1 || !slices.Equal(restored.Missing, []string{"nothing"}) {
		t.Errorf("restore gives %+v", restored)
	}
	must(e.PinMessage(t.Context(), memory.Item{User: "sam", ID: "thanks"}))(t)
	must(e.Feedback(t.Context(), memory.Feedback{User: "sam", Used: []string{"reply"}}))(t)
	sleepAt(t, e, yearOn.AddDate(0, 2, 0))
	if got := archivedIDs(t, e, ""); !slices.Equal(got, []string{"zither"}) {
		t.Errorf("archived %v", got)
	}
	if block := askSam(t, e, "comfrey", memory.SignalArchive).Prompt; !strings.Contains(block, "comfrey") {
		t.Errorf("the block is:\n%s", block)
	}
	must(e.UnpinMessage(t.Context(), memory.Item{User: "sam", ID: "thanks"}))(t)
	if report := sleepAt(t, e, yearOn.AddDate(0, 2, 0)); report.Faded != 1 {
		t.Errorf("after unpinning: %+v", report.SleepCounts)
	}
	must(e.Restore(t.Context(), memory.Restoration{User: "sam", All: true}))(t)
	if stats := userStats(t, e, "sam"); stats.Archived != 0 || stats.Pending != 0 {
		t.Errorf("%+v", stats)
	}
	wantHealthy(t, e)
}

func TestADuplicateTakesThePlaceOfItsErasedTwin(t *testing.T) {
	e := enginetest.New(t)
	for i := range 3 {
		enginetest.Remember(t, e, memory.Message{User: "sam", ID: fmt.Sprint(i), Text: "The gate code is 4471.", Time: spring.AddDate(0, 0, i)})
	}
	sleepAt(t, e, spring.AddDate(0, 0, 5))
	must(e.Erase(t.Context(), memory.Item{User: "sam", ID: "0"}))(t)
	if got := askSam(t, e, "gate code", memory.SignalArchive).Evidence; len(got) != 1 || !slices.Equal(got[0].Sources, []string{"1", "2"}) {
		t.Errorf("evidence = %+v", got)
	}
	wantHealthy(t, e)
}

func TestASummaryKeepsToItsProjectTagsAndTime(t *testing.T) {
	e := enginetest.NewPlain(t)
	messages := samsSpring()[2:6]
	for i := range messages {
		messages[i].Project, messages[i].Tags = "allotment", []string{"outdoors", fmt.Sprint("bed", i)}
	}
	enginetest.Remember(t, e, messages...)
	sleepAt(t, e, yearOn)
	for name, c := range map[string]struct {
		q    memory.Query
		want bool
	}{
		"its project":            {memory.Query{Project: "allotment"}, true},
		"a tag of all":           {memory.Query{Project: "allotment", Tags: []string{"outdoors"}}, true},
		"no project":             {memory.Query{}, false},
		"a tag of one":           {memory.Query{Project: "allotment", Tags: []string{"bed1"}}, false},
		"before its last source": {memory.Query{Project: "allotment", AsOf: spring.AddDate(0, 0, 4)}, false},
	} {
		c.q.User, c.q.Text, c.q.Fill = "sam", "give me an overview of the garden beds", true
		if block := enginetest.Ask(t, e, c.q).Prompt; strings.Contains(block, "summary:") != c.want {
			t.Errorf("with %s the block is:\n%s", name, block)
		}
	}
}

func TestASummaryDoesNotPresentWhatWasReplacedAsCurrent(t *testing.T) {
	e, rents := scripted(t, "{{other: My rent for the flat is [[840]].}}", "{{other: My rent for the flat is [[890]].}}")
	for i, text := range []string{rents[0], "Is the rent for the flat due?", "Who takes the rent for the flat?"} {
		enginetest.Remember(t, e, memory.Message{User: "sam", Text: text, Time: spring.AddDate(0, 0, i)})
	}
	sleepAt(t, e, spring.AddDate(0, 0, 5))
	if summary := must(e.Summaries(t.Context(), sam))(t).Items[0]; !strings.Contains(summary.Text, "840") {
		t.Fatalf("the summary is %q", summary.Text)
	}
	enginetest.Remember(t, e, memory.Message{User: "sam", Text: rents[1], Time: yearOn})
	block := enginetest.Ask(t, e, memory.Query{User: "sam", Text: "what have we discussed about the rent?", Now: yearOn, Fill: true}).Prompt
	for line := range strings.Lines(block) {
		if strings.Contains(line, "840") && !strings.Contains(line, "[outdated") || !strings.Contains(block, "summary:") {
			t.Fatalf("the block is:\n%s", block)
		}
	}
}

func TestReindexKeepsTheArchiveAndTheSummaries(t *testing.T) {
	cfg := enginetest.Config(t)
	e := awakeSam(t, cfg)
	sleepAt(t, e, yearOn)
	before := samsMind(t, e)
	cfg.Embedder = renamedEmbedder{cfg.Embedder}
	if err := errors.Join(e.Close(), engine.Reindex(t.Context(), cfg)); err != nil {
		t.Fatal(err)
	}
	e = enginetest.Open(t, cfg)
	wantSameMind(t, "after reindex", before, strings.Replace(samsMind(t, e), "renamed", "hashed", 1))
	if report := sleepAt(t, e, yearOn); report.Summarized != 2 || report.Merged+report.Faded+report.Shortened > 0 {
		t.Errorf("the next pass gives %+v and %+v", report.SleepCounts, report.Summaries)
	}
	wantHealthy(t, e)
}

type renamedEmbedder struct{ memory.Embedder }

func (renamedEmbedder) Model() string { return "renamed" }

func TestFoldingKeepsTheTaskState(t *testing.T) {
	e, ref := enginetest.New(t), memory.SessionRef{User: "sam", Session: "long"}
	enginetest.Remember(t, e, memory.Message{User: "sam", Session: "long", Text: "We decided to store the ledger in SQLite."})
	for i := range 12 {
		enginetest.Remember(t, e, memory.Message{User: "sam", Session: "long", Text: fmt.Sprintf("ok %d", i)})
	}
	change := memory.SessionChange{
		SessionRef: ref, Goal: new("Ship it"), Approvals: []string{"Drop the old table"}, Paths: []string{"db/ledger.go"},
		Scratchpad: new("db/ledger.go has the bug\n" + strings.Repeat("tried again\n", 30) + "last thought"),
	}
	before := must(e.UpdateSession(t.Context(), change))(t)
	folded := must(e.Fold(t.Context(), ref))(t)
	if !folded.Contract.OK || !cmp.Equal(folded.Task, before.Task) || len(folded.Scratchpad) > len(before.Scratchpad)/2 {
		t.Errorf("folded = %+v", folded)
	}
	if saved := must(e.Checkpoints(t.Context(), sam))(t).Items[0]; saved.ID != folded.Checkpoint || saved.Scratchpad != before.Scratchpad {
		t.Errorf("the checkpoint is %+v", saved)
	}
	block := enginetest.Ask(t, e, memory.Query{User: "sam", Session: "long", Text: "carry on"}).Prompt
	for _, want := range []string{"earlier: We decided to store the ledger in SQLite.", "Drop the old table", "db/ledger.go has the bug", "last thought"} {
		if !strings.Contains(block, want) {
			t.Errorf("the block lacks %q:\n%s", want, block)
		}
	}
}

func TestSleepSparesWhatALiveTaskMentions(t *testing.T) {
	e := enginetest.New(t)
	enginetest.Remember(t, e,
		memory.Message{User: "sam", ID: "live", Role: memory.RoleTool, Text: "wrote db/ledger.go", Time: spring},
		memory.Message{User: "sam", ID: "done", Role: memory.RoleTool, Text: "wrote db/export.go", Time: spring})
	must(e.UpdateSession(t.Context(), memory.SessionChange{SessionRef: memory.SessionRef{User: "sam", Session: "s"}, Paths: []string{"db/ledger.go"}}))(t)
	sleepAt(t, e, yearOn)
	if got := archivedIDs(t, e, ""); !slices.Equal(got, []string{"done"}) {
		t.Errorf("archived %v", got)
	}
}

func TestSleepKeepsToItsTenantAndItsKey(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	if report := must(e.As(engine.Access{Tenant: "other"}).Consolidate(t.Context(), memory.SleepRequest{}))(t); report.Reviewed > 0 {
		t.Errorf("another tenant's sleep gives %+v", report)
	}
	for _, access := range []engine.Access{{ReadOnly: true}, {User: "kim"}} {
		view := e.As(access)
		_, sleep := view.Consolidate(t.Context(), memory.SleepRequest{User: "sam"})
		_, undo := view.Undo(t.Context(), sam)
		_, restore := view.Restore(t.Context(), memory.Restoration{User: "sam", All: true})
		_, feedback := view.Feedback(t.Context(), memory.Feedback{User: "sam", Used: []string{"home"}})
		for _, err := range []error{sleep, undo, restore, feedback} {
			if !errors.Is(err, memory.ErrForbidden) {
				t.Errorf("%+v gives %v", access, err)
			}
		}
	}
	if report := must(e.Consolidate(t.Context(), memory.SleepRequest{}))(t); len(report.Passes) != 1 || report.Merged != 1 {
		t.Errorf("the tenant's own sleep gives %+v", report)
	}
}
