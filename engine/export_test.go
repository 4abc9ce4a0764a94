package engine_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// tables says of each table how its content reaches another store, or why it need not.
var tables = map[string]string{
	"users":        "exported in every line",
	"messages":     "exported as messages and arrivals",
	"revisions":    "exported as history",
	"inferences":   "exported as inferences",
	"findings":     "exported as findings",
	"fact_marks":   "exported as marks",
	"associations": "exported as associations",
	"checkpoints":  "exported as checkpoints",
	"sessions":     "exported as sessions",
	"switched_off": "exported as switch",

	"archive_blocks":  "exported as the whole text of messages",
	"archive":         "exported as the whole text of messages",
	"fades":           "exported as archive",
	"summaries":       "exported as summaries",
	"quotes":          "exported as summaries",
	"reinforcements":  "exported as feedback",
	"candidate_edges": "exported as candidates",
	"folders":         "exported as folders",
	"projects":        "exported as exclusions, and otherwise worked out from the rest",
	"sleepers":        "exported as sleep",

	"importance":  "derived",
	"backlog":     "derived",
	"changes":     "derived",
	"encodings":   "derived",
	"readings":    "derived",
	"claims":      "derived",
	"claim_links": "derived",
	"fact_epochs": "derived",
	"edges":       "derived",
	"task_notes":  "derived",

	"staged":        "a log of this store's work",
	"sizes":         "worked out from the rest",
	"index_files":   "worked out from the rest",
	"claim_pages":   "worked out from the rest",
	"sleep_reports": "a log of this store's work",
	"traces":        "a log of this store's work",
	"llm_usage":     "a log of this store's work",
	"warrants":      "a log of this store's work",
	"deliveries":    "a log of this store's work",
	"batch_parts":   "a log of this store's work",

	"settings":        "no user's",
	"api_keys":        "no user's",
	"schema_versions": "no user's",
	"sinks":           "no user's",
	"tombstones":      "no user's",
}

