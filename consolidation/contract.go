package consolidation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// minTaskItem is the length below which an item of task state is too common to look for.
const minTaskItem = 4

// taskItems returns the goals, decisions, approvals, paths and constraints of tasks.
func taskItems(tasks map[string]memory.Task) []string {
	var items []string
	for task := range maps.Values(tasks) {
		items = append(items, slices.Concat([]string{task.Goal}, task.Decisions, task.Approvals, task.Paths, task.Constraints)...)
	}
	return slices.DeleteFunc(each.Distinct(items), func(item string) bool { return len(item) < minTaskItem })
}

// mentions returns where text first holds each of items.
func mentions(text string, items []string) []memory.Span {
	var spans []memory.Span
	for _, item := range items {
		if i := strings.Index(text, item); i >= 0 {
			spans = append(spans, memory.Span{Start: i, End: i + len(item)})
		}
	}
	return spans
}

// maxBreaches bounds the reasons that a contract gives.
const maxBreaches = 20

type checker struct {
	memory.Contract
	changes map[memory.Key]*Change
}

// require notes a breach unless ok. Its reason names ids, and never quotes a memory.
func (c *checker) require(ok bool, format string, args ...any) {
	if c.Checked++; !ok && len(c.Broken) < maxBreaches {
		c.Broken = append(c.Broken, fmt.Sprintf(format, args...))
	}
}

// Check holds a plan to the contract: every fact, rule, pin and mention of live
// task state that is in the indexes stays there, and nothing points to what is
// missing. It judges the plan's result alone, whatever made it.
func Check(in Input, plan *Plan) memory.Contract {
	c := &checker{changes: each.By(plan.Changes, func(change *Change) memory.Key { return change.Key })}
	items := taskItems(in.Tasks)
	for _, change := range plan.Changes {
		c.checkMessage(change, items)
	}
	c.checkSummaries(in.Summaries, plan)
	c.OK = len(c.Broken) == 0
	return c.Contract
}

func (c *checker) checkMessage(m *Change, taskItems []string) {
	if m.Worth.Pinned {
		c.require(!m.Fades, "the pinned message %s would fade", m.Ref)
	}
	if m.Twin != 0 {
		twin := c.changes[m.Twin]
		c.require(twin != nil && twin.Twin == 0 && duplicates(twin.Memory, m.Memory), "%s would be merged into a message that does not say the same", m.Ref)
		return // its twin answers for what both say
	}
	if !m.Left.Fits(m.Text) {
		c.require(false, "what would be left of %s is not part of it", m.Ref)
		return
	}
	for _, f := range m.Footings {
		if protects(f) && m.Kept.Holds(f.Span) {
			c.require(m.Left.Holds(f.Span), "the %s %s would no longer be retrievable", f.Kind, f.Fact)
		}
	}
	for _, span := range mentions(m.Text, taskItems) {
		if m.Kept.Holds(span) {
			c.require(m.Left.Holds(span), "%s would lose its mention of a live session's task state", m.Ref)
		}
	}
}

func (c *checker) checkSummaries(before []semantic.Summary, plan *Plan) {
	known, covered := map[memory.Key]bool{}, map[memory.Key]bool{}
	for _, s := range before {
		for _, key := range s.Sources {
			known[key] = true
		}
	}
	for _, s := range plan.Summaries {
		c.require(s.Title != "" && s.Text != "" && len(s.Sources) > 0, "the summary %s would be empty", s.ID)
		c.require(!slices.ContainsFunc(s.Sources, func(key memory.Key) bool { return !known[key] && c.changes[key] == nil }),
			"the summary %s would cite a message that does not exist", s.ID)
		for _, key := range s.Sources {
			covered[key] = true
		}
		for _, q := range s.Quotes {
			c.require(slices.ContainsFunc(s.Typical, func(m *Memory) bool { return m.Key == q.Source && strings.Contains(m.Text, q.Text) }),
				"the summary %s would quote words that are not in its source", s.ID)
			c.require(!slices.ContainsFunc(s.Typical, func(m *Memory) bool {
				return m.Key == q.Source && slices.ContainsFunc(m.Hidden, func(h memory.Span) bool { return strings.Contains(q.Text, m.Text[h.Start:h.End]) })
			}), "the summary %s would quote a sentence that was to be forgotten", s.ID)
		}
	}
	for _, s := range before {
		if slices.Contains(plan.Retired, s.Key) {
			c.require(!slices.ContainsFunc(s.Sources, func(key memory.Key) bool { return !covered[key] }),
				"sources of the summary %s would be left without one", s.ID)
		}
	}
}
