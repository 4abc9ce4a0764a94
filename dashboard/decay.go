package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// mixedFrom is how many of the strongest messages, and of the weakest, the mix is drawn from.
	mixedFrom       = 1000
	leastProjection = 120 * 24 * time.Hour
)

type decayView struct {
	Chart    *chart
	Memories []memory.Importance
	Next     string
}

func decayPage(v *visit) (any, error) {
	var view decayView
	ids, next, err := decaying(v)
	if err != nil {
		return view, err
	}
	view.Memories, err = each.TryMap(ids, func(id string) (memory.Importance, error) {
		return v.engine.Importance(v.ctx, memory.Weighing{Item: v.item(id)})
	})
	if err != nil {
		return nil, err
	}
	if view.Next = next; len(ids) > 0 {
		view.Chart = decayChart(v, view.Memories...)
	}
	return view, nil
}

// decaying returns the ids of as many messages as the chart has colours.
func decaying(v *visit) (ids []string, next string, err error) {
	paging := memory.Paging{Limit: hues, Cursor: v.Param("cursor")}
	switch show := v.Param("show"); show {
	case "":
		ids, err = mix(v)
	case "newest":
		page, err := v.engine.List(v.ctx, memory.Listing{User: v.User, Newest: true, Paging: paging})
		return each.Map(page.Items, func(m memory.Episode) string { return m.ID }), page.Next, err
	case "strongest", "weakest":
		page, err := v.engine.Strengths(v.ctx, memory.StrengthListing{User: v.User, Weakest: show == "weakest", Paging: paging})
		return each.Map(page.Items, func(m memory.Importance) string { return m.ID }), page.Next, err
	default:
		err = memory.Errorf(memory.ErrInvalid, "show", "%.40q is unknown; use strongest, weakest or newest", show)
	}
	return ids, next, err
}

// mix returns messages whose curves lie apart: from the strongest down to the
// threshold, each a fixed share weaker than the one before.
func mix(v *visit) (ids []string, err error) {
	var ranked []memory.Importance
	for _, weakest := range []bool{false, true} {
		page, err := v.engine.Strengths(v.ctx, memory.StrengthListing{User: v.User, Weakest: weakest, Paging: memory.Paging{Limit: mixedFrom}})
		if err != nil {
			return nil, err
		}
		if ranked = append(ranked, page.Items...); page.Next == "" || ranked[len(ranked)-1].Strength < ranked[0].Threshold {
			break
		}
	}
	if len(ranked) == 0 {
		return nil, nil
	}
	strongest, weakest := max(ranked[0].Strength, ranked[0].Threshold), 0.8*ranked[0].Threshold
	for i := 0; i < hues && len(ranked) > 0; i++ {
		want := strongest * math.Pow(weakest/strongest, float64(i)/(hues-1))
		nearest := slices.MinFunc(ranked, func(a, b memory.Importance) int {
			return cmp.Compare(math.Abs(a.Strength-want), math.Abs(b.Strength-want))
		})
		ids = append(ids, nearest.ID)
		ranked = slices.DeleteFunc(ranked, func(m memory.Importance) bool { return m.ID == nearest.ID })
	}
	return ids, nil
}

// decayChart draws each memory's past as a solid line and its future as a
// dashed one, with a dot for each reinforcement.
func decayChart(v *visit, memories ...memory.Importance) *chart {
	now := v.engine.Now()
	c := timeChart("item", false, strengthAxis(memories))
	// The longest half-lives are years, which would leave the past no room.
	earliest := slices.MinFunc(memories, func(a, b memory.Importance) int { return a.Time.Compare(b.Time) }).Time
	latest := slices.MaxFunc(memories, func(a, b memory.Importance) int { return a.Time.Compare(b.Time) }).Time
	c.XAxisList[0].Max = max(now.UnixMilli(), latest.UnixMilli()) + max(now.Sub(earliest)/2, leastProjection).Milliseconds()
	var notes [][]note
	for i, m := range memories {
		about := note{
			Title: text.Clip(m.Text, 120), Href: v.Link("message", "id", m.ID),
			Text: fmt.Sprintf("Strength %.2f now, with a half-life of %.0f days", m.Strength, m.HalfLifeDays),
		}
		past, future := splitCurve(m, now)
		var dots []opts.LineData
		var dotNotes []note
		for _, r := range m.Reinforcements {
			dot, text := at(r.Time, strengthAt(m, r.Time)), string(r.Kind)+" on "+date(r.Time)
			if r.Pending {
				dot.Symbol, text = "emptyCircle", text+"; it counts from the next sleep"
			}
			dots, dotNotes = append(dots, dot), append(dotNotes, note{Title: about.Title, Text: text, Href: about.Href})
		}
		c.AddSeries("past", past, stroke(hue(i), "solid")...)
		c.AddSeries("projected", future, stroke(hue(i), "dashed")...)
		c.AddSeries("reinforced", dots,
			charts.WithLineChartOpts(opts.LineChart{Symbol: "circle", SymbolSize: 9}),
			charts.WithItemStyleOpts(opts.ItemStyle{Color: color(hue(i))}),
			charts.WithLineStyleOpts(opts.LineStyle{Opacity: opts.Float(0)}))
		notes = append(notes, []note{about}, []note{about}, dotNotes)
	}
	// Each mark has a point of its own, so that the axes reach it.
	threshold := memories[0].Threshold
	c.AddSeries("threshold", []opts.LineData{at(now, threshold)}, stroke("bad", "solid", markStyle("bad", "insideStartTop", true),
		charts.WithMarkLineNameYAxisItemOpts(opts.MarkLineNameYAxisItem{Name: "fades below this", YAxis: threshold}))...)
	c.AddSeries("now", []opts.LineData{at(now, threshold)}, stroke("muted", "solid", markStyle("muted", "end", true),
		charts.WithMarkLineNameXAxisItemOpts(opts.MarkLineNameXAxisItem{Name: "now", XAxis: now.UnixMilli()}))...)
	drawn := newChart("Strength over time, past and projected", c)
	drawn.Notes = notes
	return drawn
}

// strengthAxis is logarithmic for several memories, since the weak ones would
// otherwise lie in a heap on the threshold.
func strengthAxis(memories []memory.Importance) opts.YAxis {
	if len(memories) == 1 {
		return opts.YAxis{Min: 0}
	}
	low, high := memories[0].Threshold, memories[0].Threshold
	for _, m := range memories {
		for _, p := range m.Curve {
			low, high = min(low, p.Strength), max(high, p.Strength)
		}
	}
	if high < 10*low || low == 0 {
		return opts.YAxis{Min: 0}
	}
	return opts.YAxis{Type: "log", Min: low / 1.3, Max: high * 1.3}
}

// splitCurve returns a memory's curve up to now, and from now on.
func splitCurve(m memory.Importance, now time.Time) (past, future []opts.LineData) {
	if !m.Time.After(now) {
		future = append(future, at(now, m.Strength))
	}
	joint := slices.Clone(future)
	for _, p := range m.Curve {
		if p.Time.Before(now) {
			past = append(past, at(p.Time, p.Strength))
		} else {
			future = append(future, at(p.Time, p.Strength))
		}
	}
	return append(past, joint...), future
}

// strengthAt returns the first point of a memory's curve that is not before t.
func strengthAt(m memory.Importance, t time.Time) float64 {
	if i := slices.IndexFunc(m.Curve, func(p memory.CurvePoint) bool { return !p.Time.Before(t) }); i >= 0 {
		return m.Curve[i].Strength
	}
	return m.Strength
}