func TestEveryTableIsExportedOrNeedNotBe(t *testing.T) {
	db, err := sqldb.OpenSQLite(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = db.Read(t.Context(), func(tx *sqldb.Tx) error {
		names, err := sqldb.Column[string](tx, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'`)
		for _, name := range names {
			if tables[name] == "" {
				t.Errorf("the table %s is unaccounted for: give it a section in internal/exchange/state.go, or list here why it needs none", name)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func exportOf(t *testing.T, e *engine.Engine, user string) string {
	t.Helper()
	var b strings.Builder
	if err := e.Export(t.Context(), &b, memory.Owner{User: user}); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// succeeds returns a function that fails the test if a call did.
func succeeds(t *testing.T) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

var exportDay = time.Date(2025, 6, 1, 12, 0, 0, 0, time.UTC)

func openOn(t *testing.T, clock *enginetest.Clock) *engine.Engine {
	cfg := enginetest.Config(t)
	cfg.Clock = clock.Now
	return enginetest.Open(t, cfg)
}

func factSaying(t *testing.T, e *engine.Engine, user, words string) memory.Fact {
	t.Helper()
	page, err := e.Facts(t.Context(), memory.FactQuery{User: user, Project: "shop", History: true})
	i := slices.IndexFunc(page.Items, func(f memory.Fact) bool { return strings.Contains(f.Text, words) })
	if err != nil || i < 0 {
		t.Fatalf("no fact says %q in %+v, %v", words, page.Items, err)
	}
	return page.Items[i]
}

// liveALife gives the user u some of every kind of memory.
func liveALife(t *testing.T, e *engine.Engine, clock *enginetest.Clock) {
	ctx, ok := t.Context(), succeeds(t)
	said := time.Date(2024, 3, 1, 9, 0, 0, 0, time.FixedZone("", 13*3600))
	for i, m := range []memory.Message{
		{ID: "kiln", Text: "My kiln fires at cone 6.", Tags: []string{"pottery"}, Metadata: map[string]any{"n": json.Number("9007199254740993")}},
		{Text: "I live in Tartu."},
		{Text: "I'm severely allergic to peanuts."},
		{Text: "I play the oboe."},
		{Text: "I keep bees."},
		{Text: "Always use pnpm.", Project: "shop"},
		{Text: "Steps to publish a release:\n1. tag the commit\n2. build the binaries\n3. upload them"},
		{Text: "I love jazz."},
		{Text: "Is that all?", Origin: memory.OriginNote},
	} {
		m.User, m.Session, m.Time = "u", "s", said.AddDate(0, 0, i)
		enginetest.Remember(t, e, m)
		clock.Advance(time.Minute)
	}
	fact := func(words string) memory.Item { return memory.Item{User: "u", ID: factSaying(t, e, "u", words).ID} }
	session := memory.SessionRef{User: "u", Session: "s"}
	ok(e.Correct(ctx, memory.Correction{Item: memory.Item{User: "u", ID: "kiln"}, Text: "My kiln fires at cone 9."}))
	ok(e.CorrectFact(ctx, memory.FactCorrection{Item: fact("Tartu"), Text: "I live in Ghent."}))
	ok(e.PinFact(ctx, fact("bees")))
	ok(e.RetractFact(ctx, fact("oboe")))
	ok(e.UpdateSession(ctx, memory.SessionChange{SessionRef: session, Goal: new("glaze the bowls"), Note: "celadon"}))
	ok(e.Checkpoint(ctx, session))
}

// sleepOnAYear gives the user u a generated year of talk, feedback on it and a sleep.
func sleepOnAYear(t *testing.T, e *engine.Engine) {
	ctx, ok := t.Context(), succeeds(t)
	set, err := bench.Generate(bench.Plan{Messages: 200, Seed: 1})
	ok(nil, err)
	for i := range set.Messages {
		set.Messages[i].User = "u"
	}
	ids := enginetest.Remember(t, e, set.Messages...)
	// Two messages become an edge once they have helped twice. The third stays a candidate.
	for _, helped := range []int{2, 3} {
		answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: set.Messages[0].Text + set.Messages[50].Text, Without: []memory.Signal{memory.SignalGraph, memory.SignalImportance}})
		f := memory.Feedback{User: "u", TraceID: answer.TraceID, Wrong: []string{answer.Evidence[3].ID}}
		for _, item := range answer.Evidence[:helped] {
			f.Used = append(f.Used, item.ID)
		}
		ok(e.Feedback(ctx, f))
	}
	ok(e.PinMessage(ctx, memory.Item{User: "u", ID: ids[7]}))
	ok(e.Consolidate(ctx, memory.SleepRequest{User: "u"}))
}

// observe returns all that a caller can see of a user.
func observe(t *testing.T, e *engine.Engine, user string) string {
	ctx := t.Context()
	var seen strings.Builder
	add := func(v any, err error) {
		t.Helper()
		b, failure := json.MarshalIndent(v, "", " ")
		if err != nil || failure != nil {
			t.Fatal(err, failure)
		}
		fmt.Fprintf(&seen, "%s\n", b)
	}
	stats := userStats(t, e, user)
	stats.Warrants = nil
	add(stats, nil)
	add(e.List(ctx, memory.Listing{User: user, Paging: memory.Paging{Limit: 1000}}))
	add(e.History(ctx, memory.Item{User: user, ID: "kiln"}))
	add(e.Facts(ctx, memory.FactQuery{User: user, Project: "shop", History: true}))
	add(e.Procedures(ctx, memory.ProcedureQuery{User: user}))
	add(e.Summaries(ctx, memory.Owner{User: user}))
	add(e.Strengths(ctx, memory.StrengthListing{User: user, Paging: memory.Paging{Limit: 1000}}))
	add(e.Checkpoints(ctx, memory.Owner{User: user}))
	add(e.Session(ctx, memory.SessionRef{User: user, Session: "s"}))
	for _, question := range []string{"Where do I live?", "kiln", "How do I publish a release?", "oboe", "What do I eat for dinner?", "What happened at work?"} {
		answer, err := e.Query(ctx, memory.Query{User: user, Text: question, Project: "shop", Now: exportDay})
		answer.TraceID = ""
		add(answer, err)
	}
	if checkup, err := e.Check(ctx); err != nil || !checkup.OK {
		t.Errorf("Check = %+v, %v", checkup, err)
	}
	return seen.String()
}

func TestAnExportRestoresEverything(t *testing.T) {
	clock := enginetest.NewClock(exportDay)
	original := openOn(t, clock)
	liveALife(t, original, clock)
	importText(t, original, `{"remrag": "inferences", "user": "u", "data": [{"source": "kiln", "quote": "My kiln", "text": "Is a potter.", "kind": "profile"}]}`, memory.Import{})
	sleepOnAYear(t, original)
	clock.Advance(time.Hour)
	exported := exportOf(t, original, "u")
	for _, kind := range []string{"arrivals", "history", "inferences", "marks", "associations", "archive", "summaries", "feedback", "candidates", "sleep", "checkpoints", "sessions"} {
		if !strings.Contains(exported, `{"remrag":"`+kind+`"`) {
			t.Errorf("the export has no %s", kind)
		}
	}
	want := observe(t, original, "u")

	messages := 0
	for line := range strings.Lines(exported) {
		if strings.HasPrefix(line, `{"remrag":`) {
			continue
		}
		var m memory.Message
		if messages++; wire.Decode([]byte(line), &m) != nil || engine.Validate(m) != nil || m.ID == "" {
			t.Errorf("this is no message: %s", line)
		}
	}
	if stored := userStats(t, original, "u").Messages; messages != stored {
		t.Errorf("%d of %d messages were exported", messages, stored)
	}

	restored := openOn(t, clock)
	for _, added := range []int{messages, 0} {
		if got := importText(t, restored, exported, memory.Import{}); got.Added != added || got.Skipped+got.Pending+len(got.Warnings) != 0 {
			t.Errorf("got %+v, want %d added", got, added)
		}
		if diff := cmp.Diff(exported, exportOf(t, restored, "u")); diff != "" {
			t.Errorf("the second export differs: %s", diff)
		}
	}
	if diff := cmp.Diff(want, observe(t, restored, "u")); diff != "" {
		t.Error(diff)
	}

	// Under another name, only our own ids may differ.
	anonymous := func(s string) string {
		return regexp.MustCompile(`\b[a-z]_[a-z2-7]{20}|"user": "[uv]"`).ReplaceAllString(s, "")
	}
	importText(t, restored, exported, memory.Import{User: "v"})
	if diff := cmp.Diff(anonymous(want), anonymous(observe(t, restored, "v"))); diff != "" {
		t.Error(diff)
	}
	if got := importText(t, original, exported, memory.Import{}); got.Added+got.Skipped != 0 {
		t.Errorf("importing it where it came from gave %+v", got)
	}
	// It reviews the messages that no topic took, which may make one more. It must not make the others again.
	if report, err := restored.Consolidate(t.Context(), memory.SleepRequest{User: "v"}); err != nil || !report.Contract.OK || userStats(t, restored, "v").Summaries > userStats(t, original, "u").Summaries+1 {
		t.Errorf("the next sleep gave %+v, %v", report.SleepCounts, err)
	}
}

func TestAnExportKeepsMemorySwitchedOff(t *testing.T) {
	original, restored := enginetest.New(t), enginetest.New(t)
	enginetest.Remember(t, original, memory.Message{User: "u", Text: "I keep bees."})
	succeeds(t)(original.SwitchMemory(t.Context(), memory.Switch{User: "u", On: new(false)}))
	imported := importText(t, restored, exportOf(t, original, "u"), memory.Import{})
	if s, err := restored.MemorySwitch(t.Context(), memory.Owner{User: "u"}); err != nil || *s.On || imported.Added != 1 {
		t.Errorf("got %+v, and the switch is %v, %v", imported, *s.On, err)
	}
}

func TestCopyUserKeepsBothMessagesOfOneID(t *testing.T) {
	clock := enginetest.NewClock(exportDay)
	e := openOn(t, clock)
	liveALife(t, e, clock)
	enginetest.Remember(t, e, memory.Message{User: "v", ID: "kiln", Text: "I sold my kiln."})
	for _, added := range []int{userStats(t, e, "u").Messages, 0} {
		if got, err := e.CopyUser(t.Context(), "u", "v"); err != nil || got.Added != added || got.Skipped != 0 {
			t.Fatalf("got %+v, %v, want %d added", got, err, added)
		}
	}
	for id, versions := range map[string]int{"kiln": 1, "u/kiln": 2} {
		if history, err := e.History(t.Context(), memory.Item{User: "v", ID: id}); err != nil || len(history.Items) != versions {
			t.Errorf("%s has the history %+v, %v", id, history.Items, err)
		}
	}
	if !factSaying(t, e, "v", "bees").Pinned {
		t.Error("the pin was lost")
	}
}
