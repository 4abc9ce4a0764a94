package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/reader/readertest"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func smallTalk(n int, at time.Time) memory.Message {
	asks := []string{"Can you check item %d?", "ok thanks, %d looks good", "How about option %d, would that do?", "Sure, here is draft %d for you."}
	m := memory.Message{User: "sam", Text: fmt.Sprintf(asks[n%len(asks)], n), Time: at}
	if n%len(asks) == 3 {
		m.Role = memory.RoleAssistant
	}
	return m
}

func TestAnAllergyOutlastsAYearOfWeeklySleeps(t *testing.T) {
	const weeks, turnsAWeek = 57, 35
	e, script := enginetest.New(t), &readertest.Script{}
	e.ReadWith(script)
	enginetest.Remember(t, e, memory.Message{User: "sam", Time: spring, Text: script.Learn("{{allergy safety: I'm allergic to [[penicillin]].}}")})
	var now time.Time
	for week := range weeks {
		now = spring.AddDate(0, 0, 7*(week+1))
		var turns []memory.Message
		for i := range turnsAWeek {
			turns = append(turns, smallTalk(week*turnsAWeek+i, now.Add(-time.Duration(i)*time.Hour)))
			script.Learn("{{small_talk: " + turns[i].Text + "}}")
		}
		enginetest.Remember(t, e, turns...)
		sleepAt(t, e, now)
	}
	answer := enginetest.Ask(t, e, memory.Query{User: "sam", Text: "any drug allergies?", Now: now, Without: []memory.Signal{memory.SignalArchive}})
	if stats := userStats(t, e, "sam"); !strings.Contains(answer.Prompt, "allergic to penicillin") || stats.Archived < stats.Messages*8/10 {
		t.Errorf("with %+v the block is:\n%s", stats, answer.Prompt)
	}
	wantHealthy(t, e)
}

func TestTenSleepsAtOneInstantEqualOne(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	sleepAt(t, e, yearOn)
	once := samsMind(t, e)
	for range 9 {
		askSam(t, e, "tomato seedlings")
		if report := sleepAt(t, e, yearOn); report.ID != "" || report.Reviewed > 0 {
			t.Fatalf("a repeat gives %+v", report)
		}
	}
	wantSameMind(t, "after ten sleeps", once, samsMind(t, e))
	wantHealthy(t, e)
}

func TestQueriesWritersAndOtherSleepersGoOnDuringASleep(t *testing.T) {
	cfg := enginetest.Config(t)
	e, other := awakeSam(t, cfg), enginetest.Open(t, cfg)
	var sleepers sync.WaitGroup
	var merged, running atomic.Int64
	for _, sleeper := range []*engine.Engine{e, other, e} {
		running.Add(1)
		sleepers.Go(func() {
			defer running.Add(-1)
			report, err := sleeper.Consolidate(t.Context(), memory.SleepRequest{User: "sam", Now: yearOn})
			if merged.Add(int64(report.Merged)); err != nil {
				t.Error(err)
			}
		})
	}
	added := 0
	for ; added < 3 || running.Load() > 0; added++ {
		enginetest.Remember(t, other, smallTalk(added, yearOn))
		if block := askSam(t, other, "where do I live?").Prompt; !strings.Contains(block, "Tartu") || !strings.Contains(block, "penicillin") {
			t.Errorf("the block is:\n%s", block)
		}
	}
	sleepers.Wait()
	if stats := userStats(t, e, "sam"); merged.Load() != 1 || stats.Messages != len(samsSpring())+added {
		t.Errorf("%d merged, and %+v", merged.Load(), stats)
	}
	wantHealthy(t, e)
}

// midPass runs fn once, when a pass has been planned and nothing is staged yet.
type midPass struct {
	memory.Embedder
	fn atomic.Pointer[func()]
}

func (m *midPass) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	if fn := m.fn.Swap(nil); fn != nil {
		(*fn)()
	}
	return m.Embedder.EmbedDocuments(ctx, texts)
}

