package procedural

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/ids"
	"github.com/rem-rag/remrag/internal/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	leastRuns = 3
	// recentRuns is how many of a task's latest runs shape its steps.
	recentRuns = 60
	// A step is listed from leastShare of the runs, and optional below requiredShare.
	leastShare, requiredShare = 0.1, 0.7
	// A streak of leastStreak runs or more, with no more than this chance under
	// the behaviour before it, is a change of behaviour.
	leastStreak, streakChance = 3, 0.01
	// reportedAgreement is how often steps that were read from text must keep their order.
	reportedAgreement = 0.85
	maxSources        = 20
	maxNameWords      = 20
)

// idPrefix opens the id of every procedure.
const idPrefix = "p"

// An entry is a procedure with what finds it. It never changes.
type entry struct {
	memory.Procedure
	runs []*run
	// notes is the messages that it stands on, if it was told; otherwise the one that names it.
	notes []*Note
	// terms gives, for each word, how surely it points here, from 0 to 1.
	terms map[string]float64
}

// learn returns the procedure that a task's runs follow, or nil if they follow none.
func learn(runs []*run) *entry {
	if len(runs) < leastRuns && (len(runs) < 2 || len(runs[0].steps) < 3 || runs[0].reported || !slices.Equal(runs[0].steps, runs[1].steps)) {
		return nil
	}
	recent := runs[max(0, len(runs)-recentRuns):]
	// A run that failed stopped short, or went astray.
	models := slices.DeleteFunc(slices.Clone(recent), func(r *run) bool { return r.outcome == failed })
	if len(models) < 2 {
		models = recent
	}
	steps, agreement := orderSteps(commonSteps(models), models)
	usual := 0
	for _, step := range steps {
		if step.Share >= 0.5 {
			usual++
		}
	}
	if usual < leastActions || runs[0].reported && (usual < leastReportedSteps || agreement < reportedAgreement) {
		return nil
	}
	e := &entry{runs: runs, terms: map[string]float64{}}
	e.Procedure = memory.Procedure{
		ID: ids.Derive(idPrefix, runs[0].first().ref), Steps: steps, Support: len(runs), SuccessRate: successRate(runs), Time: runs[len(runs)-1].last().time,
	}
	for _, r := range slices.Backward(runs) {
		if e.Project = cmp.Or(e.Project, r.first().project); len(e.Sources) < maxSources {
			e.Sources = append(e.Sources, r.first().id)
		}
	}
	for _, r := range recent {
		for _, word := range r.words {
			e.terms[word] += 1 / float64(len(recent))
		}
	}
	e.name(recent)
	e.indexSteps()
	return e
}

func successRate(runs []*run) *float64 {
	var good, known float64
	for _, r := range runs {
		if r.outcome != 0 {
			good, known = good+float64(max(r.outcome, 0)), known+1
		}
	}
	if known == 0 {
		return nil
	}
	return new(hundredths(good / known))
}

func hundredths(x float64) float64 { return math.Round(100*x) / 100 }

// presentRate returns how often something happens now, given whether it did
// each time, oldest first: its rate over all of them, unless the latest streak
// shows that behaviour has changed.
func presentRate(history []bool) float64 {
	latest, streak, alike := history[len(history)-1], 0, 0
	for _, happened := range slices.Backward(history) {
		if happened != latest {
			break
		}
		streak++
	}
	earlier := history[:len(history)-streak]
	for _, happened := range earlier {
		if happened == latest {
			alike++
		}
	}
	rate := float64(alike+streak) / float64(len(history))
	if streak >= leastStreak && chanceOfStreak(alike, len(earlier), streak) <= streakChance {
		rate = 1
	}
	if latest {
		return rate
	}
	return 1 - rate
}

// chanceOfStreak is the chance of streak hits running, after hits in so many
// tries, by Laplace's rule of succession.
func chanceOfStreak(hits, tries, streak int) float64 {
	chance := 1.0
	for i := range streak {
		chance *= float64(hits+i+1) / float64(tries+i+2)
	}
	return chance
}

