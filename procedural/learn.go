package procedural

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

const (
	leastRuns = 3
	// recentRuns is how many of a task's latest runs shape its steps.
	recentRuns = 60
	// A step that is mostly taken in other tasks needs borrowedShare of this
	// one's runs. A step is optional below requiredShare.
	borrowedShare, requiredShare = 0.3, 0.7
	// habitRuns is how many runs a step's usual place in all tasks is worth.
	habitRuns = 12
	// A streak of leastStreak runs or more, with no more than this chance under
	// the behaviour before it, is a change of behaviour.
	leastStreak, streakChance = 3, 0.01
	// reportedAgreement is how often steps that were read from text must keep
	// their order, and reportedShare how much of a run they must make up.
	reportedAgreement, reportedShare = 0.85, 0.3
	maxSources                       = 20
	// A run's order is compared with that of the comparedRuns before it. It is
	// plainly theirs if the pairs of steps that agree outnumber the others by plainOrder of all.
	comparedRuns, plainOrder = 8, 0.6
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
func learn(runs []*run, all habits) *entry {
	if len(runs) < leastRuns && (len(runs) < 2 || len(runs[0].steps) < 3 || runs[0].reported || !slices.Equal(runs[0].steps, runs[1].steps)) {
		return nil
	}
	recent := runs[max(0, len(runs)-recentRuns):]
	// A run that failed stopped short, or went astray.
	models := slices.DeleteFunc(slices.Clone(recent), func(r *run) bool { return r.outcome == failed })
	if len(models) < 2 {
		models = recent
	}
	steps, agreement := orderSteps(commonSteps(models, all, float64(len(runs))), models, all)
	if !isRoutine(steps, models, agreement) || !beyondChance(models, steps, all) {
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
		for i, word := range r.words {
			if i < r.opening {
				e.terms[word] += 1 / float64(len(recent))
			} else {
				e.terms[word] += laterWordWeight / float64(len(recent))
			}
		}
	}
	e.name(recent)
	e.keepToCommands(recent)
	e.indexSteps()
	return e
}

// isRoutine reports whether runs have enough in common to be one procedure. Any
// two chats share a few verbs, so steps read from text must show much more.
func isRoutine(steps []memory.Step, runs []*run, agreement float64) bool {
	var required, shared float64
	for _, step := range steps {
		if !step.Optional {
			required, shared = required+1, shared+step.Share
		}
	}
	if !runs[0].reported {
		return each.Count(steps, func(step memory.Step) bool { return step.Share >= likelyShare }) >= leastActions
	}
	all := each.Sum(runs, func(r *run) float64 { return float64(len(r.steps)) / float64(len(runs)) })
	return required >= leastReportedSteps && agreement >= reportedAgreement && shared >= reportedShare*all
}

// beyondChance reports whether runs keep an order from one to the next: in much of
// what they do, or more surely than would some group picked from shuffled runs with those steps.
// Clustering ignores order, so it cannot have brought that about.
func beyondChance(runs []*run, steps []memory.Step, all habits) bool {
	among := math.Inf(1)
	for _, step := range steps {
		if step.Share >= likelyShare {
			among = min(among, max(all[step.Name].runs, float64(len(runs))))
		}
	}
	var kept, pairs, variance float64 // of Kendall's score
	for i, r := range runs {
		for _, earlier := range runs[max(0, i-comparedRuns):i] {
			var places []int
			for _, step := range r.steps {
				if place := slices.Index(earlier.steps, step); place >= 0 {
					kept += each.Sum(places, func(before int) float64 { return float64(cmp.Compare(place, before)) })
					places = append(places, place)
				}
			}
			shared, shorter := float64(len(places)), float64(min(len(r.steps), len(earlier.steps)))
			pairs, variance = pairs+shorter*(shorter-1)/2, variance+shared*(shared-1)*(2*shared+5)/18
		}
	}
	return kept >= plainOrder*pairs || kept > (1+math.Log(among))*math.Sqrt(variance)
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
	latest, streak := history[len(history)-1], 0
	for _, happened := range slices.Backward(history) {
		if happened != latest {
			break
		}
		streak++
	}
	earlier := history[:len(history)-streak]
	alike := each.Count(earlier, func(happened bool) bool { return happened == latest })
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

// habits tells how each step is used in all of a user's runs.
type habits map[string]habit

type habit struct{ runs, place float64 }

func habitsOf(runs []*run) habits {
	all := habits{}
	for _, r := range runs {
		for i, step := range r.steps {
			h := all[step]
			h.runs++
			h.place += (lateness(i) - h.place) / h.runs
			all[step] = h
		}
	}
	return all
}

// lateness is 0 for a run's first step, and soon nears 1. What opens one task
// tends to open others, while the rest of the order is each task's own.
func lateness(i int) float64 { return 1 - math.Pow(0.25, float64(i)) }

// commonSteps returns the steps that belong to a task, most taken first, given
// some of its runs and how many it has had.
func commonSteps(runs []*run, all habits, support float64) (steps []memory.Step) {
	taken := map[string][]bool{}
	for i, r := range runs {
		for _, step := range r.steps {
			if taken[step] == nil {
				taken[step] = make([]bool, len(runs))
			}
			taken[step][i] = true
		}
	}
	twice := func(history []bool) bool { return slices.Contains(history[slices.Index(history, true)+1:], true) }
	families := map[string]bool{}
	for name, history := range taken {
		if twice(history) {
			families[family(name)] = true
		}
	}
	for name, history := range taken {
		share := presentRate(history)
		own := 2*share*support > all[name].runs && !runs[0].reported
		if twice(history) && (own || share >= borrowedShare) || own && family(name) != "" && families[family(name)] {
			steps = append(steps, memory.Step{Name: name, Share: hundredths(share), Optional: share < requiredShare})
		}
	}
	slices.SortFunc(steps, func(a, b memory.Step) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), strings.Compare(a.Name, b.Name))
	})
	return steps[:min(len(steps), maxSteps)]
}

// family returns the prefix that groups actions, such as git in git_push, or "".
func family(action string) string {
	if prefix, _, found := strings.Cut(spaced(action), " "); found {
		return prefix
	}
	return ""
}

// orderSteps finds the order that agrees best with the runs, pair by pair, and
// the share of all pairs that agree with it.
func orderSteps(steps []memory.Step, runs []*run, all habits) (ordered []memory.Step, agreement float64) {
	lead, together, position := precedence(steps, runs, all)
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
func precedence(steps []memory.Step, runs []*run, all habits) (lead [][]float64, together float64, position []float64) {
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
				lead[a][b], together = n*(2*presentRate(before)-1), together+n
			}
			// Where the runs are few or divided, the steps' usual places decide.
			if mine, other := all[step.Name], all[steps[b].Name]; mine.runs > 0 && other.runs > 0 && (len(before) == 0 || math.Abs(lead[a][b]) < float64(len(before))) {
				lead[a][b] += habitRuns * (other.place - mine.place)
			}
			lead[b][a] = -lead[a][b]
		}
	}
	return lead, together, position
}
