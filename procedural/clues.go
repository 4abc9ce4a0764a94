package procedural

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

// noteCall takes as steps what a coding agent ran. An edit is no step, but a clue to where a file was changed.
func (n *Note) noteCall(call work.Call) {
	n.kind = kindAction
	for _, c := range each.Where(work.Commands(call.Command()), work.Command.IsStep) {
		n.steps = append(n.steps, tidy(c.Name, maxStepBytes))
	}
	if n.steps == nil {
		n.outcome = 0
	}
	if call.Kind == work.Edits {
		n.kind, n.steps = kindEdit, call.Paths()
	}
}

// A Clue leads to the session in which a file was changed, or an error was seen.
type Clue struct {
	Key     memory.Key
	Session string
}

// Edits returns the edits of the files whose paths end so, the latest first.
func (b *Book) Edits(f memory.Filter, path string) []Clue {
	return b.bestClues(f, kindEdit, func(n *Note) float64 {
		return float64(min(1, each.Count(n.steps, func(edited string) bool { return strings.HasSuffix("/"+edited, "/"+path) })))
	})
}

// Failures returns the messages that show errors with a symptom, the most alike first.
func (b *Book) Failures(f memory.Filter, symptom work.Symptom) []Clue {
	if len(symptom) == 0 {
		return nil
	}
	return b.bestClues(f, kindFailure, func(n *Note) float64 { return symptom.Likeness(n.symptom) })
}

func (b *Book) bestClues(f memory.Filter, kind noteKind, fit func(*Note) float64) []Clue {
	var notes []*Note
	fits := map[*Note]float64{}
	for _, n := range b.clues {
		if n.kind == kind && f.Admits(n.project, n.tags, n.time) {
			if fit := fit(n); fit > 0 {
				notes, fits[n] = append(notes, n), fit
			}
		}
	}
	slices.SortFunc(notes, func(x, y *Note) int { return cmp.Or(cmp.Compare(fits[y], fits[x]), compareNotes(y, x)) })
	return each.Map(notes, func(n *Note) Clue { return Clue{n.key, n.session} })
}

// Ran reports whether a command was run in a filter's project whose task has one of these stems.
func (b *Book) Ran(f memory.Filter, terms map[string]bool) bool {
	seen := map[string]bool{}
	for at, s := range b.sessions {
		if at.project != f.Project {
			continue
		}
		for _, n := range s.notes {
			for _, step := range n.steps {
				if n.kind == kindAction && !seen[step] && slices.ContainsFunc(text.ContentTerms(work.Task(step)), func(term string) bool { return terms[term] }) {
					return true
				}
				seen[step] = true
			}
		}
	}
	return false
}

// HasWork reports whether a coding agent has changed a file in a project.
func (b *Book) HasWork(project string) bool {
	for _, n := range b.clues {
		if n.kind == kindEdit && n.project == project {
			return true
		}
	}
	return false
}
