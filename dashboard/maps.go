package dashboard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	drawnEdges  = 60
	drawnTopics = 300
	// roomyTopics is how many bubbles fit on the map at full size.
	roomyTopics = 50
	topicSample = 6
)

type graphView struct {
	memory.Graph
	Chart *chart
	Names map[string]string
}

func graphPage(v *visit) (any, error) {
	var view graphView
	depth, err := v.number("depth")
	if err != nil {
		return view, err
	}
	view.Graph, err = v.engine.Graph(v.ctx, memory.GraphQuery{
		User: v.User, Entity: strings.TrimSpace(v.Param("entity")), Depth: depth, Limit: drawnEdges, Project: v.Project, AllProjects: v.Project == "",
	})
	if err != nil || len(view.Edges) == 0 {
		return view, err
	}
	view.Names = map[string]string{}
	for _, node := range view.Nodes {
		view.Names[node.ID] = node.Name
	}
	view.Chart = graphChart(v, view)
	return view, nil
}

func graphChart(v *visit, g graphView) *chart {
	kinds := []memory.EntityKind{memory.EntitySpeaker, memory.EntityName, memory.EntityRole, memory.EntityGoal, memory.EntityConcept}
	var categories []*opts.GraphCategory
	for i, kind := range kinds {
		categories = append(categories, &opts.GraphCategory{Name: string(kind), ItemStyle: &opts.ItemStyle{Color: color(hue(i))}})
	}
	degree := map[string]int{}
	for _, e := range g.Edges {
		degree[e.From]++
		degree[e.To]++
	}
	var (
		nodes            []opts.GraphNode
		links            []opts.GraphLink
		notes, linkNotes []note
	)
	place, spots := map[string]int{}, radial(g.Graph)
	for i, node := range g.Nodes {
		place[node.ID] = i
		nodes = append(nodes, opts.GraphNode{
			Name: "node" + strconv.Itoa(i), X: spots[node.ID][0], Y: spots[node.ID][1],
			Category: max(0, slices.Index(kinds, node.Kind)), SymbolSize: min(40, 8+4*math.Sqrt(float64(degree[node.ID]))),
		})
		notes = append(notes, note{
			Title: node.Name, Text: fmt.Sprintf("%s, %s", node.Kind, count(degree[node.ID], "edge")),
			Href: v.Link("graph", "entity", node.Name),
		})
	}
	for _, e := range g.Edges {
		links = append(links, opts.GraphLink{Source: place[e.From], Target: place[e.To]})
		linkNotes = append(linkNotes, note{Title: g.Names[e.From] + " → " + e.Type + " → " + g.Names[e.To], Text: date(e.Time)})
	}
	c := charts.NewGraph()
	c.SetGlobalOptions(frame("item", true)...)
	c.AddSeries("graph", nodes, links,
		charts.WithGraphChartOpts(opts.GraphChart{
			Layout: "none", Categories: categories, EdgeSymbol: []string{"none", "arrow"}, EdgeSymbolSize: 6,
		}),
		charts.WithLabelOpts(opts.Label{Show: opts.Bool(true), Position: "bottom", Color: color("text"), FontSize: 11}),
		charts.WithLineStyleOpts(opts.LineStyle{Color: color("muted"), Opacity: opts.Float(0.4), Curveness: 0.08}),
	)
	drawn := newChart("A graph of "+count(len(g.Edges), "edge")+", which the table below lists", c)
	drawn.Notes, drawn.Links = [][]note{notes}, linkNotes
	return drawn
}

// radial puts the centre of a graph, which has edges, in the middle and each
// further hop on a wider ring. A branch's angle grows with its leaves.
func radial(g memory.Graph) map[string][2]float32 {
	// Edges come nearest first, so each joins the tree that those before it made.
	children, reached := map[string][]string{}, map[string]bool{g.Nodes[0].ID: true}
	for _, e := range g.Edges {
		for _, pair := range [][2]string{{e.From, e.To}, {e.To, e.From}} {
			if parent, child := pair[0], pair[1]; reached[parent] && !reached[child] {
				children[parent], reached[child] = append(children[parent], child), true
			}
		}
	}
	centre := g.Nodes[0].ID
	for _, node := range g.Nodes {
		if !reached[node.ID] {
			children[centre] = append(children[centre], node.ID)
		}
	}
	leaves := each.Count(g.Nodes, func(node memory.Node) bool { return len(children[node.ID]) == 0 })
	spots, placed := map[string][2]float32{}, 0
	var place func(id string, depth int)
	place = func(id string, depth int) {
		first := placed
		for _, child := range children[id] {
			place(child, depth+1)
		}
		placed = max(placed, first+1)
		// Neighbours on a ring take turns to stand further out, which leaves room for their labels.
		radius := math.Sqrt(float64(depth)) * (1 - 0.2*float64(first%3))
		if depth > 1 {
			radius = 0.6 + 0.35*float64(depth) - 0.12*float64(first%2)
		}
		y, x := math.Sincos(math.Pi*float64(first+placed)/float64(leaves) + 0.3)
		// go-echarts leaves a coordinate of zero out, so the middle is elsewhere.
		spots[id] = [2]float32{float32(1000 + 200*radius*x), float32(1000 + 100*radius*y)}
	}
	place(centre, 0)
	return spots
}

