package bench

import (
	_ "embed" // the page
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rem-rag/remrag/internal/each"
)

// A table is part of a report, for the terminal and the page alike.
type table struct {
	Title, Note string
	Head        []string
	Rows        []tableRow
}

type tableRow struct {
	Name, Group string
	Cells       []cell
}

// A cell is a figure or, without one, text.
type cell struct {
	Figure *Figure
	Text   string
}

func figureCell(figures map[string]Figure, name string) cell {
	f, ok := figures[name]
	if !ok {
		return cell{Text: "-"}
	}
	return cell{&f, fmt.Sprintf("%.1f", f.Mean)}
}

var figureNames = []string{"recall", "precision", "mrr", "in_block", "answer", "kept", "stale", "steps", "quiet", "correct"}

func (r *Report) label(figure string) string {
	if figure == "recall" {
		return fmt.Sprintf("recall@%d", r.K)
	}
	return figure
}

// grid is a table with a row for each system of the given groups.
func (r *Report) grid(t table, cells func(Row) []cell, groups ...string) table {
	t.Head = append([]string{"system"}, t.Head...)
	for _, row := range r.Rows {
		if slices.Contains(groups, row.Group) {
			t.Rows = append(t.Rows, tableRow{row.System, row.Group, cells(row)})
		}
	}
	return t
}

// figureGrid is a grid of those of the names that remrag has a figure for.
func (r *Report) figureGrid(t table, names []string, of func(Row) map[string]Figure, groups ...string) table {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return of(r.Rows[0])[name].N == 0 })
	t.Head = each.Map(names, func(name string) string { return fmt.Sprintf("%s (%d)", r.label(name), of(r.Rows[0])[name].N) })
	return r.grid(t, func(row Row) []cell {
		return each.Map(names, func(name string) cell { return figureCell(of(row), name) })
	}, groups...)
}

func (r *Report) tables() []table {
	overall := func(row Row) map[string]Figure { return row.Figures }
	spans := each.Map(ages, func(span ageSpan) string { return span.name })
	tables := []table{
		r.figureGrid(table{Title: "Retrieval", Note: "Percentages with 95% intervals, over the number of questions in brackets. Only for stale is lower better."},
			figureNames, overall, groupRemrag, groupBaseline),
		r.grid(table{Title: "Cost", Head: []string{"characters", "tokens", "prompt compression ratio", "p50 (ms)", "p95 (ms)"}}, func(row Row) []cell {
			return []cell{
				{Text: fmt.Sprint(row.Chars)}, {Text: fmt.Sprint(row.Tokens)}, {Text: fmt.Sprintf("%.1f×", row.PromptCompression)},
				{Text: fmt.Sprintf("%.1f", row.P50)}, {Text: fmt.Sprintf("%.1f", row.P95)},
			}
		}, groupRemrag, groupBaseline),
		r.figureGrid(table{Title: "Preference retention", Note: "How often the block quotes a preference or rule, by how long ago it was stated."},
			spans, func(row Row) map[string]Figure { return row.Retention }, groupRemrag, groupBaseline),
		r.kindTable(),
		r.figureGrid(table{Title: "Ablations", Note: "remrag after sleep, with one thing switched off."},
			slices.DeleteFunc(slices.Clone(figureNames), func(name string) bool { return name == "correct" }), overall, groupAblation),
	}
	return slices.DeleteFunc(tables, func(t table) bool { return len(t.Rows) == 0 || len(t.Head) == 1 })
}

// kindTable has a column for each system, since there are more kinds than systems.
func (r *Report) kindTable() table {
	systems := each.Where(r.Rows, func(row Row) bool { return row.Group != groupAblation })
	names := each.Map(systems, func(row Row) string { return row.System })
	t := table{Title: "By kind of question", Head: append([]string{"kind"}, names...)}
	for _, kind := range slices.Sorted(maps.Keys(r.Rows[0].Kinds)) {
		for _, name := range figureNames {
			n := r.Rows[0].Kinds[kind][name].N
			if n == 0 || name == "mrr" || name == "answer" { // the JSON has those too
				continue
			}
			line := tableRow{Name: fmt.Sprintf("%s: %s (%d)", kind, r.label(name), n)}
			line.Cells = each.Map(systems, func(row Row) cell { return figureCell(row.Kinds[kind], name) })
			t.Rows = append(t.Rows, line)
		}
	}
	return t
}

