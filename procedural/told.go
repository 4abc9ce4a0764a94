package procedural

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// A recipe is a procedure as a person told it.
type recipe struct {
	Name  string        `json:"name"`
	Steps []memory.Step `json:"steps"`
}

const (
	maxRecipes = 8
	// A procedure has from leastToldSteps to maxSteps steps.
	leastToldSteps, maxSteps = 2, 40
	// optionalMark follows a step that may be left out, wherever remrag writes one.
	optionalMark = "(optional)"
)

var (
	// ownHeading is the line under which an import lists a procedure's steps. It needs no reader.
	ownHeading = regexp.MustCompile(`^Steps to ([^:\n]{2,80}):\n`)
	listMarker = regexp.MustCompile(`^\s*(?:[-*•]|\d{1,2}[.):])\s+`)
)

// recipesOf returns the procedures that a text spells out: a task, followed by
// a list or by statements of its steps.
func recipesOf(said string, r reader.Reading) (recipes []recipe) {
	add := func(name string, steps []memory.Step) {
		steps = slices.DeleteFunc(steps, func(s memory.Step) bool { return s.Name == "" })
		if name = phrase(name); name != "" && len(steps) >= leastToldSteps && len(recipes) < maxRecipes {
			recipes = append(recipes, recipe{name, steps[:min(len(steps), maxSteps)]})
		}
	}
	read := 0 // the end of the last list
	if heading := ownHeading.FindStringSubmatch(said); heading != nil {
		var steps []memory.Step
		steps, read = listAt(said, len(heading[0]), r)
		add(heading[1], steps)
	}
	for i, task := range r.Statements {
		if task.Attribute != reader.Task || !task.Kept() || task.Start < read {
			continue
		}
		var steps []memory.Step
		if rest := said[task.Quote.End:]; strings.HasPrefix(strings.TrimLeft(rest, ":-–— \t\r"), "\n") {
			steps, read = listAt(said, task.Quote.End+strings.IndexByte(rest, '\n'), r)
		}
		if len(steps) == 0 {
			steps = statedSteps(said, r.Statements[i+1:])
		}
		name := task.Span
		if n := len(task.Values); n > 0 {
			name = memory.Span{Start: task.Values[0].Start, End: task.Values[n-1].End}
		}
		add(reader.Words(said, name), steps)
	}
	return recipes
}

// statedSteps returns the steps among statements, up to the next task.
func statedSteps(said string, statements []reader.Statement) (steps []memory.Step) {
	for _, s := range statements {
		if s.Attribute == reader.Task && s.Kept() {
			break
		}
		if s.Attribute != reader.Step || !s.Kept() || s.Tense == reader.Past {
			continue
		}
		spans := slices.Clone(s.Values)
		if last := len(spans) - 1; last < 0 {
			spans = []memory.Span{s.Span}
		} else if !s.Optional {
			// What follows the value says how. In an optional step it says only that.
			spans[last].End = max(spans[last].End, s.End)
		}
		for _, span := range spans {
			steps = append(steps, memory.Step{Name: phrase(reader.Words(said, span)), Optional: s.Optional})
		}
	}
	return steps
}

// listAt returns the items of the numbered or bulleted list that starts at from, and
// where it ends. Blank and indented lines are passed over. With no list, it ends at 0.
func listAt(said string, from int, r reader.Reading) (steps []memory.Step, end int) {
	for line := range strings.Lines(said[from:]) {
		if marker := listMarker.FindString(line); marker != "" {
			end = from + len(line)
			name, marked := strings.CutSuffix(strings.TrimRight(line[len(marker):], stops), optionalMark)
			steps = append(steps, memory.Step{Name: phrase(name), Optional: marked || slices.ContainsFunc(r.Statements, func(s reader.Statement) bool {
				return s.Attribute == reader.Step && s.Optional && from <= s.Start && s.Start < end
			})})
		} else if strings.TrimSpace(line) != "" && (len(steps) == 0 || line[0] != ' ') {
			break
		}
		from += len(line)
	}
	return steps, end
}

const stops = " ,.;:!\t\r\n"

// phrase makes a name of some words.
func phrase(words string) string { return tidy(strings.TrimRight(words, stops), maxStepBytes) }

// Tells reports whether a person's text spells out a procedure so plainly that it takes no model to see it.
func Tells(text string) bool {
	return len(recipesOf(text, reader.Plainly(memory.Message{Role: memory.RoleUser, Text: text}))) > 0
}