type topicsView struct {
	Chart *chart
	// Topics are the largest of Total.
	Topics []memory.Summary
	Total  int
	Chosen *memory.Summary
	// Lines are the text of Chosen, less its heading.
	Lines []blockLine
	Said  []mention
}

func topicsPage(v *visit) (any, error) {
	summaries, err := v.engine.Summaries(v.ctx, memory.Owner{User: v.User})
	if err != nil {
		return nil, err
	}
	topics := slices.DeleteFunc(summaries.Items, func(s memory.Summary) bool { return s.Session != "" || !v.sees(s.Project) })
	slices.SortStableFunc(topics, func(a, b memory.Summary) int { return len(b.Sources) - len(a.Sources) })
	view := topicsView{Topics: topics[:min(len(topics), drawnTopics)], Total: len(topics)}
	id := v.Param("id")
	if len(topics) > 0 {
		id = cmp.Or(id, topics[0].ID)
		view.Chart = topicChart(v, view.Topics, id)
	}
	if id == "" {
		return view, nil
	}
	chosen, err := v.engine.Summary(v.ctx, v.item(id))
	if err == nil {
		view.Chosen, view.Lines = &chosen, linesOf(chosen)
		view.Said, err = v.sources(chosen.Sources, topicSample)
	}
	return view, err
}

// linesOf returns the text of a summary less its heading, with the lines that no longer hold marked.
func linesOf(s memory.Summary) []blockLine {
	return each.Map(strings.Split(s.Text, "\n")[1:], func(line string) blockLine {
		if slices.Contains(s.Outdated, line) {
			return blockLine{Text: line, Class: "outdated"}
		}
		return blockLine{Text: line}
	})
}

// spread returns the places of topics, pushed apart until each has an ellipse of
// this width and height to itself, as far as the map has room.
func spread(topics []memory.Summary, width, height float64) [][2]float64 {
	spots := make([][2]float64, len(topics))
	for i, s := range topics {
		y, x := math.Sincos(float64(i)) // parts those that share a place
		spots[i] = [2]float64{s.X + x/1000, s.Y + y/1000}
	}
	for range 60 {
		for i := range spots {
			a := &spots[i]
			for j := range i {
				b := &spots[j]
				dx, dy := a[0]-b[0], a[1]-b[1]
				if gap := math.Sqrt(dx*dx/width/width + dy*dy/height/height); 0 < gap && gap < 1 {
					push := (1/gap - 1) / 2
					a[0], a[1], b[0], b[1] = a[0]+push*dx, a[1]+push*dy, b[0]-push*dx, b[1]-push*dy
				}
			}
		}
		for i, spot := range spots {
			spots[i] = [2]float64{min(1, max(-1, spot[0])), min(1, max(-1, spot[1]))}
		}
	}
	return spots
}

// topicChart places topics, which come largest first, as bubbles.
func topicChart(v *visit, topics []memory.Summary, chosen string) *chart {
	data, notes := make([][]opts.ScatterData, 2), make([][]note, 2)
	largest := float64(max(len(topics[0].Sources), 1))
	room := min(1, math.Sqrt(roomyTopics/float64(len(topics))))
	spots := spread(topics, 0.34*room, 0.22*room)
	for i, s := range topics {
		series := vec.Bit[int](s.ID == chosen)
		data[series] = append(data[series], opts.ScatterData{Value: spots[i][:], SymbolSize: int(6 + 24*room*math.Sqrt(float64(len(s.Sources))/largest))})
		label, _, _ := strings.Cut(s.Title, ",")
		holding := each.Where(strings.Split(s.Text, "\n")[1:], func(line string) bool { return !slices.Contains(s.Outdated, line) })
		notes[series] = append(notes[series], note{
			Title: s.Title, Label: label, Text: count(len(s.Sources), "message") + ". " + text.Clip(strings.Join(holding, " "), 200), Href: v.Link("topics", "id", s.ID),
		})
	}
	c := charts.NewScatter()
	c.SetGlobalOptions(append(frame("item", false),
		charts.WithXAxisOpts(opts.XAxis{Type: "value", Show: opts.Bool(false), Min: -1.15, Max: 1.15}),
		charts.WithYAxisOpts(opts.YAxis{Type: "value", Show: opts.Bool(false), Min: -1.15, Max: 1.05, AxisLabel: axisLabel()}),
	)...)
	for i, name := range []string{hue(0), hue(2)} {
		c.AddSeries(name, data[i],
			charts.WithItemStyleOpts(opts.ItemStyle{Color: color(name), Opacity: opts.Float(0.7), BorderColor: color("card"), BorderWidth: 1}),
			charts.WithLabelOpts(opts.Label{Show: opts.Bool(true), Position: "bottom", Color: color("text"), FontSize: 11}))
	}
	drawn := newChart("A map of "+count(len(topics), "topic")+", which the table below lists", c)
	drawn.Notes = notes
	return drawn
}
