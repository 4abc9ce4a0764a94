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
}

// A blockView is a block, line by line.
type blockView struct {
	Chars int
	Lines []blockLine
}

type blockLine struct{ Text, Class string }

// A mention is a memory as another page names it.
type mention struct {
	Text, Href string
	Time       time.Time
}

func askPage(v *visit) (any, error) {
	traces, err := v.engine.Traces(v.ctx, memory.Owner{User: v.User})
	if err != nil {
		return nil, err
	}
	view := askView{Traces: traces.Items}
	if v.Param("id") == "" {
		return view, nil
	}
	trace, err := v.engine.Trace(v.ctx, v.item(v.Param("id")))
	if err == nil {
		view.Query = trace.Query
		view.Trace, err = viewTrace(v, trace)
	}
	return view, err
}

func ask(v *visit) (any, error) {
	q := memory.Query{
		User: v.User, Text: v.Param("text"), Session: v.Param("session"), Project: v.Param("project"), Effort: memory.Effort(v.Param("effort")),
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
		// Traces are switched off, or there is nothing to recall from.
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
	view.Warrants = warrantChart(warrants)
	view.Memories, err = v.mentions(ids)
	return view, err
}

func viewBlock(prompt string) blockView {
	block := blockView{Chars: utf8.RuneCountInString(prompt)}
	for text := range strings.Lines(prompt) {
		text = strings.TrimSuffix(text, "\n")
		block.Lines = append(block.Lines, blockLine{text, lineClass(text)})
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

// Why explains the reason that a candidate was dropped for.
func (*traceView) Why(reason string) string {
	return cmp.Or(map[string]string{
		"irrelevant": "does not match the question",
		"unlikely":   "unlikely to matter, as is all below it",
		"lookalike":  "worded like a better match, but about something else",
		"duplicate":  "repeats another",
		"k":          "below the best k",
		"budget":     "did not fit",
	}[reason], reason)
}

// mentions looks up memories of any layer.
func (v *visit) mentions(ids []string) (map[string]mention, error) {
	found := map[string]mention{}
	for _, id := range ids {
		if _, seen := found[id]; seen {
			continue
		}
		m, err := v.mention(id)
		if errors.Is(err, memory.ErrNotFound) {
			m = mention{Text: "(no longer stored)"}
		} else if err != nil {
			return nil, err
		}
		found[id] = m
	}
	return found, nil
}

func (v *visit) mention(id string) (mention, error) {
	message, err := v.engine.Message(v.ctx, v.item(id))
	if !errors.Is(err, memory.ErrNotFound) {
		return mention{message.Text, v.Link("message", "id", message.Ref), message.Time}, err
	}
	summary, err := v.engine.Summary(v.ctx, v.item(id))
	if !errors.Is(err, memory.ErrNotFound) {
		return mention{"Summary: " + summary.Title, v.Link("topics", "id", id), summary.Time}, err
	}
	procedure, err := v.engine.Procedure(v.ctx, v.item(id))
	return mention{"Procedure: " + procedure.Name, v.Link("procedures") + "#" + id, procedure.Time}, err
}

// sources returns the first few of the messages that a memory rests on.
func (v *visit) sources(ids []string, most int) ([]mention, error) {
	ids = ids[:min(len(ids), most)]
	found, err := v.mentions(ids)
	return each.Map(ids, func(id string) mention { return found[id] }), err
}
