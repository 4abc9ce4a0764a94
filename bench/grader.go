package bench

import (
	"context"
	"time"

	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/memory"
)

// A grader has an LLM answer questions from their blocks, and judge its answers. It is its own [llm.Meter].
type grader struct {
	Grading
	client *llm.Client
	limit  int
	// chosen is the questions that are graded, the same for every system.
	chosen map[int]bool
}

// newGrader returns nil if no LLM is configured. It chooses, evenly, as many of
// the questions that have an answer as the cap on calls allows.
func newGrader(o Options, set *Set) (g *grader, err error) {
	cfg := llm.Config(o.Engine.LLM)
	g = &grader{Grading: Grading{Model: cfg.Model}, limit: cfg.Cap(), chosen: map[int]bool{}}
	if g.client, err = llm.New(cfg, g); g.client == nil {
		return nil, err
	}
	var answered []int
	for i, q := range set.Questions {
		if q.Answer != "" {
			answered = append(answered, i)
		}
	}
	callsEach := 2 * 5 // an answer and a verdict, for remrag twice and three baselines
	if o.NoBaselines {
		callsEach = 2 * 2
	}
	if g.limit < callsEach {
		return nil, memory.Errorf(memory.ErrInvalid, "llm-max-calls", "grading one question takes %d calls; allow at least that many", callsEach)
	}
	n := min(len(answered), g.limit/callsEach)
	for i := range n {
		g.chosen[answered[i*len(answered)/n]] = true
	}
	return g, nil
}

func (g *grader) grade(ctx context.Context, p *paper) (err error) {
	q := p.Asked
	if p.Written, err = g.client.Answer(ctx, p.Block, q.Text, q.Time.Format(time.DateOnly)); err != nil {
		return err
	}
	correct, err := g.client.Grade(ctx, q.Text, q.Answer, p.Written)
	if err != nil {
		return err
	}
	if p.Scores["correct"] = 0; correct {
		p.Scores["correct"] = 1
	}
	return nil
}

func (g *grader) Spend(context.Context) error {
	if g.Calls >= g.limit {
		return llm.ErrCap
	}
	g.Calls++
	return nil
}

func (g *grader) Record(_ context.Context, u llm.Usage) error {
	g.InputTokens, g.OutputTokens = g.InputTokens+u.InputTokens, g.OutputTokens+u.OutputTokens
	if u.Failure != nil {
		g.Failures++
	}
	return nil
}
