package dashboard

import (
	"strconv"
	"time"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"
)

// A chart is what assets/charts.js draws.
//
// Its option travels as plain JSON and holds no stored text: go-echarts' own
// renderer turns marked strings into code, and ECharts reads placeholders in
// labels. Stored text goes in Notes, which the script only ever shows as text.
type chart struct {
	// Label says what the chart shows, to those who cannot see it.
	Label  string         `json:"label"`
	Option map[string]any `json:"option"`
	// Notes holds, by series, a note for each point or one for them all.
	Notes [][]note `json:"notes,omitempty"`
	// Links holds a note for each edge of a graph.
	Links []note `json:"links,omitempty"`
}

// A note is the label, tooltip and link of a point.
type note struct {
	Title string `json:"title"`
	// Label, if set, stands on the chart in place of Title.
	Label string `json:"label,omitempty"`
	Text  string `json:"text,omitempty"`
	Href  string `json:"href,omitempty"`
}

// color names a colour of the style sheet, which the script looks up for the theme in use.
func color(name string) string { return "--" + name }

// hues is how many colours hue goes through.
const hues = 6

func hue(i int) string { return "hue" + strconv.Itoa(i%hues) }

// An echart is any chart of go-echarts.
type echart interface {
	Validate()
	JSON() map[string]any
}

func newChart(label string, c echart) *chart {
	c.Validate()
	option := c.JSON()
	delete(option, "title")
	delete(option, "toolbox")
	return &chart{Label: label, Option: option}
}

func axisLabel() *opts.AxisLabel {
	return &opts.AxisLabel{Color: color("muted"), HideOverlap: opts.Bool(true)}
}

func axisLine() *opts.AxisLine {
	return &opts.AxisLine{LineStyle: &opts.LineStyle{Color: color("border")}}
}

// frame is what all charts share. Trigger is "axis" or "item".
func frame(trigger string, legend bool) []charts.GlobalOpts {
	top := "24"
	if legend {
		top = "52"
	}
	return []charts.GlobalOpts{
		charts.WithTooltipOpts(opts.Tooltip{Show: opts.Bool(true), Trigger: trigger, BackgroundColor: color("card"), BorderColor: color("border")}),
		charts.WithLegendOpts(opts.Legend{
			Show: opts.Bool(legend), Top: "0", Left: "0", Icon: "circle", ItemWidth: 9, ItemHeight: 9,
			InactiveColor: color("border"), TextStyle: &opts.TextStyle{Color: color("text")},
		}),
		charts.WithGridOpts(opts.Grid{Left: "4", Right: "16", Top: top, Bottom: "28"}),
	}
}

// timeChart returns a chart of lines over time.
func timeChart(trigger string, legend bool, y opts.YAxis) *charts.Line {
	y.AxisLabel, y.SplitNumber = axisLabel(), 4
	y.SplitLine = &opts.SplitLine{LineStyle: &opts.LineStyle{Color: color("line")}}
	c := charts.NewLine()
	c.SetGlobalOptions(append(frame(trigger, legend),
		charts.WithXAxisOpts(opts.XAxis{Type: "time", AxisLabel: axisLabel(), AxisLine: axisLine()}),
		charts.WithYAxisOpts(y),
	)...)
	return c
}

func at(t time.Time, value any) opts.LineData {
	return opts.LineData{Value: []any{t.UnixMilli(), value}}
}

// stroke styles a line. Its kind is "solid" or "dashed".
func stroke(name, kind string, more ...charts.SeriesOpts) []charts.SeriesOpts {
	return append(more,
		charts.WithLineChartOpts(opts.LineChart{ShowSymbol: opts.Bool(false), Symbol: "circle"}),
		charts.WithItemStyleOpts(opts.ItemStyle{Color: color(name)}),
		charts.WithLineStyleOpts(opts.LineStyle{Color: color(name), Width: 2, Type: kind}),
	)
}

// markStyle styles the straight lines that a series carries, labelled with their names.
func markStyle(name, position string, labelled bool) charts.SeriesOpts {
	return charts.WithMarkLineStyleOpts(opts.MarkLineStyle{
		Symbol:    []string{"none", "none"},
		Label:     &opts.Label{Show: opts.Bool(labelled), Formatter: "{b}", Color: color(name), Position: position, FontSize: 11},
		LineStyle: &opts.LineStyle{Color: color(name), Type: "dashed"},
	})
}

// A bar is a named amount. Its name is ours, never stored text.
type bar struct {
	name  string
	value any
}

// barChart draws bars across, the first on top. It is nil without any.
func barChart(label, unit string, bars []bar, colorOf func(name string) string) *chart {
	if len(bars) == 0 {
		return nil
	}
	var names []string
	var data []opts.BarData
	for _, b := range bars {
		names = append(names, b.name)
		data = append(data, opts.BarData{Value: b.value, ItemStyle: &opts.ItemStyle{Color: color(colorOf(b.name))}})
	}
	c := charts.NewBar()
	c.SetGlobalOptions(
		charts.WithLegendOpts(opts.Legend{Show: opts.Bool(false)}),
		charts.WithTooltipOpts(opts.Tooltip{Show: opts.Bool(false)}),
		charts.WithGridOpts(opts.Grid{Left: "4", Right: "72", Top: "0", Bottom: "0"}),
		charts.WithXAxisOpts(opts.XAxis{Type: "value", Show: opts.Bool(false), Max: "dataMax"}),
		charts.WithYAxisOpts(opts.YAxis{Type: "category", Data: names, Inverse: opts.Bool(true), AxisLabel: axisLabel(), AxisLine: axisLine()}),
	)
	c.AddSeries(label, data,
		charts.WithLabelOpts(opts.Label{Show: opts.Bool(true), Position: "right", Color: color("text"), Formatter: "{c}" + unit}))
	return newChart(label, c)
}
