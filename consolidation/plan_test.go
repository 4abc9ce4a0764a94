package consolidation_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

var (
	start      = time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)
	soon       = start.Add(time.Hour)
	yearsLater = start.AddDate(5, 0, 0)
)

// said returns a message that no pass has seen. Its key is also its minute.
func said(key memory.Key, text string) *consolidation.Memory {
	m := &consolidation.Memory{Kept: episodic.All(text)}
	m.Key, m.Ref, m.Text, m.Role, m.New = key, fmt.Sprint("m", key), text, memory.RoleUser, true
	m.Time = start.Add(time.Duration(key) * time.Minute)
	m.Worth = importance.Memory{Kind: importance.Said, Said: m.Time}
	return m
}

func spanOf(text, part string) memory.Span {
	i := strings.Index(text, part)
	return memory.Span{Start: i, End: i + len(part)}
}

// states makes a sentence of m state a fact, and returns its span.
func states(m *consolidation.Memory, sentence string, kind memory.FactKind, status memory.FactStatus) memory.Span {
	span := spanOf(m.Text, sentence)
	m.Footings = append(m.Footings, semantic.Footing{Span: span, Fact: fmt.Sprint("f", m.Key), Kind: kind, Status: status})
	return span
}

// planned returns the plan for in, which must keep the contract.
func planned(t *testing.T, in consolidation.Input) *consolidation.Plan {
	t.Helper()
	in.PeopleShare = 1
	plan, err := consolidation.NewPlan(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	if contract := consolidation.Check(in, plan); !contract.OK {
		t.Fatalf("the plan breaks the contract: %q", contract.Broken)
	}
	return plan
}

func TestOnlyDuplicatesMerge(t *testing.T) {
	alike := func(vector ...int8) func(a, b *consolidation.Memory) {
		return func(a, b *consolidation.Memory) {
			a.Passages, b.Passages = []memory.Passage{{Vector: []int8{127, 0}}}, []memory.Passage{{Vector: vector}}
		}
	}
	const late = "The bus was late."
	for _, c := range []struct {
		name, first, second string
		change              func(a, b *consolidation.Memory)
		merges              bool
	}{
		{"the same words", late, late, nil, true},
		{"case and punctuation", late, "the bus was late!", nil, true},
		{"filler, with close vectors", late, "The bus was really late.", alike(127, 10), true},
		{"filler, with distant vectors", late, "The bus was really late.", alike(0, 127), false},
		{"filler, without vectors", late, "The bus was really late.", nil, false},
		{"a negation", late, "The bus was not late.", alike(127, 0), false},
		{"a sign", "It is 5 degrees.", "It is -5 degrees.", alike(127, 0), false},
		{"another speaker", late, late, func(_, b *consolidation.Memory) { b.Speaker = "Ben" }, false},
		{"another project", late, late, func(_, b *consolidation.Memory) { b.Project = "shop" }, false},
		{"a pin", late, late, func(_, b *consolidation.Memory) { b.Worth.Pinned = true }, false},
		{"another day's yesterday", "I ran yesterday.", "I ran yesterday.", func(_, b *consolidation.Memory) { b.Time = b.Time.AddDate(0, 0, 2) }, false},
		{"another fact", "I live in Tartu.", "I live in Tartu.", func(a, b *consolidation.Memory) {
			states(a, a.Text, memory.FactProfile, memory.FactReplaced)
			states(b, b.Text, memory.FactProfile, memory.FactCurrent)
		}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, b := said(1, c.first), said(2, c.second)
			if c.change != nil {
				c.change(a, b)
			}
			changes := planned(t, consolidation.Input{Now: soon, Memories: []*consolidation.Memory{a, b}}).Changes
			if merged := changes[1].Twin == a.Key; merged != c.merges || changes[1].Fades != c.merges || changes[0].Fades {
				t.Errorf("merged is %v, want %v; the first fades: %v", merged, c.merges, changes[0].Fades)
			}
		})
	}
}

func TestTheFirstSaidSurvivesAMergeAndIsRenewed(t *testing.T) {
	late, early := said(1, "The bus was late."), said(2, "The bus was late.")
	late.Time = late.Time.Add(time.Hour)
	changes := planned(t, consolidation.Input{Now: soon, Memories: []*consolidation.Memory{late, early}}).Changes
	if changes[0].Twin != early.Key || early.Worth.Repeats != 1 || !early.Worth.Said.Equal(late.Time) {
		t.Errorf("merged into %d, whose worth is %+v", changes[0].Twin, early.Worth)
	}
}

