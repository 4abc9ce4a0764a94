package procedural

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	maxNameWords = 16
	// typicalShare is the share of a task's requests from which a word is about
	// the task, and not about one occasion.
	typicalShare = 0.25
	// stepWordWeight is how surely a word of one step points to its procedure.
	stepWordWeight = 0.35
)

// requestOpener matches all up to the words that say what is wanted.
var requestOpener = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^.*\b(?:(?:like|want|wanted|need|have|looking|trying|time) to|(?:can|could|would) you(?: help me(?: to)?)?|let['’]?s)\s+(?:please\s+)?|^please\s+`)
})

// name calls the procedure by the words that ask for it most typically, or else
// by its first and last steps.
func (e *entry) name(runs []*run) {
	e.Name = e.Steps[0].Name + " to " + e.Steps[len(e.Steps)-1].Name
	best := 0.0
	for _, r := range runs {
		for _, n := range r.notes[:r.openingNotes] {
			// A turn that reports a step says what was done, not what it was for.
			if r.reported && len(n.steps) > 0 && n != r.first() {
				continue
			}
			for _, span := range text.Sentences(n.request) {
				name := e.trim(n.request[span.Start:span.End])
				if score := e.typicality(name); score >= best && score > 0 {
					best, e.Name, e.notes = score, name, []*Note{n}
				}
			}
		}
	}
}

// codingShare is how many of a coding agent's runs must take a step. Its sessions are long, and have many by chance.
const codingShare = 0.3

// keepToCommands trims the procedure of a coding agent. That ends the most diverse requests
// with the same commands, which then name the procedure better than any one request.
func (e *entry) keepToCommands(runs []*run) {
	usual := each.Where(e.Steps, func(s memory.Step) bool { return s.Share >= codingShare })
	if len(usual) < leastActions || !slices.ContainsFunc(runs, func(r *run) bool {
		return slices.ContainsFunc(r.notes, func(n *Note) bool { return n.kind == kindEdit })
	}) {
		return
	}
	e.Steps = usual
	terms := taskTerms(e.Name)
	if e.notes == nil || 2*each.Count(terms, func(term string) bool { return e.terms[term] >= requiredShare }) < len(terms) {
		tasks := each.Map(usual, func(s memory.Step) string {
			task, _, _ := strings.Cut(s.Name[strings.LastIndex(s.Name, " ")+1:], ":")
			return task
		})
		e.Name, e.notes = strings.Join(each.AppendNew(nil, tasks...), ", "), nil
	}
}

func (e *entry) isTypical(term string) bool { return e.terms[term] >= typicalShare }

// belongs reports whether a word within a request is about the task. A name must be in most requests.
func (e *entry) belongs(word string) bool {
	isName := word != strings.ToLower(word)
	return slices.ContainsFunc(taskTerms(word), func(term string) bool { return e.isTypical(term) && (!isName || e.terms[term] >= requiredShare) })
}

// trim takes from a request its polite opening, and the details of one occasion at its end.
func (e *entry) trim(request string) string {
	words := strings.Fields(requestOpener().ReplaceAllString(request, ""))
	for i := len(words) - 1; i >= 2 && !e.belongs(words[i]); i-- {
		if oneOf(words[i], "at for from on with to in by and please") || strings.HasSuffix(words[i-1], ",") {
			words = words[:i]
		}
	}
	return strings.TrimRight(strings.Join(words, " "), ".!?:, ")
}

// typicality rises with the words that a name shares with the task's other
// requests, and falls with its length.
func (e *entry) typicality(name string) (score float64) {
	words := text.CountWords(name)
	if words > maxNameWords {
		return 0
	}
	terms := appendNew(nil, taskTerms(name), maxNameWords)
	if !slices.ContainsFunc(terms, e.isTypical) {
		return 0
	}
	score = each.Sum(terms, func(term string) float64 { return e.terms[term] })
	return score / math.Sqrt(float64(len(terms))+float64(words)/2+1)
}

// indexSteps lets the words of the steps find the procedure.
func (e *entry) indexSteps() {
	for _, step := range e.Steps {
		weight := stepWordWeight * cmp.Or(step.Share, 1)
		for _, term := range appendNew(nil, taskTerms(spaced(step.Name)), maxRunWords) {
			e.terms[term] += (1 - e.terms[term]) * weight
		}
	}
}

// spaced turns an identifier such as runTests or run_tests into words.
func spaced(name string) string {
	var b strings.Builder
	last := ' '
	for _, r := range name {
		switch {
		case strings.ContainsRune("_-./:", r):
			r = ' '
		case 'a' <= last && last <= 'z' && 'A' <= r && r <= 'Z':
			b.WriteByte(' ')
		}
		b.WriteRune(r)
		last = r
	}
	return b.String()
}
