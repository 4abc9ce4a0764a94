package main

import (
	"slices"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// folds is the number of groups that users are dealt into. Each is held out in turn.
	folds = 5
	width = importance.NumFeatures + importance.NumParts
)

// An example is a passage, and whether a question needs it.
type example struct {
	values    [width]float64
	asked     bool
	set, fold int
	chars     int
	byPerson  bool
}

type messageID struct{ user, id string }

// turnsOf gives each message of a set the turns before it in its session.
func turnsOf(set *bench.Set) []reader.Turn {
	turns, before := make([]reader.Turn, len(set.Messages)), map[[2]string][]memory.Episode{}
	for i, m := range set.Messages {
		session := [2]string{m.User, m.Session}
		turns[i] = reader.Turn{Message: m, Before: before[session]}
		before[session] = append([]memory.Episode{{Message: m}}, before[session][:min(len(before[session]), reader.TurnsBefore-1)]...)
	}
	return turns
}

// examplesOf describes every passage of a set twice. Each time, one half of the
// questions gives the labels, and the other stands in for earlier feedback.
func examplesOf(set *bench.Set, turns []reader.Turn, readings []reader.Reading, n int) []example {
	asks, asked := map[messageID][2][]bench.Question{}, map[string]time.Time{}
	for i, q := range set.Questions {
		asked[q.User] = q.Time
		for _, id := range q.Evidence {
			halves := asks[messageID{q.User, id}]
			halves[i%2] = append(halves[i%2], q)
			asks[messageID{q.User, id}] = halves
		}
	}
	type printID struct {
		user  string
		print int64
	}
	repeats, foldOf := map[printID]int{}, map[string]int{}
	for _, m := range set.Messages {
		repeats[printID{m.User, consolidation.Print(m)}]++
		if _, seen := foldOf[m.User]; !seen {
			foldOf[m.User] = len(foldOf) % folds
		}
	}
	var examples []example
	for at, m := range set.Messages {
		passages, stated := importance.Describe(m, readings[at]), claims.Of(turns[at], readings[at])
		kind := importance.KindOf(m)
		byPerson := kind == importance.Said || kind == importance.Note
		var needs [2][]int
		for half, questions := range asks[messageID{m.User, m.ID}] {
			for _, q := range questions {
				needs[half] = append(needs[half], bestPassage(m.Text, passages, q))
			}
		}
		for i, p := range passages {
			worth := importance.Memory{Kind: kind, Said: m.Time, Upcoming: p.Upcoming, Repeats: repeats[printID{m.User, consolidation.Print(m)}] - 1}
			for _, c := range stated {
				if c.Kind != claims.Remark && p.Start <= c.Sentence.Start && c.Sentence.Start < p.End {
					worth.Kind, worth.Open = importance.Fact, worth.Open || c.Kind == memory.FactGoal
				}
			}
			for half := range needs {
				e := example{asked: slices.Contains(needs[half], i), set: n, fold: foldOf[m.User], chars: p.End - p.Start, byPerson: byPerson}
				if worth.Used = 0; slices.Contains(needs[1-half], i) {
					worth.Used = 1
				}
				parts := worth.Parts(asked[m.User])
				copy(e.values[:], slices.Concat(p.Features[:], parts[:]))
				// Most of a history is an assistant's, all alike; its openings are enough.
				if byPerson || i == 0 || e.asked {
					examples = append(examples, e)
				}
			}
		}
	}
	return examples
}

// bestPassage returns the passage that shares the most terms with a question's answer, and then with the question.
func bestPassage(message string, passages []importance.Passage, q bench.Question) int {
	best, most := 0, -1
	for i, p := range passages {
		terms := each.Set(text.ContentTerms(message[p.Start:p.End]))
		shared := func(s string) int {
			return each.Count(text.ContentTerms(s), func(term string) bool { return terms[term] })
		}
		score := 2*shared(q.Answer) + shared(q.Text)
		if score > most {
			best, most = i, score
		}
	}
	return best
}