const smallTalk = "Ok, thanks, sounds good."

func TestWhatFades(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*consolidation.Input, *consolidation.Memory)
		fades  bool
	}{
		{"old small talk", func(*consolidation.Input, *consolidation.Memory) {}, true},
		{"new small talk", func(in *consolidation.Input, _ *consolidation.Memory) { in.Now = soon }, false},
		{"a pin", func(_ *consolidation.Input, m *consolidation.Memory) { m.Worth.Pinned = true }, false},
		{"a replaced fact", func(_ *consolidation.Input, m *consolidation.Memory) {
			states(m, m.Text, memory.FactProfile, memory.FactReplaced)
		}, false},
		{"an expired fact", func(_ *consolidation.Input, m *consolidation.Memory) {
			states(m, m.Text, memory.FactRule, memory.FactExpired)
		}, true},
		{"a remark", func(_ *consolidation.Input, m *consolidation.Memory) {
			states(m, m.Text, memory.FactProfile, memory.FactCurrent)
			m.Footings[0].Remark = true
		}, true},
		{"a current rule", func(_ *consolidation.Input, m *consolidation.Memory) {
			states(m, m.Text, memory.FactRule, memory.FactCurrent)
		}, false},
		{"a commitment that is done", func(_ *consolidation.Input, m *consolidation.Memory) {
			states(m, m.Text, memory.FactCommitment, memory.FactDone)
		}, true},
		{"a live task's words", func(in *consolidation.Input, _ *consolidation.Memory) {
			in.Tasks, in.LongSession = map[string]memory.Task{"work": {Approvals: []string{"sounds good"}}}, 40
		}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := said(1, smallTalk)
			in := consolidation.Input{Now: yearsLater, Memories: []*consolidation.Memory{m}}
			c.change(&in, m)
			got := planned(t, in).Changes[0]
			if got.Fades != c.fades || (len(got.Left) == 0) != c.fades {
				t.Errorf("fades is %v, leaving %v; want %v", got.Fades, got.Left, c.fades)
			}
		})
	}
}

func TestAMessageFadesWhenItsReviewIsDue(t *testing.T) {
	at := func(now time.Time) *consolidation.Change {
		return planned(t, consolidation.Input{Now: now, Memories: []*consolidation.Memory{said(1, smallTalk)}}).Changes[0]
	}
	due := time.UnixMicro(at(soon).Next)
	if before, after := at(due.Add(-time.Minute)), at(due.Add(time.Minute)); before.Fades || !after.Fades {
		t.Errorf("around %v it fades: %v, then %v", due, before.Fades, after.Fades)
	}
}

func TestAFactIsReviewedWhenItExpires(t *testing.T) {
	m := said(1, smallTalk)
	states(m, m.Text, memory.FactProfile, memory.FactCurrent)
	m.Footings[0].Expires = yearsLater.AddDate(0, 0, 3)
	got := planned(t, consolidation.Input{Now: yearsLater, Memories: []*consolidation.Memory{m}}).Changes[0]
	if got.Fades || got.Next != m.Footings[0].Expires.UnixMicro() {
		t.Errorf("fades is %v, and its review is at %v", got.Fades, time.UnixMicro(got.Next))
	}
}

func TestAFadedMessageKeepsItsRareWords(t *testing.T) {
	m := said(1, "Ok, thanks, sounds good, zebra.")
	in := consolidation.Input{Now: yearsLater, Memories: []*consolidation.Memory{m}, Indexed: 100}
	in.Frequencies = map[string]int{"ok": 50, "thank": 50, "sound": 50, "good": 50, "zebra": 1}
	plan := planned(t, in)
	if got := plan.Changes[0].Words; got != "zebra" {
		t.Errorf("the gist is %q, want zebra", got)
	}
	if got, want := plan.MessageChars(), len("zebra")-len(m.Text); got != want {
		t.Errorf("the active characters change by %d, want %d", got, want)
	}
}

var (
	garden = []string{
		"The tomato seedlings in the garden need water.", "Slugs ate half of the garden lettuce.",
		"Compost makes the garden soil much darker.", "A hedge shelters the garden from wind.",
	}
	violin = []string{
		"The violin needs a fresh set of strings.", "Scales on the violin take real patience.",
		"Rosin dust covers the violin bridge.", "A teacher praised the violin vibrato.",
	}
)

