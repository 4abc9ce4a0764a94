package work

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const (
	// olderSession is what a session counts for beside the one after it, so that a new way soon takes over.
	olderSession = 0.8
	// A command is no longer the way if it has less than usualShare of the weight of the first of its purpose.
	usualShare = 0.25
	// A longer line is a script that was written for the moment.
	maxLineBytes = 160
)

// A habit is the runs that passed of the commands with one name.
type habit struct {
	memory.Command
	weight float64
	// lines weighs each way of writing it.
	lines map[string]float64
}

// UsualCommands returns those that passed in sessions, which are given the
// latest first. Their purposes come in the order in which they are usually
// served, and the most used of each first. One that was run in a single session
// counts only if it has a purpose, for which there is no settled way.
func UsualCommands(sessions []*Session) []memory.Command {
	habits := map[string]*habit{}
	for age, s := range sessions {
		weight, seen := math.Pow(olderSession, float64(age)), map[string]bool{}
		for _, step := range slices.Backward(s.steps) {
			for _, c := range step.commands {
				line := s.line(c)
				if step.failed || c.Chore || len(line) > maxLineBytes || strings.Contains(line, "\n") || strings.Contains(line, " /tmp") {
					continue
				}
				if habits[c.Name] == nil {
					habits[c.Name] = &habit{Command: memory.Command{Purpose: c.Purpose, Time: step.Time}, lines: map[string]float64{}}
				}
				h := habits[c.Name]
				if h.Runs++; !seen[c.Name] {
					h.Sessions, h.weight, h.Sources = h.Sessions+1, h.weight+weight, append(h.Sources, step.ID)
				}
				if !seen["\n"+line] {
					h.lines[line] += weight / float64(len(line)) // of two that are as common, the shorter is the more general
				}
				seen[c.Name], seen["\n"+line] = true, true
			}
		}
	}
	most, recurs := map[memory.Purpose]float64{}, map[memory.Purpose]bool{"": true}
	for _, h := range habits {
		h.Line = slices.MaxFunc(slices.Sorted(maps.Keys(h.lines)), func(a, b string) int { return cmp.Compare(h.lines[a], h.lines[b]) })
		most[h.Purpose], recurs[h.Purpose] = max(most[h.Purpose], h.weight), recurs[h.Purpose] || h.Sessions > 2 && h.weight > 1
	}
	usual := each.Where(slices.Collect(maps.Values(habits)), func(h *habit) bool {
		return (h.Sessions > 1 || !recurs[h.Purpose]) && (h.Purpose == "" || h.weight >= usualShare*most[h.Purpose])
	})
	order := orderOf(sessions)
	slices.SortFunc(usual, func(a, b *habit) int {
		return cmp.Or(slices.Index(order, a.Purpose)-slices.Index(order, b.Purpose), cmp.Compare(b.weight/float64(len(b.Line)), a.weight/float64(len(a.Line))), strings.Compare(a.Line, b.Line))
	})
	return each.Map(usual, func(h *habit) memory.Command { return h.Command })
}

// orderOf sorts the purposes by how they were last served in each turn, where the final checks are.
func orderOf(sessions []*Session) []memory.Purpose {
	ahead := map[[2]memory.Purpose]int{}
	for _, s := range sessions {
		for _, turn := range s.turns() {
			var later []memory.Purpose
			for _, step := range slices.Backward(turn) {
				for _, c := range slices.Backward(step.commands) {
					if !slices.Contains(later, c.Purpose) {
						for _, after := range later {
							ahead[[2]memory.Purpose{c.Purpose, after}]++
						}
						later = append(later, c.Purpose)
					}
				}
			}
		}
	}
	order := []memory.Purpose{memory.PurposeFormat, memory.PurposeLint, memory.PurposeBuild, memory.PurposeTest, memory.PurposeCheck}
	for i := range order { // each moves ahead of those that it more often precedes than follows
		for j := range i {
			if ahead[[2]memory.Purpose{order[i], order[j]}] > ahead[[2]memory.Purpose{order[j], order[i]}] {
				moved := order[i]
				order = slices.Insert(slices.Delete(order, i, i+1), j, moved)
				break
			}
		}
	}
	return append(order, "")
}
