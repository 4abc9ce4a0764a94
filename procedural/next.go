package procedural

import (
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const (
	// leastProgressFit is how well a procedure must explain a session to be taken as its task.
	leastProgressFit = 0.4
	// likelyShare is the share of runs from which an optional step is expected.
	likelyShare = 0.5
	// sameStepShare is how many of the words of the shorter of two names they must share to be one step.
	sameStepShare = 0.6
)

// Next suggests how to go on, from a session's latest run and any further steps.
func (b *Book) Next(f memory.Filter, session string, steps []string) memory.Suggestion {
	r := b.sessionRun(session, f)
	r.steps = appendNew(slices.Clone(r.steps), steps, 4*maxSteps)
	suggestion := memory.Suggestion{Done: []string{}, Remaining: []memory.Step{}}
	e, taken := underWay(b.entries(f), r)
	if e == nil {
		return suggestion
	}
	suggestion.Procedure = new(e.procedure())
	furthest := -1
	for i, step := range e.Steps {
		if taken[i] {
			furthest, suggestion.Done = i, append(suggestion.Done, step.Name)
		}
	}
	suggestion.Remaining = append(suggestion.Remaining, e.Steps[furthest+1:]...)
	if i := slices.IndexFunc(suggestion.Remaining, func(s memory.Step) bool { return !s.Optional || s.Share >= likelyShare }); i >= 0 {
		suggestion.Next = suggestion.Remaining[i].Name
	} else if len(suggestion.Remaining) > 0 {
		suggestion.Next = suggestion.Remaining[0].Name
	}
	return suggestion
}

// sessionRun returns a copy of the latest run of a session. It is empty for a blank name.
func (b *Book) sessionRun(name string, f memory.Filter) (latest run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, project := range [...]string{"", f.Project} {
		if s := b.sessions[sessionKey{project, name}]; s != nil && name != "" {
			for _, r := range s.runsOf(project, f) {
				if latest.notes == nil || compareNotes(r.last(), latest.last()) > 0 {
					latest = *r
				}
			}
		}
	}
	return latest
}

// underWay returns the procedure that best explains a run so far, and which of its steps were taken.
func underWay(entries []*entry, r run) (best *entry, bestTaken []bool) {
	if len(r.steps) == 0 {
		return nil, nil
	}
	byWords := wordFits(entries, r.words[:r.opening])
	bestScore := 0.0
	for n, e := range entries {
		taken, explained := make([]bool, len(e.Steps)), 0.0
		for _, step := range r.steps {
			if i := e.indexOf(step); i >= 0 {
				taken[i], explained = true, explained+1
			}
		}
		if explained /= float64(len(r.steps)); explained < leastProgressFit {
			continue
		}
		// Of two that hold the steps, the one in which fewer were skipped is likelier.
		skipped, pending := 0, 0
		for i, step := range e.Steps {
			if taken[i] {
				skipped, pending = skipped+pending, 0
			} else if !step.Optional {
				pending++
			}
		}
		if score := (explained/(1+0.2*float64(skipped)) + byWords[n]/2) * (3 + e.trust()); score > bestScore {
			best, bestTaken, bestScore = e, taken, score
		}
	}
	return best, bestTaken
}

// indexOf finds a step by its name. In a procedure that came from text,
// run_tests is also "run the tests".
func (e *entry) indexOf(name string) int {
	best := slices.IndexFunc(e.Steps, func(s memory.Step) bool { return s.Name == name })
	if best >= 0 || !e.Told && !e.runs[0].reported {
		return best
	}
	terms, bestShare := taskTerms(spaced(name)), sameStepShare
	for i, step := range e.Steps {
		others := taskTerms(spaced(step.Name))
		shared := float64(each.Count(terms, func(term string) bool { return slices.Contains(others, term) }))
		if share := shared / float64(max(1, min(len(terms), len(others)))); share > bestShare {
			best, bestShare = i, share
		}
	}
	return best
}