// about returns messages from key first on, whose vectors lie near one axis.
func about(axis int, first memory.Key, texts ...string) (memories []*consolidation.Memory) {
	for i, text := range texts {
		m, vector := said(first+memory.Key(i), text), make([]int8, 16)
		vector[axis], vector[4+m.Key%12] = 120, 30
		m.Passages = []memory.Passage{{Span: m.Kept[0], Vector: vector}}
		memories = append(memories, m)
	}
	return memories
}

func twoTopics() consolidation.Input {
	return consolidation.Input{Now: soon, Model: "test", Memories: slices.Concat(about(0, 1, garden...), about(1, 5, violin...))}
}

func sourcesOf(plan *consolidation.Plan) string {
	var all [][]memory.Key
	for _, s := range plan.Summaries {
		all = append(all, slices.Sorted(slices.Values(s.Sources)))
	}
	slices.SortFunc(all, slices.Compare)
	return fmt.Sprint(all)
}

func TestTopics(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*consolidation.Input)
		want   string
	}{
		{"two subjects", func(*consolidation.Input) {}, "[[1 2 3 4] [5 6 7 8]]"},
		{"too few messages", func(in *consolidation.Input) { in.Memories = in.Memories[:2] }, "[]"},
		{"tool output", func(in *consolidation.Input) { in.Memories[0].Role = memory.RoleTool }, "[[2 3 4] [5 6 7 8]]"},
		{"another project", func(in *consolidation.Input) { in.Memories[7].Project = "shop" }, "[[1 2 3 4] [5 6 7]]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := twoTopics()
			c.change(&in)
			if got := sourcesOf(planned(t, in)); got != c.want {
				t.Errorf("the topics are %s, want %s", got, c.want)
			}
		})
	}
}

func TestATopicGrowsUntilItHasDoubled(t *testing.T) {
	old := about(0, 1, garden...)
	topic := planned(t, consolidation.Input{Now: soon, Model: "test", Memories: old}).Summaries[0].Summary
	topic.Key = 50
	load := func(keys []memory.Key) ([]*consolidation.Memory, error) {
		return slices.DeleteFunc(slices.Clone(old), func(m *consolidation.Memory) bool { return !slices.Contains(keys, m.Key) }), nil
	}
	more := []string{"Frost reached the garden beans.", "Bees visit the garden lavender.", "Moles dug up the garden lawn.", "Weeds choke the garden path."}
	for n, reason := range map[int]string{1: "new messages joined it", 4: "its topic was clustered anew"} {
		plan := planned(t, consolidation.Input{Now: soon, Model: "test", Memories: about(0, 5, more[:n]...), Summaries: []semantic.Summary{topic}, Load: load})
		if len(plan.Summaries) != 1 || !slices.Equal(plan.Retired, []memory.Key{50}) {
			t.Fatalf("with %d more the topics are %s, and %v are retired", n, sourcesOf(plan), plan.Retired)
		}
		if got := plan.Summaries[0]; got.Reason != reason || len(got.Sources) != 4+n {
			t.Errorf("with %d more it has %d sources, since %s", n, len(got.Sources), got.Reason)
		}
	}
}

func TestASummaryNamesItsTopicAndQuotesOnlyWhatHolds(t *testing.T) {
	summarize := func(memories []*consolidation.Memory) *consolidation.Draft {
		return planned(t, consolidation.Input{Now: soon, Model: "test", Memories: memories}).Summaries[0]
	}
	s := summarize(about(0, 1, garden...))
	if !strings.HasPrefix(s.Text, "Garden (2024-03-01).\n") || len(s.Quotes) != 2 {
		t.Fatalf("the summary is %q, with %d quotations", s.Text, len(s.Quotes))
	}
	quoted := s.Quotes[0]
	for name, spoil := range map[string]func(*consolidation.Memory){
		"replaced": func(m *consolidation.Memory) { states(m, m.Text, memory.FactProfile, memory.FactReplaced) },
		"hidden":   func(m *consolidation.Memory) { m.Hidden = []memory.Span{{End: len(m.Text)}} },
		"wrong":    func(m *consolidation.Memory) { m.Worth.Wrong = 1 },
	} {
		memories := about(0, 1, garden...)
		spoil(memories[quoted.Source-1])
		if got := summarize(memories).Text; strings.Contains(got, quoted.Text) {
			t.Errorf("%q quotes what is %s", got, name)
		}
	}
}

