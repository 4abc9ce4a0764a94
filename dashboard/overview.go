package dashboard

import (
	"fmt"
	"slices"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const (
	// labelledSleeps is the most marks that have room for a label.
	labelledSleeps = 8
	tabulated      = 12
)

// A tile is one headline figure.
type tile struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Hint  string `json:"hint"`
	Page  string `json:"-"`
}

// growthView is the figures and charts that the overview and the demo share.
type growthView struct {
	Tiles  []tile   `json:"tiles"`
	Charts []*chart `json:"charts"`
}

type overview struct {
	growthView
	Profile  blockView
	Stats    memory.Stats
	Health   memory.Health
	Rows     []memory.GrowthPoint
	Warrants *chart
}

func overviewPage(v *visit) (any, error) {
	growth, err := v.engine.Growth(v.ctx, memory.Owner{User: v.User})
	if err != nil {
		return nil, err
	}
	o := overview{growthView: viewGrowth(growth)}
	if o.Stats, err = v.engine.Stats(v.ctx, memory.Scope{User: v.User}); err != nil {
		return nil, err
	}
	if o.Stats.Messages == 0 {
		v.Template = "welcome"
	}
	profile, err := v.engine.Profile(v.ctx, memory.ProfileQuery{User: v.User, Project: v.Project})
	if err != nil {
		return nil, err
	}
	o.Profile = viewBlock(profile.Prompt)
	o.Health, o.Warrants = v.engine.Health(v.ctx), warrantChart(o.Stats.Warrants)
	for run := range slices.Chunk(growth.Points, len(growth.Points)/tabulated+1) {
		o.Rows = append(o.Rows, run[len(run)-1])
	}
	return o, nil
}

func viewGrowth(g memory.Growth) growthView {
	var now memory.GrowthPoint
	if len(g.Points) > 0 {
		now = g.Points[len(g.Points)-1]
	}
	compression := "1.0×"
	if now.ActiveChars > 0 {
		compression = fmt.Sprintf("%.1f×", float64(now.SaidChars)/float64(now.ActiveChars))
	} else if now.SaidChars > 0 {
		compression = "all"
	}
	type point = memory.GrowthPoint
	return growthView{
		Tiles: []tile{
			{"Messages", number(now.Messages), number(now.Archived) + " archived", "memories"},
			{"Facts", number(now.Facts), "that hold now", "facts"},
			{"Summaries", number(now.Summaries), "written in sleep", "topics"},
			{"Procedures", number(now.Procedures), "told or learned", "procedures"},
			{"Graph edges", number(now.Edges), "between entities", "graph"},
			{"Compression", compression, "after " + count(len(g.Sleeps), "sleep"), "sleep"},
		},
		Charts: []*chart{
			growthChart("Messages, archived messages and sessions over time", g,
				measure{"Messages", "hue0", true, func(p point) int { return p.Messages }},
				measure{"Archived", "muted", false, func(p point) int { return p.Archived }},
				measure{"Sessions", "hue5", false, func(p point) int { return p.Sessions }}),
			growthChart("Facts, summaries, procedures and graph edges over time", g,
				measure{"Facts", "hue1", false, func(p point) int { return p.Facts }},
				measure{"Summaries", "hue2", false, func(p point) int { return p.Summaries }},
				measure{"Procedures", "hue3", false, func(p point) int { return p.Procedures }},
				measure{"Edges", "hue4", false, func(p point) int { return p.Edges }}),
			growthChart("Characters said, and characters still indexed, over time", g,
				measure{"Said", "muted", false, func(p point) int { return p.SaidChars }},
				measure{"Still indexed", "hue0", true, func(p point) int { return p.ActiveChars }}),
		},
	}
}

// A measure is one line of a growth chart.
type measure struct {
	name, color string
	filled      bool
	of          func(memory.GrowthPoint) int
}

func growthChart(label string, g memory.Growth, measures ...measure) *chart {
	c := timeChart("axis", true, opts.YAxis{MinInterval: 1})
	for i, m := range measures {
		data := each.Map(g.Points, func(p memory.GrowthPoint) opts.LineData { return at(p.Time, m.of(p)) })
		style := stroke(m.color, "solid")
		if len(data) == 1 {
			style = append(style, charts.WithLineChartOpts(opts.LineChart{Symbol: "circle", SymbolSize: 8}))
		}
		if m.filled {
			style = append(style, charts.WithAreaStyleOpts(opts.AreaStyle{Color: color(m.color), Opacity: opts.Float(0.12)}))
		}
		if i == 0 {
			style = append(style, markStyle("sleep", "end", len(g.Sleeps) <= labelledSleeps))
			for _, sleep := range g.Sleeps {
				style = append(style, charts.WithMarkLineNameXAxisItemOpts(opts.MarkLineNameXAxisItem{Name: "sleep", XAxis: sleep.UnixMilli()}))
			}
		}
		c.AddSeries(m.name, data, style...)
	}
	return newChart(label, c)
}

// warrantChart shows how many items of evidence each warrant has, the strongest warrant first.
func warrantChart(counts map[memory.Warrant]int) *chart {
	var bars []bar
	for _, w := range []memory.Warrant{
		memory.WarrantRule, memory.WarrantWorking, memory.WarrantFact, memory.WarrantEdge,
		memory.WarrantTime, memory.WarrantKeyword, memory.WarrantSimilarity,
	} {
		if counts[w] > 0 {
			bars = append(bars, bar{string(w), counts[w]})
		}
	}
	return barChart("Items of evidence by warrant: "+describe(bars), "", bars, func(warrant string) string { return warrant })
}

func describe(bars []bar) (words string) {
	for _, b := range bars {
		words += fmt.Sprintf("%s %v. ", b.name, b.value)
	}
	return words
}
