package synth

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// A standing is something said once that a later request depends on.
type standing struct{ said, request, lure string }

func (w *writer) preferencePlots() []plot { return w.standingPlots("preference", preferences) }
func (w *writer) rulePlots() []plot       { return w.standingPlots("rule", rules) }

func (w *writer) standingPlots(kind string, table []standing) (plots []plot) {
	for _, s := range shuffled(w, table) {
		said := w.byUser(s.said)
		plots = append(plots, plot{
			scenes:   []scene{w.remark(w.between(0, 0.98), said), w.lure(s.lure)},
			question: Question{Kind: kind, Text: w.say(s.request)},
			evidence: []*turn{said},
		})
	}
	return plots
}

// An attribute has one value at a time. Its patterns take the value as $v.
type attribute struct {
	values, stated, changed string
	// aside mentions another value and leaves this one true.
	aside, question string
}

func (w *writer) changePlots() (plots []plot) {
	for i, a := range shuffled(w, attributes) {
		values := w.deal(a.values)
		first := w.byUser(a.stated, "$v", values[0])
		p := plot{scenes: []scene{w.remark(w.between(0, 0.35), first)}, stale: []*turn{}}
		holds, value := first, values[0]
		replace := func(at float64, pattern, next string) {
			p.stale = append(p.stale, holds)
			holds, value = w.byUser(pattern, "$v", next), next
			p.scenes = append(p.scenes, w.remark(at, holds))
		}
		kind := [...]string{"update", "contradiction", "unchanged", "update"}[i%4]
		switch kind {
		case "update":
			if w.IntN(3) == 0 {
				replace(w.between(0.4, 0.55), a.changed, values[1])
			}
			replace(w.between(0.6, 0.85), a.changed, values[2])
		case "contradiction":
			replace(w.between(0.45, 0.85), a.stated, values[2])
		}
		p.scenes = append(p.scenes, w.remark(w.between(0.87, 0.99), w.byUser(a.aside, "$v", values[3])))
		p.question, p.evidence = Question{Kind: kind, Text: w.say(a.question), Answer: value}, []*turn{holds}
		plots = append(plots, p)
	}
	return plots
}

// A detail is a passing remark about a person, $p, whose answer is $v.
type detail struct{ values, said, question, lure string }

// scaled is how many plots of an open-ended kind a history gets.
func (w *writer) scaled(least int) int { return min(least+w.size/500, 150) }

func (w *writer) detailPlots() (plots []plot) {
	table := shuffled(w, details)
	for i := range w.scaled(10) {
		d := table[i%len(table)]
		person, value := w.name(), w.pick(d.values)
		said := w.byUser(d.said, "$p", person, "$v", value)
		plots = append(plots, plot{
			scenes: []scene{
				w.remark(w.between(0, 0.9), said),
				w.remark(w.Float64(), w.byUser(mentions, "$p", person)),
				w.lure(d.lure),
			},
			question: Question{Kind: "detail", Text: w.say(d.question, "$p", person), Answer: value},
			evidence: []*turn{said},
		})
	}
	return plots
}

// relationPlots ask about someone by their role, where the answer is only given under their name.
func (w *writer) relationPlots() (plots []plot) {
	for i, role := range w.deal(roles) {
		person, firm, town := w.name(), w.name()+w.pick(firmSuffixes), w.pick(towns)
		slots := []string{"$r", role, "$p", person, "$f", firm, "$t", town}
		p := plot{evidence: []*turn{w.byUser(introductions, slots...), w.byUser(employments, slots...)}}
		p.question = Question{Kind: "multi-hop", Text: w.say(employerQuestions, slots...), Answer: firm}
		if i%2 == 1 {
			p.evidence = append(p.evidence, w.byUser(locations, slots...))
			p.question.Text, p.question.Answer = w.say(townQuestions, slots...), town
		}
		for _, t := range p.evidence {
			p.scenes = append(p.scenes, w.remark(w.between(0, 0.95), t))
		}
		plots = append(plots, p)
	}
	return plots
}

// An outing recurs, so that only its date tells one from another. Its question
// takes the month as $m, once that is known.
type outing struct{ values, said, question string }

func (w *writer) outingPlots() (plots []plot) {
	for _, o := range shuffled(w, outings) {
		var p plot
		values, ninths := w.deal(o.values), w.Perm(9)
		for i, value := range values {
			said := w.byUser(o.said, "$v", value)
			p.scenes = append(p.scenes, w.remark((float64(ninths[i])+0.5)/9, said))
			if i == 0 {
				p.question, p.evidence = Question{Kind: "temporal", Text: w.say(o.question), Answer: value}, []*turn{said}
			}
		}
		plots = append(plots, p)
	}
	return plots
}

// A workflow is a task that an agent does with tools. A step that ends in "?" is often skipped.
type workflow struct {
	request, question string
	steps             []string
}

// strayActions turn up in any task.
const strayActions = "search_docs|check_calendar|read_notes|ask_clarification"

func (w *writer) workflowPlots() (plots []plot) {
	for _, f := range shuffled(w, workflows) {
		p := plot{question: Question{Kind: "workflow", Text: w.say(f.question)}}
		for _, step := range f.steps {
			name, optional := strings.CutSuffix(step, "?")
			if p.question.Allowed = append(p.question.Allowed, name); !optional {
				p.question.Steps = append(p.question.Steps, name)
			}
		}
		for range min(3+w.size/330, 6+w.size/1000) {
			p.scenes = append(p.scenes, w.run(f))
		}
		plots = append(plots, p)
	}
	return plots
}

// run is one attempt at a workflow, with the slips of a real one.
func (w *writer) run(f workflow) scene {
	var actions []string
	for _, step := range f.steps {
		if name, optional := strings.CutSuffix(step, "?"); !optional || w.IntN(5) < 2 {
			actions = append(actions, name)
		}
	}
	outcome := "success"
	switch at := 1 + w.IntN(len(actions)-2); w.IntN(10) {
	case 0, 1, 2:
		actions = slices.Insert(actions, at, w.pick(strayActions))
	case 3:
		actions[at], actions[at+1] = actions[at+1], actions[at]
	case 4:
		actions = slices.Insert(actions, at, actions[at])
	case 5:
		actions, outcome = actions[:at+1], "failure"
	}
	turns := []*turn{w.byUser(f.request)}
	for _, action := range actions {
		turns = append(turns, &turn{role: memory.RoleTool, action: action, text: w.say(toolResults, "$n", w.number())})
	}
	last := turns[len(turns)-1]
	if last.outcome = outcome; outcome == "failure" {
		last.text = w.say(toolFailures, "$n", w.number())
	}
	return scene{at: w.Float64(), turns: turns, alone: true}
}