// withFact returns four messages about a job, of which the last states a fact.
func withFact(fact semantic.Footing) []*consolidation.Memory {
	memories := about(0, 1, "The canteen at Acme serves cold soup.", "Acme moved the standup again.", "Parking at Acme costs a fortune.", "I work at Acme.")
	fact.Span, fact.Kind, fact.Status, fact.Value = memories[3].Kept[0], memory.FactProfile, memory.FactCurrent, cmp.Or(fact.Value, "Acme")
	memories[3].Footings = []semantic.Footing{fact}
	return memories
}

func TestASummaryIsNamedByItsFactsAndLeadsWithThem(t *testing.T) {
	for _, c := range []struct {
		fact  semantic.Footing
		title string
	}{
		{semantic.Footing{Attribute: "employer"}, "Work: Acme"},
		{semantic.Footing{Attribute: "employer", About: "sister Ilse"}, "Sister Ilse: Acme"},
		{semantic.Footing{Attribute: "goal", Value: "leaving Acme"}, "Leaving Acme"},
		{semantic.Footing{Attribute: "employer", Denied: true}, "Acme"},
		{semantic.Footing{Attribute: "hobby", Value: "work"}, "Acme"},
	} {
		s := planned(t, consolidation.Input{Now: soon, Model: "test", Memories: withFact(c.fact)}).Summaries[0]
		if !strings.HasPrefix(s.Text, c.title+" (2024-03-01).\nI work at Acme.\n") {
			t.Errorf("with %+v the summary is %q, want the title %q", c.fact, s.Text, c.title)
		}
	}
}

func TestAGrowingSummaryLosesWhatWasHiddenSince(t *testing.T) {
	old := withFact(semantic.Footing{Attribute: "employer"})
	topic := planned(t, consolidation.Input{Now: soon, Model: "test", Memories: old}).Summaries[0].Summary
	for _, m := range old {
		m.Hidden = m.Kept
	}
	s := planned(t, consolidation.Input{
		Now: soon, Model: "test", Memories: about(0, 5, "The office printer jams daily."), Summaries: []semantic.Summary{topic},
		Load: func(keys []memory.Key) ([]*consolidation.Memory, error) {
			return slices.DeleteFunc(slices.Clone(old), func(m *consolidation.Memory) bool { return !slices.Contains(keys, m.Key) }), nil
		},
	}).Summaries[0]
	if len(s.Sources) != 5 || strings.Contains(s.Text, "Acme") {
		t.Errorf("the summary of %v is %q", s.Sources, s.Text)
	}
}

func TestOnlyALongLiveSessionIsFolded(t *testing.T) {
	for _, c := range []struct {
		live        string
		long, folds int
	}{{"chat", 8, 1}, {"chat", 9, 0}, {"other", 8, 0}} {
		in := twoTopics()
		in.Tasks, in.LongSession = map[string]memory.Task{c.live: {}}, c.long
		for _, m := range in.Memories {
			m.Session = "chat"
		}
		folds := slices.DeleteFunc(planned(t, in).Summaries, func(d *consolidation.Draft) bool { return d.Session != "chat" })
		if len(folds) != c.folds {
			t.Errorf("%+v: got %d folds", c, len(folds))
		}
	}
}

func TestAFoldedScratchpadKeepsItsEndAndTheTask(t *testing.T) {
	end := strings.Repeat("\nlater", 10)
	got := consolidation.FoldScratchpad("early\nedit cmd/main.go\nearly too"+end, memory.Task{Paths: []string{"cmd/main.go"}})
	if want := "edit cmd/main.go" + end; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheSameInputGivesTheSamePlan(t *testing.T) {
	if a, b := planned(t, twoTopics()), planned(t, twoTopics()); !reflect.DeepEqual(a, b) {
		t.Errorf("the plans differ: %s and %s", sourcesOf(a), sourcesOf(b))
	}
}

func TestPlanningStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := consolidation.NewPlan(ctx, twoTopics()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAReportCountsItsPlan(t *testing.T) {
	plan := newSoundPass().plan
	plan.Changes[0].Left = nil
	var whole, part consolidation.Report
	whole.Tally(plan)
	part.Tally(plan.Without([]memory.Key{5, 1}))
	if want := (memory.SleepCounts{Reviewed: 5, Merged: 1, Faded: 1, Shortened: 1, Summarized: 1}); whole.Counts != want {
		t.Errorf("got %+v, want %+v", whole.Counts, want)
	}
	if want := (memory.SleepCounts{Reviewed: 3, Shortened: 1, Summarized: 1}); part.Counts != want {
		t.Errorf("without two messages, got %+v, want %+v", part.Counts, want)
	}
}
