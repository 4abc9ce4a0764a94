package retrieval

import (
	"slices"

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
	if len(s.dropped) < tracedDrops {
		s.dropped = append(s.dropped, memory.Dropped{ID: c.Ref, Reason: reason})
	}
}

func (s *search) trace(result Result, items []*item, b *block, timings map[string]float64) memory.Trace {
	t := memory.Trace{
		Query: s.Query, Prompt: firstBytes(result.Prompt, tracedPrompt), Degraded: result.Degraded, Timings: timings,
		Reading: s.reading(s.Query.Now.Location()), Signals: map[memory.Signal][]memory.Scored{}, Ranked: []memory.Ranked{},
	}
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
		}
	}
	for _, e := range result.Evidence[:min(len(result.Evidence), tracedItems)] {
		ranked := memory.Ranked{ID: e.ID, Warrant: e.Warrant, Score: e.Score, InBlock: b.quoted[e.ID]}
		if i := slices.IndexFunc(items, func(it *item) bool { return it.Ref == e.ID }); i >= 0 {
			ranked.Parts = items[i].parts(tracedParts)
		}
		t.Ranked = append(t.Ranked, ranked)
	}
	for _, it := range items {
		if !b.quoted[it.Ref] && len(t.Dropped) < tracedDrops/2 {
			t.Dropped = append(t.Dropped, memory.Dropped{ID: it.Ref, Reason: "budget"})
		}
	}
	for _, d := range s.dropped {
		if !b.quoted[d.ID] && len(t.Dropped) < tracedDrops { // a rule is quoted though irrelevant
			t.Dropped = append(t.Dropped, d)
		}
	}
	return t
}
