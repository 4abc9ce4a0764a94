package retrieval

import (
	"cmp"
	"slices"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// The bounds that keep a trace to a few kilobytes.
const (
	tracedPerSignal = 5
	tracedItems     = 10
	tracedParts     = 5
	tracedDrops     = 8
	tracedQuery     = 1000
	tracedPrompt    = 8000
)

func (s *search) drop(c *candidate, reason string) {
	if c.dropped = reason; reason == "unlikely" || reason == "k" {
		s.stoppedAt = reason
	}
	if len(s.dropped) < tracedDrops {
		s.dropped = append(s.dropped, c)
	}
}

func (s *search) trace(result Result, items []*item, b *block, timings map[string]float64) memory.Trace {
	t := memory.Trace{
		Query: s.Query, Prompt: firstBytes(result.Prompt, tracedPrompt), Degraded: result.Degraded, Timings: timings,
		Reading: s.reading(s.Query.Now.Location()), Signals: map[memory.Signal][]memory.Scored{}, Ranked: []memory.Ranked{},
	}
	t.Lines, t.Silence = s.traceLines(items, b), s.silence(items, b)
	leftOut := slices.Clone(s.dropped)
	t.Query.Text = firstBytes(t.Query.Text, tracedQuery)
	for signal, scoreOf := range map[memory.Signal]func(*candidate) float32{
		memory.SignalVectors:  func(c *candidate) float32 { return c.cosine },
		memory.SignalKeywords: func(c *candidate) float32 { return c.hit.score },
		memory.SignalGraph:    func(c *candidate) float32 { return c.linked },
	} {
		best := shortlist{size: tracedPerSignal}
		for _, c := range s.candidates {
			if score := scoreOf(c); score > 0 {
				best.offer(c.entry, score)
			}
		}
		for _, o := range best.finish() {
			t.Signals[signal] = append(t.Signals[signal], memory.Scored{ID: o.Ref, Score: round(float64(o.score))})
			leftOut = append(leftOut, s.bySlot[o.slot])
		}
	}
	for _, e := range result.Evidence[:min(len(result.Evidence), tracedItems)] {
		ranked := memory.Ranked{ID: e.ID, Warrant: e.Warrant, Score: e.Score, InBlock: b.quoted[e.ID]}
		if i := slices.IndexFunc(items, func(it *item) bool { return it.Ref == e.ID }); i >= 0 {
			ranked.Parts = items[i].parts(tracedParts)
		}
		t.Ranked = append(t.Ranked, ranked)
	}
	slices.SortFunc(leftOut, betterFirst)
	t.Dropped = s.traceDrops(items, leftOut, b)
	return t
}

// traceDrops says why the best items, procedures and rules are not in the block, and then those of others that are not.
func (s *search) traceDrops(items []*item, others []*candidate, b *block) (drops []memory.Dropped) {
	add := func(id, reason string) {
		if !b.quoted[id] && !slices.ContainsFunc(drops, func(d memory.Dropped) bool { return d.ID == id }) {
			drops = append(drops, memory.Dropped{ID: id, Reason: reason})
		}
	}
	for _, it := range items[:min(len(items), tracedItems)] {
		add(it.Ref, "budget")
	}
	for _, p := range s.Procedures {
		add(p.ID, "budget")
	}
	for i, most := 0, len(drops)+tracedDrops; i < len(s.held) && len(drops) < most; i++ {
		add(s.held[i].source.Ref, "rules")
	}
	for _, c := range others {
		if slices.ContainsFunc(items, func(it *item) bool { return it.candidate == c }) {
			add(c.Ref, "budget")
		}
		add(c.Ref, cmp.Or(c.dropped, s.stoppedAt, "unlikely"))
	}
	return drops
}

// silence says why b holds nothing but rules and the session, or "" if it holds more.
func (s *search) silence(items []*item, b *block) string {
	switch {
	case slices.ContainsFunc(b.lines, func(l *line) bool { return l.section != sectionRules && l.section != sectionSession }),
		slices.ContainsFunc(items, func(it *item) bool { return b.quoted[it.Ref] }):
		return ""
	case len(items)+len(s.Procedures)+len(s.Profile) > 0, len(b.lines) == 0 && (len(s.held) > 0 || s.work != nil && s.work.lines != nil):
		return "budget"
	case len(s.candidates) == 0 && s.filtersAll():
		return "filter"
	case s.is(reader.Chatter), s.asked.Need < 0.5:
		return "unneeded"
	case s.stoppedAt != "":
		return "unlikely"
	}
	return "irrelevant"
}

// filtersAll reports whether there are memories, and the query may see none of them.
func (s *search) filtersAll() (all bool) {
	for p := range s.table.All() {
		if all = !p.Admitted(&s.filter); !all {
			break
		}
	}
	return all
}