// summary says what was measured, and what a reader must know to weigh it.
func (r *Report) summary() []string {
	origin := "given"
	if r.Synthetic {
		origin = "generated"
	}
	s, users := r.Store, fmt.Sprint(r.Users, " users")
	if r.Users == 1 {
		users = "one user"
	}
	lines := []string{
		fmt.Sprintf("%d %s messages of %s, %d questions; model %s, effort %s, %d characters a block.",
			r.Messages, origin, users, r.Questions, r.Model, r.Effort, r.MaxChars),
		fmt.Sprintf("Stored %.0f messages a second. A sleep dated %d days on took %.1f s, for a compression ratio of %.2f in the active text and %.2f in the files.",
			s.IngestPerSecond, r.SleepDays, s.SleepSeconds, s.Compression, s.Disk),
	}
	if r.FittedUsers > 0 {
		lines = append(lines, fmt.Sprintf("The ranking was fitted on %d of these users; --held-out scores each without that advantage.", r.FittedUsers))
	}
	if g := r.Grading; g != nil {
		lines = append(lines, fmt.Sprintf("%s wrote and judged the answers behind \"correct\": %d calls, %d failed, %d tokens in, %d out.",
			g.Model, g.Calls, g.Failures, g.InputTokens, g.OutputTokens))
	} else {
		lines = append(lines, "These are retrieval figures, not an LLM's answer accuracy.")
	}
	for _, warning := range r.Warnings {
		lines = append(lines, "Warning: "+warning+".")
	}
	return lines
}

// String returns the report as tables for a terminal.
func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n", r.Set)
	for _, line := range append(r.summary(), "± is the distance to the farther end of a 95% interval; the JSON and the page give both ends.") {
		fmt.Fprintln(&b, wrap(line))
	}
	for _, t := range r.tables() {
		fmt.Fprintf(&b, "\n%s\n", wrap(t.Title+". "+t.Note))
		w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
		upper, lower := stack(t.Head)
		fmt.Fprintf(w, "%s\n%s\n", strings.Join(upper, "\t"), strings.Join(lower, "\t"))
		for _, row := range t.Rows {
			fmt.Fprint(w, strings.Join(strings.Fields(row.Name), " "))
			for _, c := range row.Cells {
				if f := c.Figure; f != nil {
					fmt.Fprintf(w, "\t%5s ±%.0f", c.Text, max(f.Mean-f.Low, f.High-f.Mean))
				} else {
					fmt.Fprint(w, "\t", c.Text)
				}
			}
			fmt.Fprintln(w)
		}
		_ = w.Flush() // a Builder never fails
	}
	return b.String()
}

// stack breaks each heading at its last space, to keep a table narrow.
func stack(head []string) (upper, lower []string) {
	for _, name := range head {
		at := strings.LastIndex(name, " ")
		if at < 0 {
			at = len(name)
		}
		upper, lower = append(upper, name[:at]), append(lower, strings.TrimSpace(name[at:]))
	}
	return upper, lower
}

// wrap breaks a paragraph into lines for a terminal.
func wrap(paragraph string) string {
	const width = 80
	var lines []string
	for word := range strings.FieldsSeq(paragraph) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}

//go:embed report.html
var pageTemplate string

// WriteHTML writes reports as one page that loads nothing else.
func WriteHTML(w io.Writer, reports ...*Report) error {
	page := template.Must(template.New("report").Funcs(template.FuncMap{
		"summary": (*Report).summary,
		"tables":  (*Report).tables,
	}).Parse(pageTemplate))
	return page.Execute(w, reports)
}
