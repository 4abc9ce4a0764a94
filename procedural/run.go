package procedural

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
)

const (
	// A pause this long ends a run.
	sessionPause, sessionlessPause = 12 * time.Hour, 30 * time.Minute

	leastActions       = 2
	leastReportedSteps = 3
	// A run's opening lasts until its first step, and for at least this many content words.
	leastOpening = 3
	maxRunWords  = 48
)

// A run is one attempt at a task. It never changes.
type run struct {
	start int64 // in Unix microseconds
	notes []*Note
	// steps is in the order in which each was first taken.
	steps []string
	// reported is true if the steps were read from text.
	reported bool
	// words is the distinct content words of the person's turns, in order.
	words []string
	// opening is how many of the words, and openingNotes how many of the notes,
	// state the task. What comes later mostly answers questions.
	opening, openingNotes int
	outcome               int
}

func (r *run) first() *Note { return r.notes[0] }
func (r *run) last() *Note  { return r.notes[len(r.notes)-1] }

func (r *run) longEnough() bool {
	return len(r.steps) >= leastReportedSteps || !r.reported && len(r.steps) >= leastActions
}

// withoutOneOffs drops the runs read from text that have too few recurring
// steps to be part of any procedure, as most conversations do.
func withoutOneOffs(runs []*run) []*run {
	takers := map[string]int{}
	for _, r := range runs {
		if r.reported {
			for _, step := range r.steps {
				takers[step]++
			}
		}
	}
	return slices.DeleteFunc(runs, func(r *run) bool {
		return r.reported && each.Count(r.steps, func(step string) bool { return takers[step] >= leastRuns }) < leastReportedSteps
	})
}

func compareNotes(a, b *Note) int { return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.key, b.key)) }

// cutRuns divides a session's notes, which are in order, at long pauses and
// where the task starts over.
func cutRuns(notes []*Note) (runs []*run) {
	for len(notes) > 0 {
		pause, n := sessionPause, 1
		if notes[0].session == "" {
			pause = sessionlessPause
		}
		for n < len(notes) && notes[n].time.Sub(notes[n-1].time) < pause {
			n++
		}
		stretch := notes[:n]
		kind := kindReported
		if slices.ContainsFunc(stretch, func(n *Note) bool { return n.kind == kindAction }) {
			kind = kindAction
		}
		for len(stretch) > 0 {
			end := restart(stretch, kind)
			runs, stretch = append(runs, newRun(stretch[:end], kind)), stretch[end:]
		}
		notes = notes[n:]
	}
	return runs
}

// restart returns where the first two steps come round again after others, or else len(notes).
func restart(notes []*Note, kind noteKind) int {
	var seen []string
	previous, afterPrevious, beforePrevious := "", 0, 0
	for i, n := range notes {
		if n.kind != kind {
			continue
		}
		for _, step := range n.steps {
			if len(seen) > 2 && previous == seen[0] && step == seen[1] && beforePrevious > 0 {
				return beforePrevious
			}
			if len(seen) <= 2 && !slices.Contains(seen, step) {
				seen = append(seen, step)
			}
			previous, beforePrevious = step, min(afterPrevious, i)
			afterPrevious = i + 1
		}
	}
	return len(notes)
}

func newRun(notes []*Note, kind noteKind) *run {
	r := &run{start: notes[0].time.UnixMicro(), notes: notes, reported: kind == kindReported}
	for i, n := range notes {
		opens := len(r.steps) == 0 || r.opening < leastOpening
		if n.kind == kind {
			r.steps = appendNew(r.steps, n.steps, 2*maxSteps)
		}
		// Beside actions, only a caller's own outcome counts.
		if n.outcome != 0 && (n.kind == kind || len(n.steps) == 0) {
			r.outcome = n.outcome
		}
		if len(r.words) < maxRunWords {
			r.words = appendNew(r.words, taskTerms(n.request), maxRunWords)
		}
		if opens {
			r.opening, r.openingNotes = len(r.words), i+1
		}
	}
	return r
}

func appendNew(list, items []string, limit int) []string {
	for _, item := range items {
		if len(list) < limit && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// taskTerms returns the stems of the words of s that could tell one task from another.
func taskTerms(s string) []string {
	return slices.DeleteFunc(text.ContentTerms(s), func(term string) bool {
		return strings.ContainsAny(term, "0123456789") || oneOf(term, courtesies)
	})
}

// courtesies are stems that any request may have.
const courtesies = "hi hello hey thank pleas ok okay yes yeah help need want like let"
