package consolidation_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A soundPass keeps the contract, and comes close to breaking each of its terms.
type soundPass struct {
	in                                   consolidation.Input
	plan                                 *consolidation.Plan
	fact, task, pinned, original, repeat *consolidation.Change
	summary                              *consolidation.Draft
}

func newSoundPass() *soundPass {
	p := &soundPass{plan: &consolidation.Plan{Retired: []memory.Key{20}}}
	change := func(text string) *consolidation.Change {
		m := said(memory.Key(len(p.plan.Changes)+1), text)
		c := &consolidation.Change{Memory: m, Left: m.Kept}
		p.in.Memories, p.plan.Changes = append(p.in.Memories, m), append(p.plan.Changes, c)
		return c
	}
	p.fact = change("I live in Tartu. Nice weather.")
	p.fact.Fades, p.fact.Left = true, episodic.Kept{states(p.fact.Memory, "I live in Tartu.", memory.FactProfile, memory.FactCurrent)}
	p.task = change("Hello there. Look at cmd/main.go first.")
	p.task.Fades, p.task.Left = true, episodic.Kept{spanOf(p.task.Text, "Look at cmd/main.go first.")}
	p.pinned = change("The gate code is on the fridge.")
	p.pinned.Worth.Pinned = true
	p.original, p.repeat = change("The bus was late."), change("the bus was late")
	p.repeat.Fades, p.repeat.Left, p.repeat.Twin = true, nil, p.original.Key

	p.in.Tasks = map[string]memory.Task{"work": {Paths: []string{"cmd/main.go"}}}
	p.in.Summaries = []semantic.Summary{{Key: 20, ID: "old", Sources: []memory.Key{10, 11}}}
	p.summary = &consolidation.Draft{Typical: []*consolidation.Memory{p.fact.Memory, p.original.Memory}, Summary: semantic.Summary{
		ID: "new", Title: "Buses", Text: "Buses.", Sources: []memory.Key{10, 11, p.fact.Key, p.original.Key},
		Quotes: []semantic.Quote{{Source: p.original.Key, Text: "bus was late"}},
	}}
	p.plan.Summaries = []*consolidation.Draft{p.summary}
	return p
}

func TestEachTermOfTheContractCanBeBroken(t *testing.T) {
	loseFact := func(kind memory.FactKind, status memory.FactStatus, pinned bool) func(*soundPass) {
		return func(p *soundPass) {
			f := &p.fact.Footings[0]
			f.Kind, f.Status, f.Pinned, p.fact.Left = kind, status, pinned, nil
		}
	}
	loseTask := func(task memory.Task) func(*soundPass) {
		return func(p *soundPass) { p.in.Tasks["work"], p.task.Left = task, nil }
	}
	const (
		badMerge = "m5 would be merged into a message that does not say the same"
		lostTask = "m2 would lose its mention of a live session's task state"
		empty    = "the summary new would be empty"
		misquote = "the summary new would quote words that are not in its source"
	)
	for _, c := range []struct {
		name   string
		change func(*soundPass)
		breach string // blank if the contract holds
	}{
		{"a sound plan", func(*soundPass) {}, ""},
		{"a pinned message fades", func(p *soundPass) { p.pinned.Fades = true }, "the pinned message m3 would fade"},
		{"a merge into other words", func(p *soundPass) { p.repeat.Twin = p.pinned.Key }, badMerge},
		{"a merge into another speaker", func(p *soundPass) { p.repeat.Speaker = "Ben" }, badMerge},
		{"a merge into nothing", func(p *soundPass) { p.repeat.Twin = 99 }, badMerge},
		{"a merge into what is merged itself", func(p *soundPass) { p.repeat.Twin = p.repeat.Key }, badMerge},
		{"what is left is not in the text", func(p *soundPass) { p.fact.Left = episodic.Kept{{End: 999}} }, "what would be left of m1 is not part of it"},
		{"a fact is cut short", func(p *soundPass) { p.fact.Left[0].End-- }, "the profile f1 would no longer be retrievable"},
		{"a rule fades", loseFact(memory.FactRule, memory.FactCurrent, false), "the rule f1 would no longer be retrievable"},
		{"a replaced fact fades", loseFact(memory.FactProfile, memory.FactReplaced, false), "the profile f1 would no longer be retrievable"},
		{"an open commitment fades", loseFact(memory.FactCommitment, memory.FactOpen, false), "the commitment f1 would no longer be retrievable"},
		{"a pinned commitment fades", loseFact(memory.FactCommitment, memory.FactDone, true), "the commitment f1 would no longer be retrievable"},
		{"a commitment that is done fades", loseFact(memory.FactCommitment, memory.FactDone, false), ""},
		{"a fact had faded before", func(p *soundPass) { p.fact.Kept, p.fact.Left = nil, nil }, ""},
		{"a goal fades", loseTask(memory.Task{Goal: "cmd/main.go"}), lostTask},
		{"a decision fades", loseTask(memory.Task{Decisions: []string{"cmd/main.go"}}), lostTask},
		{"an approval fades", loseTask(memory.Task{Approvals: []string{"cmd/main.go"}}), lostTask},
		{"a path fades", loseTask(memory.Task{Paths: []string{"cmd/main.go"}}), lostTask},
		{"a constraint fades", loseTask(memory.Task{Constraints: []string{"cmd/main.go"}}), lostTask},
		{"what no task mentions fades", loseTask(memory.Task{Goal: "ship it"}), ""},
		{"a summary has no title", func(p *soundPass) { p.summary.Title = "" }, empty},
		{"a summary has no text", func(p *soundPass) { p.summary.Text = "" }, empty},
		{"a summary has no sources", func(p *soundPass) { p.summary.Sources, p.plan.Retired = nil, nil }, empty},
		{"a summary cites nothing real", func(p *soundPass) { p.summary.Sources[2] = 99 }, "the summary new would cite a message that does not exist"},
		{"a summary invents a quotation", func(p *soundPass) { p.summary.Quotes[0].Text = "bus was early" }, misquote},
		{"a summary quotes the wrong source", func(p *soundPass) { p.summary.Quotes[0].Source = p.fact.Key }, misquote},
		{"a retired summary strands a source", func(p *soundPass) { p.summary.Sources = p.summary.Sources[1:] }, "sources of the summary old would be left without one"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newSoundPass()
			c.change(p)
			got := consolidation.Check(p.in, p.plan)
			if got.OK != (c.breach == "") || strings.Join(got.Broken, "\n") != c.breach || got.Checked == 0 {
				t.Errorf("got %+v, want the breach %q", got, c.breach)
			}
		})
	}
}

func TestAContractGivesOnlyItsFirstReasons(t *testing.T) {
	p := newSoundPass()
	p.pinned.Fades = true
	p.plan.Changes = slices.Repeat(p.plan.Changes, 50)
	if got := consolidation.Check(p.in, p.plan); got.OK || len(got.Broken) != 20 {
		t.Errorf("OK is %v with %d reasons, want false with 20", got.OK, len(got.Broken))
	}
}