// commonSteps returns the steps that enough of the runs take, most taken first.
func commonSteps(runs []*run) (steps []memory.Step) {
	taken := map[string][]bool{}
	for i, r := range runs {
		for _, step := range r.steps {
			if taken[step] == nil {
				taken[step] = make([]bool, len(runs))
			}
			taken[step][i] = true
		}
	}
	for name, history := range taken {
		twice := slices.Contains(history[slices.Index(history, true)+1:], true)
		if share := presentRate(history); twice && share >= leastShare {
			steps = append(steps, memory.Step{Name: name, Share: hundredths(share), Optional: share < requiredShare})
		}
	}
	slices.SortFunc(steps, func(a, b memory.Step) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), strings.Compare(a.Name, b.Name))
	})
	return steps[:min(len(steps), maxSteps)]
}

// orderSteps finds the order that agrees best with the runs, pair by pair, and
// the share of all pairs that agree with it.
func orderSteps(steps []memory.Step, runs []*run) (ordered []memory.Step, agreement float64) {
	lead, together, position := precedence(steps, runs)
	order := make([]int, len(steps))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(position[a], position[b]) })
	// Each move puts one step where it gains most. The total only rises, so this ends.
	for moved := true; moved; {
		moved = false
		for from, step := range order {
			best, to := 1e-9, from
			for _, direction := range [...]int{-1, 1} {
				gain := 0.0
				for at := from + direction; at >= 0 && at < len(order); at += direction {
					if gain -= float64(direction) * lead[step][order[at]]; gain > best {
						best, to = gain, at
					}
				}
			}
			if to != from {
				order, moved = slices.Insert(slices.Delete(order, from, from+1), to, step), true
				break
			}
		}
	}
	var margin float64
	for i, a := range order {
		ordered = append(ordered, steps[a])
		for _, b := range order[i+1:] {
			margin += lead[a][b]
		}
	}
	return ordered, (1 + margin/max(together, 1)) / 2
}

// precedence returns by how many runs each step leads each other, how many
// pairs were seen in all, and each step's mean place in a run, from 0 to 1.
func precedence(steps []memory.Step, runs []*run) (lead [][]float64, together float64, position []float64) {
	places := make([][]int, len(steps))
	lead, position = make([][]float64, len(steps)), make([]float64, len(steps))
	for a, step := range steps {
		lead[a] = make([]float64, len(steps))
		var seen float64
		for _, r := range runs {
			place := slices.Index(r.steps, step.Name)
			if places[a] = append(places[a], place); place >= 0 {
				position[a], seen = position[a]+(float64(place)+0.5)/float64(len(r.steps)), seen+1
			}
		}
		position[a] /= seen
		for b := range a {
			var before []bool
			for i, place := range places[a] {
				if place >= 0 && places[b][i] >= 0 {
					before = append(before, place < places[b][i])
				}
			}
			if n := float64(len(before)); n > 0 {
				lead[a][b] = n * (2*presentRate(before) - 1)
				lead[b][a], together = -lead[a][b], together+n
			}
		}
	}
	return lead, together, position
}

// name calls the procedure by the sentence that asks for it most typically, or
// else by its first and last steps.
func (e *entry) name(runs []*run) {
	e.Name = e.Steps[0].Name + " to " + e.Steps[len(e.Steps)-1].Name
	best := 0.0
	for _, r := range runs {
		turns := 0
		for _, n := range r.notes {
			// A turn that reports a step says what was done, not what it was for.
			if n.request == "" || r.reported && len(n.steps) > 0 && n != r.first() {
				continue
			}
			if turns++; turns > openingTurns {
				break
			}
			for _, span := range text.Sentences(n.request) {
				sentence := n.request[span.Start:span.End]
				if score := e.typicality(sentence); score >= best && score > 0 {
					best, e.Name, e.notes = score, strings.TrimRight(sentence, ".!?:, "), []*Note{n}
				}
			}
		}
	}
}

// typicality rises with the words that a sentence shares with the task's other
// requests, and falls with those of one occasion.
func (e *entry) typicality(sentence string) (score float64) {
	words := text.CountWords(sentence)
	if words > maxNameWords {
		return 0
	}
	terms := appendNew(nil, taskTerms(sentence), maxNameWords)
	for _, term := range terms {
		score += e.terms[term]
	}
	return score / math.Sqrt(float64(len(terms))+float64(words)/4+1)
}

// stepWordWeight is how surely a word of one step points to its procedure.
const stepWordWeight = 0.35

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
