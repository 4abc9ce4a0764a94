package bench

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// leastEvidence is the least k of a query. A block may hold more than the sources that count for recall.
const leastEvidence = 30

// An exam is one set's questions, which each system sits in turn.
type exam struct {
	Options
	set    *Set
	judge  *Judge
	grader *grader // nil without an LLM
	report *Report
	// historyChars is the length of each user's whole history as a prompt.
	historyChars map[string]int
	// heldOut is the weights that were fitted without each user.
	heldOut   map[string]rank.Model
	tokenizer *codec.Codec
	tokens    map[string]int // by line, since blocks share many
}

func newExam(set *Set, o Options) (x *exam, err error) {
	x = &exam{
		Options: o, set: set, judge: NewJudge(set), tokenizer: codec.NewO200kBase(),
		historyChars: map[string]int{}, heldOut: map[string]rank.Model{}, tokens: map[string]int{},
	}
	x.judge.K = o.K
	for _, m := range set.Messages {
		x.historyChars[m.User] += utf8.RuneCountInString(rawLine(m)) + 1
	}
	x.report = &Report{
		Set: set.Name, Synthetic: set.Synthetic, Users: len(x.historyChars), Messages: len(set.Messages), Questions: len(set.Questions),
		K: o.K, MaxChars: o.MaxChars, Effort: string(o.Effort), SleepDays: o.SleepDays,
	}
	if err := x.findFolds(); err != nil {
		return nil, err
	}
	if x.grader, err = newGrader(o, set); x.grader != nil {
		x.report.Grading = &x.grader.Grading
	}
	return x, err
}

// findFolds looks up, by name, the users that the ranking was fitted on.
func (x *exam) findFolds() error {
	folds, err := rank.Folds()
	if err != nil {
		return err
	}
	if x.HeldOut && (len(folds) == 0 || len(folds[0].Model) != len(rank.Default())) {
		return memory.Errorf(memory.ErrUnavailable, "held-out", "this build lacks weights that leave users out; refit all stages with tools/fit")
	}
	for _, fold := range folds {
		for _, user := range fold.Users {
			switch {
			case x.historyChars[user] == 0:
			case x.HeldOut:
				x.heldOut[user] = fold.Model
			default:
				x.report.FittedUsers++
			}
		}
	}
	return nil
}

func (x *exam) warn(format string, args ...any) {
	x.report.Warnings = each.AppendNew(x.report.Warnings, fmt.Sprintf(format, args...))
}

// A paper is one system's reply to one question, as a line of [Options.Blocks].
type paper struct {
	Set     string             `json:"set"`
	System  string             `json:"system"`
	Asked   Question           `json:"question"`
	Block   string             `json:"block"`
	Scores  map[string]float64 `json:"scores"`
	Written string             `json:"llm_answer,omitempty"`
}

// sit puts every question to a system, and adds its row to the report.
func (x *exam) sit(ctx context.Context, group string, system System) error {
	var (
		all, retention              = tally{}, tally{}
		kinds                       = map[string]tally{}
		times                       []time.Duration
		chars, tokens, historyChars int
	)
	for i, q := range x.set.Questions {
		start := time.Now()
		reply, err := x.ask(ctx, system, q)
		if err != nil {
			return fmt.Errorf("%s, question %d: %w", system.Name, i+1, err)
		}
		times = append(times, time.Since(start))
		p := paper{Set: x.set.Name, System: system.Name, Asked: q, Block: reply.Prompt, Scores: x.judge.Score(q, reply)}
		if err := x.mark(ctx, group, i, &p); err != nil {
			return err
		}
		if kinds[q.Kind] == nil {
			kinds[q.Kind] = tally{}
		}
		all.add(p.Scores)
		kinds[q.Kind].add(p.Scores)
		if age, ok := x.preferenceAge(q); ok {
			retention.add(map[string]float64{ageName(age): p.Scores["in_block"]})
		}
		chars, tokens = chars+utf8.RuneCountInString(reply.Prompt), tokens+x.countTokens(reply.Prompt)
		historyChars += x.historyChars[q.User]
		x.Engine.Progress("asking "+system.Name, int64(i+1), int64(len(x.set.Questions)))
	}
	row := Row{
		System: system.Name, Group: group, Figures: all.figures(), Retention: retention.figures(), Kinds: map[string]map[string]Figure{},
		Chars: ratio(chars, len(times), 0), Tokens: ratio(tokens, len(times), 0), PromptCompression: ratio(historyChars, chars, 1),
		P50: percentile(times, 50), P95: percentile(times, 95),
	}
	for kind, scores := range kinds {
		row.Kinds[kind] = scores.figures()
	}
	x.report.Rows = append(x.report.Rows, row)
	return nil
}

// system is e as it is examined. It ranks for a held-out user with the weights that were fitted without them.
func (x *exam) system(name string, e *engine.Engine, without ...memory.Signal) System {
	return System{name, func(ctx context.Context, q memory.Query) (memory.Answer, error) {
		q.Without = without
		return e.WithTrial(rank.Trial{Model: x.heldOut[q.User]}).Query(ctx, q)
	}}
}

func (x *exam) ask(ctx context.Context, system System, q Question) (memory.Answer, error) {
	if err := ctx.Err(); err != nil {
		return memory.Answer{}, err
	}
	query := q.Query()
	query.K, query.MaxChars, query.Effort = max(leastEvidence, 3*x.K), x.MaxChars, x.Effort
	reply, err := system.Query(ctx, query)
	if n := utf8.RuneCountInString(reply.Prompt); err == nil && n > x.MaxChars {
		err = fmt.Errorf("a block of %d characters, over the budget of %d", n, x.MaxChars)
	}
	for _, source := range reply.Degraded {
		x.warn("some queries were degraded: %s", source)
	}
	return reply, err
}

// mark has a paper graded if it is among those to be, and writes it out.
func (x *exam) mark(ctx context.Context, group string, question int, p *paper) error {
	if x.grader != nil && group != groupAblation && x.grader.chosen[question] {
		if err := x.grader.grade(ctx, p); err != nil {
			x.warn("some answers were not graded: %v", err)
		}
	}
	if x.Blocks == nil {
		return nil
	}
	return wire.NewEncoder(x.Blocks).Encode(p)
}

// preferenceAge says how long before q its preference was last stated. A
// question is about one if its kind says so, or if it is a request with no one answer.
func (x *exam) preferenceAge(q Question) (age time.Duration, ok bool) {
	if q.Quiet || len(q.Steps) > 0 || q.Stale != nil || q.Answer != "" && !strings.Contains(q.Kind, "preference") {
		return 0, false
	}
	var last time.Time
	for _, id := range q.Evidence {
		if said := x.judge.messages[[2]string{q.User, id}].Time; said.After(last) {
			last = said
		}
	}
	return q.Time.Sub(last), true
}

func (x *exam) countTokens(block string) (n int) {
	for line := range strings.Lines(block) {
		if _, counted := x.tokens[line]; !counted {
			count, err := x.tokenizer.Count(line)
			if err != nil {
				x.warn("some lines could not be cut into tokens, and count as none")
			}
			x.tokens[line] = count
		}
		n += x.tokens[line]
	}
	return n
}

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
	p.Scores["correct"] = vec.Bit[float64](correct)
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