func TestWhatHappensDuringAPassIsRespected(t *testing.T) {
	cfg := enginetest.Config(t)
	hook := &midPass{Embedder: cfg.Embedder}
	cfg.Embedder = hook
	e := awakeSam(t, cfg)
	hook.fn.Store(new(func() { must(e.PinMessage(t.Context(), memory.Item{User: "sam", ID: "thanks"}))(t) }))
	if sleepAt(t, e, yearOn); !slices.Equal(archivedIDs(t, e, ""), []string{"again", "zither", "reply"}) {
		t.Errorf("with a pin during the pass, %v are archived", archivedIDs(t, e, ""))
	}
	must(e.Undo(t.Context(), sam))(t)
	hook.fn.Store(new(func() {
		must(e.Forget(t.Context(), memory.Erasure{User: "sam", IDs: []string{"zither", "garden3"}}))(t)
	}))
	sleepAt(t, e, yearOn)
	if all := exportOf(t, e, "sam"); strings.Contains(all, "tune a zither") || strings.Contains(all, "bamboo") || userStats(t, e, "sam").Summaries != 2 {
		t.Errorf("with an erasure during the pass, the export is:\n%s", all)
	}
	wantHealthy(t, e)
}

func TestAPassThatFailsAtAnyStoreCallCanBeRunAgain(t *testing.T) {
	cfg := enginetest.Config(t)
	clean := awakeSam(t, enginetest.Config(t))
	awake := samsMind(t, clean)
	sleepAt(t, clean, yearOn)
	asleep := samsMind(t, clean)

	// One store takes every failure in turn, and is undone whenever a pass gets through.
	e, injected := awakeSam(t, cfg), errors.New("injected")
	for n := int64(1); ; n++ {
		var calls atomic.Int64
		ctx := sqldb.WithFault(t.Context(), func(string) error {
			if calls.Add(1) == n {
				return injected
			}
			return nil
		})
		_, err := e.Consolidate(ctx, memory.SleepRequest{User: "sam", Now: yearOn})
		if err != nil && !errors.Is(err, injected) {
			t.Fatalf("failing call %d gives %v", n, err)
		}
		if userStats(t, e, "sam").Archived == 0 {
			wantSameMind(t, fmt.Sprint("after failing call ", n), awake, samsMind(t, e))
		}
		sleepAt(t, e, yearOn)
		wantSameMind(t, fmt.Sprint("after failing call ", n, " and running again"), asleep, samsMind(t, e))
		if calls.Load() < n {
			break
		}
		must(e.Undo(t.Context(), sam))(t)
	}
	wantHealthy(t, e)
}

func TestForgettingReachesAllThatSleepMade(t *testing.T) {
	cfg := enginetest.Embedded(t)
	e := awakeSam(t, cfg)
	secrets := []memory.Message{
		{User: "sam", ID: "fact", Text: "I see a counsellor at Wrenfield House."},
		{User: "sam", ID: "quoted", Text: "Every spring I grow tomato seedlings in my garden beds at Wrenfield."},
		{User: "sam", ID: "faded", Text: "How is Wrenfield spelled?"},
	}
	for i := range secrets {
		secrets[i].Time = spring
	}
	enginetest.Remember(t, e, secrets...)
	first := sleepAt(t, e, yearOn)
	// A second pass retires a summary, which is kept for undo.
	enginetest.Remember(t, e, memory.Message{User: "sam", Text: "I weeded the tomato seedlings in the garden beds.", Time: yearOn})
	sleepAt(t, e, yearOn)
	if !slices.Contains(archivedIDs(t, e, "Wrenfield"), "faded") || !strings.Contains(fmt.Sprint(must(e.Summaries(t.Context(), sam))(t)), "Wrenfield") {
		t.Fatalf("sleep did not archive and quote what is to be erased: %v, %+v", archivedIDs(t, e, "Wrenfield"), must(e.Summaries(t.Context(), sam))(t))
	}
	must(e.Forget(t.Context(), memory.Erasure{User: "sam", IDs: []string{"fact", "quoted", "faded"}}))(t)

	wantGone := func(when string) {
		t.Helper()
		seen := fmt.Sprint(exportOf(t, e, "sam"), askSam(t, e, "the counsellor's garden beds"), archivedIDs(t, e, "wrenfield"),
			must(e.SleepReport(t.Context(), memory.Item{User: "sam", ID: first.ID}))(t))
		if strings.Contains(strings.ToLower(seen), "renfield") || len(archivedIDs(t, e, "wrenfield")) > 0 || folderHolds(t, cfg.Dir, "renfield") {
			t.Errorf("%s it is still there:\n%s", when, seen)
		}
		wantHealthy(t, e)
	}
	wantGone("after forgetting")
	must(e.Undo(t.Context(), sam))(t)
	wantGone("after undo")
	if sleepAt(t, e, yearOn); userStats(t, e, "sam").Summaries != 2 {
		t.Errorf("the summary was not written anew: %+v", must(e.Summaries(t.Context(), sam))(t))
	}
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	e = enginetest.Open(t, cfg)
	wantGone("after another sleep and a restart")
}

