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
	// A coding agent ends the most diverse requests with the same commands, so no one of them names these.
	coding := slices.ContainsFunc(runs, func(r *run) bool {
		return slices.ContainsFunc(r.notes, func(n *Note) bool { return n.kind == kindEdit })
	})
	terms := taskTerms(e.Name)
	if coding && (best == 0 || 2*each.Count(terms, func(term string) bool { return e.terms[term] >= requiredShare }) < len(terms)) {
		var tasks []string
		for _, step := range each.Where(e.Steps, func(s memory.Step) bool { return !s.Optional }) {
			tasks = each.AppendNew(tasks, step.Name[strings.LastIndex(step.Name, " ")+1:])
		}
		e.Name, e.notes = cmp.Or(strings.Join(tasks, ", "), e.Steps[0].Name), nil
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
