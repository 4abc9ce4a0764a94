package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const leastProjection = 60 * 24 * time.Hour

type decayView struct {
	Chart    *chart
	Memories []decaying
	Next     string
}

type decaying struct {
	memory.Importance
	Fate string
}

func decayPage(v *visit) (any, error) {
	page, err := weighed(v)
	if err != nil || len(page.Items) == 0 {
		return decayView{}, err
	}
	return decayView{
		Chart: decayChart(v, page.Items...), Next: page.Next,
		Memories: each.Map(page.Items, func(m memory.Importance) decaying { return decaying{m, fateOf(m, v.engine.Now())} }),
	}, nil
}

// weighed returns as many messages as the chart has colours.
func weighed(v *visit) (page memory.Page[memory.Importance], err error) {
	var ids []string
	paging := memory.Paging{Limit: hues, Cursor: v.Param("cursor")}
	switch show := v.Param("show"); show {
	case "", "weakest":
		return v.engine.Fading(v.ctx, memory.FadeListing{User: v.User, Project: v.Project, Paging: paging})
	case "user":
		return v.engine.Fading(v.ctx, memory.FadeListing{User: v.User, Project: v.Project, Role: memory.RoleUser, Paging: paging})
	case "newest":
		var newest memory.Page[memory.Episode]
		newest, err = v.engine.List(v.ctx, memory.Listing{User: v.User, Project: v.Project, Newest: true, Paging: paging})
		ids, page.Next = each.Map(newest.Items, func(m memory.Episode) string { return m.ID }), newest.Next
	case "strongest":
		page, err = v.engine.Strengths(v.ctx, memory.StrengthListing{User: v.User, Project: v.Project, Paging: paging})
		ids = each.Map(page.Items, func(m memory.Importance) string { return m.ID })
	default:
		err = memory.Errorf(memory.ErrInvalid, "show", "%.40q is unknown; use one of the page's tabs", show)
	}
	if err == nil {
		page.Items, err = each.TryMap(ids, func(id string) (memory.Importance, error) {
			return v.engine.Importance(v.ctx, memory.Weighing{Item: v.item(id)})
		})
	}
	return page, err
}

// stays say why nothing more of a message will fade.
var stays = map[string]string{
	"pinned": "It does not fade: it is pinned.",
	"rule":   "It does not fade: it states a rule.",
	"fact":   "It does not fade: it states a fact, or once did.",
	"task":   "It does not fade while a session's task mentions it.",
	"long":   "Its best passage does not fade, so that a question can still find the rest in the archive.",
	"strong": "It does not fade: what it says keeps it above the line, however old it gets.",
	"faded":  "It is in the archive. A search still finds it, and Restore brings it back.",
}

// fateOf says what sleep will do to a message, when and why.
func fateOf(m memory.Importance, now time.Time) string {
	o := m.Outlook
	if o.Fades.IsZero() {
		return stays[o.Stays]
	}
	what, when := "It fades", "at the next sleep"
	if o.Part != "" {
		what = "The part “" + o.Part + "” fades"
	}
	if o.Fades.After(now) {
		when = fmt.Sprintf("in %s, on %s", count(int(math.Ceil(o.Fades.Sub(now).Hours()/24)), "day"), date(o.Fades))
	}
	kind := cmp.Or(map[string]string{"reply": "an assistant's reply", "output": "a tool's call or output", "note": "a note"}[m.Kind], "a remark")
	why := fmt.Sprintf("and will by then have fallen below %s", strength(m.Threshold))
	switch {
	case !o.Fades.After(now):
		why = fmt.Sprintf("is below %s, and has gone unused for over a half-life", strength(m.Threshold))
	case m.Strength < m.Threshold:
		why = fmt.Sprintf("and is below %s already, but nothing fades until it has gone unused for one half-life", strength(m.Threshold))
	}
	return fmt.Sprintf("%s %s. It is %s that states no fact, %s.", what, when, kind, why)
}

// strength keeps three digits, since most strengths are small.
func strength(x float64) string { return strconv.FormatFloat(x, 'g', 3, 64) }

// decayChart draws each memory's past as a solid line and its future as a
// dashed one, with a dot for each reinforcement and a diamond where it fades.
func decayChart(v *visit, memories ...memory.Importance) *chart {
	now := v.engine.Now()
	c := timeChart("item", false, strengthAxis(memories))
	// The longest half-lives are years, which would leave the past no room.
	earliest := slices.MinFunc(memories, func(a, b memory.Importance) int { return a.Time.Compare(b.Time) }).Time
	latest := slices.MaxFunc(memories, func(a, b memory.Importance) int { return a.Time.Compare(b.Time) }).Time
	end := max(now.UnixMilli(), latest.UnixMilli()) + max(now.Sub(earliest)/2, leastProjection).Milliseconds()
	for _, m := range memories {
		end = max(end, m.Outlook.Fades.Add(leastProjection/4).UnixMilli())
	}
	c.XAxisList[0].Max = end
	var notes [][]note
	for i, m := range memories {
		about := note{
			Title: text.Clip(m.Text, 120), Href: v.Link("message", "id", m.ID),
			Text: fmt.Sprintf("Strength %s now, with a half-life of %.0f days", strength(m.Strength), m.HalfLifeDays),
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
		if !m.Outlook.Fades.IsZero() {
			fades := slices.MaxFunc([]time.Time{m.Outlook.Fades, now}, time.Time.Compare)
			dot := at(fades, strengthAt(m, fades))
			dot.Symbol, dot.SymbolSize = "diamond", 13
			dots, dotNotes = append(dots, dot), append(dotNotes, note{Title: about.Title, Text: fateOf(m, now), Href: about.Href})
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
	thresholds := each.Distinct(each.Map(memories, func(m memory.Importance) float64 { return m.Threshold }))
	for i, threshold := range thresholds {
		// People's words have the lower one, if there are two.
		name, position := "fades below ", "insideEndTop"
		if len(thresholds) > 1 {
			name, position = []string{"people's words fade below ", "replies and tools fade below "}[i], []string{"insideEndBottom", position}[i]
		}
		c.AddSeries("threshold", []opts.LineData{at(now, threshold)}, stroke("bad", "solid", markStyle("bad", position, true),
			charts.WithMarkLineNameYAxisItemOpts(opts.MarkLineNameYAxisItem{Name: name + strength(threshold), YAxis: threshold}))...)
	}
	c.AddSeries("now", []opts.LineData{at(now, thresholds[0])}, stroke("muted", "solid", markStyle("muted", "end", true),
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
		low, high = min(low, m.Threshold), max(high, m.Threshold)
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

// strengthAt returns the height of a memory's curve at t.
func strengthAt(m memory.Importance, t time.Time) float64 {
	i := slices.IndexFunc(m.Curve, func(p memory.CurvePoint) bool { return p.Time.After(t) })
	if i <= 0 {
		return m.Strength
	}
	a, b := m.Curve[i-1], m.Curve[i]
	return a.Strength + (b.Strength-a.Strength)*t.Sub(a.Time).Seconds()/b.Time.Sub(a.Time).Seconds()
}