func TestForgettingLeavesAnotherUsersCopy(t *testing.T) {
	e := enginetest.New(t)
	for _, user := range []string{"sam", "kim"} {
		enginetest.Remember(t, e, memory.Message{User: user, ID: "m", Text: "Can you spell Wrenfield, do you think?", Time: spring})
	}
	must(e.Consolidate(t.Context(), memory.SleepRequest{Now: yearOn}))(t)
	must(e.Erase(t.Context(), memory.Item{User: "sam", ID: "m"}))(t)
	if kept := must(e.Archive(t.Context(), memory.ArchiveSearch{User: "kim", Text: "wrenfield"}))(t).Items; len(kept) != 1 || len(archivedIDs(t, e, "wrenfield")) > 0 {
		t.Errorf("kim's archive holds %+v, and sam's %v", kept, archivedIDs(t, e, "wrenfield"))
	}
}

func TestSleepComesByItselfAfterEnoughMessages(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Sleep.Every = len(samsSpring()) + 1
	e := awakeSam(t, cfg)
	if reports := must(e.Sleeps(t.Context(), sam))(t).Items; len(reports) > 0 {
		t.Fatalf("it slept early: %+v", reports)
	}
	enginetest.Remember(t, e, smallTalk(0, spring))
	enginetest.Remember(t, e, smallTalk(1, spring))
	if reports := must(e.Sleeps(t.Context(), sam))(t).Items; len(reports) != 1 || reports[0].Reviewed != cfg.Sleep.Every {
		t.Errorf("reports = %+v", reports)
	}
}

func TestTheScheduleWaitsUntilAUserIsQuiet(t *testing.T) {
	cfg, clock := enginetest.Config(t), enginetest.NewClock(spring.AddDate(0, 0, 14))
	cfg.Clock = clock.Now
	e := awakeSam(t, cfg)
	for _, step := range []struct {
		wait     time.Duration
		archived int
	}{{time.Minute, 0}, {time.Hour, 1}, {365 * 24 * time.Hour, 4}} {
		clock.Advance(step.wait)
		if err := e.SleepQuiet(t.Context()); err != nil {
			t.Fatal(err)
		}
		if stats := userStats(t, e, "sam"); stats.Archived != step.archived {
			t.Errorf("after %s more, %d are archived, want %d", step.wait, stats.Archived, step.archived)
		}
	}
}

func TestRetentionErasesOnlyWhatIsPastItByTheClock(t *testing.T) {
	const month = 30 * 24 * time.Hour
	cfg, clock := enginetest.Config(t), enginetest.NewClock(yearOn)
	cfg.Clock, cfg.Sleep.ArchiveRetention, cfg.Sleep.Retention = clock.Now, month, 24*month
	e := awakeSam(t, cfg)
	enginetest.Remember(t, e, memory.Message{User: "sam", Role: memory.RoleTool, Text: longReply, Time: spring})
	sleepAt(t, e, yearOn)
	if report := sleepAt(t, e, yearOn.AddDate(5, 0, 0)); report.Purged > 0 {
		t.Fatalf("a pass dated ahead purged %d", report.Purged)
	}
	clock.Advance(2 * month)
	if dry := must(e.Consolidate(t.Context(), memory.SleepRequest{DryRun: true}))(t); dry.Purged != 5 || len(archivedIDs(t, e, "")) != 5 {
		t.Fatalf("a dry run gives %+v", dry.SleepCounts)
	}
	report := sleepAt(t, e, time.Time{})
	all := exportOf(t, e, "sam")
	if report.Purged != 5 || strings.Contains(all, "comfrey") || strings.Contains(all, "zither") || !strings.Contains(all, "Compost needs") || !strings.Contains(all, "Tartu") {
		t.Errorf("after purging %d, the export is:\n%s", report.Purged, all)
	}
	wantHealthy(t, e)
	clock.Advance(12 * month)
	sleepAt(t, e, time.Time{})
	if stats := userStats(t, e, "sam"); stats.Messages+stats.Summaries+stats.Facts+stats.ActiveChars > 0 {
		t.Errorf("past the retention of everything: %+v", stats)
	}
}
