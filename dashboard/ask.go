package dashboard

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// timedStages is how many of a query's slowest stages are charted.
const timedStages = 7

type askView struct {
	Query  memory.Query
	Trace  *traceView
	Traces []memory.Trace
}

type traceView struct {
	memory.Trace
	Block blockView
	// Memories holds what the trace's ids name.
	Memories          map[string]mention
	Warrants, Timings *chart
	Total             float64
	// Changed is true if one of those has been corrected, or has ceased to hold, since.
	Changed bool
	// Cut is true if the trace kept only the start of the block.
	Cut bool
}

// A blockView is a block, line by line.
type blockView struct {
	Chars int
	Lines []blockLine
}

type blockLine struct {
	Text, Class string
	// Why is nil unless a trace explains the line.
	Why *memory.Line
}

func askPage(v *visit) (any, error) {
	traces, err := v.engine.Traces(v.ctx, memory.Owner{User: v.User})
	if err != nil {
		return nil, err
	}
	view := askView{Query: memory.Query{Project: v.Project}, Traces: each.Where(traces.Items, func(t memory.Trace) bool { return v.sees(t.Query.Project) })}
	if v.Param("id") == "" {
		return view, nil
	}
	trace, err := v.engine.Trace(v.ctx, v.item(v.Param("id")))
	switch {
	case errors.Is(err, memory.ErrNotFound):
		err = memory.Errorf(memory.ErrNotFound, "id", "that question's trace is no longer kept. Forgetting anything erases every trace, "+
			"since one might quote it, and old traces make room for new ones. Ask it again")
	case err == nil:
		view.Query = trace.Query
		view.Trace, err = viewTrace(v, trace)
	}
	return view, err
}

func ask(v *visit) (any, error) {
	q := memory.Query{
		User: v.User, Text: v.Param("text"), Session: v.Param("session"), Project: v.Param("in"), Tags: v.tags(), Effort: memory.Effort(v.Param("effort")),
	}
	var badBudget, badDate error
	q.MaxChars, badBudget = v.number("max_chars")
	if q.AsOf, badDate = v.dayEnd("as_of"); !q.AsOf.IsZero() {
		q.AsOf = q.AsOf.Add(-time.Microsecond)
	}
	view := askView{Query: q}
	if err := cmp.Or(badBudget, badDate); err != nil {
		return view, err
	}
	answer, err := v.engine.Query(v.ctx, q)
	if err != nil {
		return view, err
	}
	if _, err = v.engine.Trace(v.ctx, v.item(answer.TraceID)); errors.Is(err, memory.ErrNotFound) {
		// Traces are switched off, memory is, or there is nothing to recall from.
		view.Trace, err = viewTrace(v, memory.Trace{Query: q, Prompt: answer.Prompt, Degraded: answer.Degraded})
		return view, err
	}
	return redirect(v.Link("ask", "id", answer.TraceID)), err
}

func viewTrace(v *visit, trace memory.Trace) (view *traceView, err error) {
	view = &traceView{Trace: trace, Block: viewBlock(trace.Prompt), Timings: timingChart(trace.Timings), Total: trace.Timings["total"]}
	var ids []string
	warrants := map[memory.Warrant]int{}
	for _, item := range trace.Ranked {
		ids = append(ids, item.ID)
		warrants[item.Warrant]++
	}
	for _, item := range trace.Dropped {
		ids = append(ids, item.ID)
	}
	for _, candidates := range trace.Signals {
		for _, item := range candidates {
			ids = append(ids, item.ID)
		}
	}
	for _, line := range trace.Lines {
		ids, view.Block.Lines[min(line.N, len(view.Block.Lines)-1)].Why = append(ids, line.IDs...), &line
	}
	view.Warrants, view.Cut = warrantChart(warrants), trace.Prompt != "" && !strings.HasSuffix(trace.Prompt, "</memory>")
	if view.Memories, err = v.mentions(ids); err != nil {
		return nil, err
	}
	for id, m := range view.Memories {
		if m.updated.After(trace.Time) {
			if m, err = v.asItWas(id, m, trace.Time); err != nil {
				return nil, err
			}
		}
		view.Memories[id], view.Changed = m, view.Changed || m.Reworded || m.EndedAt.After(trace.Time)
	}
	return view, nil
}

func viewBlock(prompt string) blockView {
	block := blockView{Chars: utf8.RuneCountInString(prompt)}
	for text := range strings.Lines(prompt) {
		text = strings.TrimSuffix(text, "\n")
		block.Lines = append(block.Lines, blockLine{Text: text, Class: lineClass(text)})
	}
	return block
}

func lineClass(text string) string {
	switch {
	case strings.HasPrefix(text, "# "):
		return "heading"
	case strings.HasPrefix(text, "- [outdated"):
		return "outdated"
	case strings.HasPrefix(text, "- "), strings.HasPrefix(text, "["):
		return "said"
	}
	return "frame"
}

func timingChart(timings map[string]float64) *chart {
	stages := slices.DeleteFunc(slices.Sorted(maps.Keys(timings)), func(stage string) bool { return stage == "total" })
	slices.SortStableFunc(stages, func(a, b string) int { return cmp.Compare(timings[b], timings[a]) })
	bars := each.Map(stages[:min(len(stages), timedStages)], func(stage string) bar { return bar{stage, math.Round(100*timings[stage]) / 100} })
	return barChart("Milliseconds by stage: "+describe(bars), " ms", bars, func(string) string { return hue(0) })
}

// Largest returns the parts of a score, the largest first.
func (*traceView) Largest(parts map[string]float64) []string {
	names := slices.Sorted(maps.Keys(parts))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(math.Abs(parts[b]), math.Abs(parts[a])) })
	return names
}
