package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// budget is the characters that every system may fill: a query's default.
const budget = 2000

// offered is how many memories each system may choose from, which is enough to fill the budget.
const offered = 30

// A Comparison is remrag beside retrieval from the raw chat.
type Comparison struct {
	MaxChars int `json:"max_chars"`
	// Systems names the columns of Scores. The first is remrag.
	Systems  []string  `json:"systems"`
	Scores   []Score   `json:"scores"`
	Examples []Example `json:"examples"`
}

// A Score counts the questions of one topic that each system got right.
type Score struct {
	Topic     string `json:"topic"`
	Questions int    `json:"questions"`
	Right     []int  `json:"right"`
}

// An Example is the first question of a topic that remrag gets right and the best
// baseline does not. Failing that, it is the first that remrag gets right, or else the first.
type Example struct {
	Topic    string `json:"topic"`
	Question string `json:"question"`
	// Replies are remrag's, then that of the baseline with the best total.
	Replies []Reply `json:"replies"`
}

// A Reply is the block that one system gave.
type Reply struct {
	System  string `json:"system"`
	Right   bool   `json:"right"`
	Verdict string `json:"verdict"`
	Lines   []Line `json:"lines"`
}

// A Line is one line of a block.
type Line struct {
	Text string `json:"text"`
	// Needed is true if it quotes what the question needs.
	Needed bool `json:"needed,omitempty"`
	// Stale is true if it gives a replaced statement as current.
	Stale bool `json:"stale,omitempty"`
	// Outdated is true if it gives a replaced statement, and says so.
	Outdated bool `json:"outdated,omitempty"`
}

// A topic groups the generator's kinds of question.
type topic struct {
	name  string
	kinds []string
}

func topics() []topic {
	return []topic{
		{"Facts that changed", []string{"update", "contradiction"}},
		{"Preferences", []string{"preference"}},
		{"Chains of facts", []string{"multi-hop"}},
		{"Workflows", []string{"workflow"}},
		{"Rules", []string{"rule"}},
		{"Details and dates", []string{"detail", "temporal", "unchanged"}},
		{"Needs no memory", []string{"offtopic"}},
	}
}

func compare(ctx context.Context, e *engine.Engine, set *bench.Set, progress memory.Progress) (Comparison, error) {
	c := Comparison{MaxChars: budget}
	progress(Comparing, 0, int64(len(set.Questions)))
	baselines, err := bench.Baselines(ctx, set.Messages, e.Embedder())
	if err != nil {
		return c, err
	}
	systems := append([]bench.System{{Name: "remrag", Query: e.Query}}, baselines...)
	c.Systems = each.Map(systems, func(s bench.System) string { return s.Name })
	judge, asked := bench.NewJudge(set), 0
	total := Score{Topic: "All", Right: make([]int, len(systems))}
	var byTopic [][]Example
	for _, t := range topics() {
		score := Score{Topic: t.name, Right: make([]int, len(systems))}
		var examples []Example
		for _, q := range set.Questions {
			if !slices.Contains(t.kinds, q.Kind) {
				continue
			}
			replies, err := ask(ctx, judge, systems, q)
			if err != nil {
				return c, err
			}
			examples = append(examples, Example{Topic: t.name, Question: q.Text, Replies: replies})
			score.add(replies)
			total.add(replies)
			asked++
			progress(Comparing, int64(asked), int64(len(set.Questions)))
		}
		if score.Questions > 0 {
			c.Scores, byTopic = append(c.Scores, score), append(byTopic, examples)
		}
	}
	c.Scores = append(c.Scores, total)
	rival := 1 + slices.Index(total.Right[1:], slices.Max(total.Right[1:]))
	c.Examples = each.Map(byTopic, func(examples []Example) Example { return telling(examples, rival) })
	return c, nil
}

// telling picks a topic's [Example], and leaves it the replies of remrag and its rival.
func telling(examples []Example, rival int) Example {
	i := slices.IndexFunc(examples, func(e Example) bool { return e.Replies[0].Right && !e.Replies[rival].Right })
	if i < 0 {
		i = max(0, slices.IndexFunc(examples, func(e Example) bool { return e.Replies[0].Right }))
	}
	example := examples[i]
	example.Replies = []Reply{example.Replies[0], example.Replies[rival]}
	return example
}

func (s *Score) add(replies []Reply) {
	s.Questions++
	for i, reply := range replies {
		if reply.Right {
			s.Right[i]++
		}
	}
}

func ask(ctx context.Context, judge *bench.Judge, systems []bench.System, q bench.Question) (replies []Reply, err error) {
	query := q.Query()
	query.MaxChars, query.K = budget, offered
	for _, system := range systems {
		answer, err := system.Query(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("ask %s: %w", system.Name, err)
		}
		reply := Reply{System: system.Name, Lines: []Line{}}
		reply.Right, reply.Verdict = verdict(judge.Score(q, answer))
		for text := range strings.Lines(answer.Prompt) {
			figures := judge.Score(q, memory.Answer{Prompt: text})
			marked := judge.Score(q, memory.Answer{Prompt: strings.Replace(text, "[outdated", "", 1)})
			reply.Lines = append(reply.Lines, Line{
				Text:     strings.TrimSuffix(text, "\n"),
				Needed:   figures["kept"]+figures["in_block"] > 0 || len(q.Steps) > 0 && reply.Right && strings.Contains(text, q.Steps[0]),
				Stale:    figures["stale"] > 0,
				Outdated: marked["stale"] > figures["stale"],
			})
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

// verdict reads the figures of [bench.Judge.Score]. Only a whole answer is right.
func verdict(figures map[string]float64) (right bool, why string) {
	steps, workflow := figures["steps"]
	quiet, offTopic := figures["quiet"]
	found := figures["kept"] + figures["in_block"]
	switch {
	case quiet == 1:
		return true, "recalls nothing"
	case offTopic:
		return false, "recalls what is not needed"
	case workflow && steps == 1:
		return true, "gives the steps in order"
	case workflow && steps > 0:
		return false, "has some steps wrong"
	case workflow:
		return false, "gives no steps"
	case figures["stale"] > 0:
		return false, "gives an old statement as current"
	case found == 1:
		return true, "holds what is needed"
	case found > 0:
		return false, "holds only part of what is needed"
	}
	return false, "misses what is needed"
}
