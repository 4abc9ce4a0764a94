package main

import (
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"gonum.org/v1/gonum/optimize"
)

const (
	// The penalties on the squares of the shared weights, and of what each
	// intent adds to them.
	sharedPenalty = 0.001
	intentPenalty = 0.001
	// signPenalty keeps a better match from ever lowering a score.
	signPenalty = 10
	// labelNoise is the chance below which an answer stops pulling at the
	// weights: some labels are wrong, and some answers beyond any feature.
	labelNoise = 0.003
	iterations = 80
)

// fixed holds the weights that are set by design. Labelled questions about one
// history cannot show what importance should be worth, and few need a chain of edges. Sets that
// plant their evidence put it at a session's start, and so overrate an opening.
var fixed = map[rank.Feature]float64{rank.Strength: 2.5, rank.Summary: 2, rank.Outdated: -0.3, rank.Linked: 3, rank.Opening: 0.8}

// expected holds where the penalty draws a weight, if not to zero. These
// features apply to few questions, too few to learn their worth from nothing.
var expected = weights{rank.AssistantAsked: 2, rank.Latest: 1, rank.Attribute: 1.5}

// An example is the candidates of one question, with its answers marked.
type example struct {
	fold    int
	intent  int // its place in rank.Intents
	weight  float64
	rows    []sparse
	answers int // the first rows
}

func totalWeight(examples []example) float64 {
	return each.Sum(examples, func(e example) float64 { return e.weight })
}

// sparse holds the features of a candidate that are not zero.
type sparse []struct {
	feature rank.Feature
	value   float64
}

func (row sparse) dot(w *weights) (sum float64) {
	for _, cell := range row {
		sum += w[cell.feature] * cell.value
	}
	return sum
}

func (row sparse) addTo(slope *weights, step float64) {
	for _, cell := range row {
		slope[cell.feature] += step * cell.value
	}
}

// newExample marks a question's answers. Each set weighs by the square root of
// its size, so that a small one is still heard.
func newExample(q *question, list rank.List) example {
	e := example{fold: q.fold, intent: slices.Index(rank.Intents[:], list.Intent), weight: 1 / math.Sqrt(float64(len(q.set.questions)))}
	var answers, others []sparse
	for _, c := range list.Candidates {
		var row sparse
		for f, value := range c.Values {
			if value != 0 {
				row = append(row, sparse{{rank.Feature(f), float64(value)}}...)
			}
		}
		if slices.Contains(q.Evidence, c.ID) {
			answers = append(answers, row)
		} else if !slices.Contains(q.Stale, c.ID) {
			others = append(others, row)
		}
	}
	e.rows, e.answers = append(answers, others...), len(answers)
	return e
}

type weights [rank.NumFeatures]float64

// pin sets the fixed weights. The second pass has them through the first.
func (w *weights) pin(stage rank.Stage) {
	for f, value := range fixed {
		if w[f] = value; stage == rank.Deep {
			w[f] = 0
		}
	}
}

// byIntent holds weights for each of rank.Intents.
type byIntent [len(rank.Intents)]weights

// The parameters are the shared weights, then what each intent adds.
const numParameters = (1 + len(rank.Intents)) * int(rank.NumFeatures)

func own(intent int, f rank.Feature) int { return (intent+1)*int(rank.NumFeatures) + int(f) }

func unpack(x []float64) (w byIntent) {
	for i := range w {
		for f := range rank.NumFeatures {
			w[i][f] = x[f] + x[own(i, f)]
		}
	}
	return w
}

func (w *byIntent) rounded() map[rank.Intent]*rank.Values {
	values := map[rank.Intent]*rank.Values{}
	for i, intent := range rank.Intents {
		values[intent] = new(rank.Values)
		for f, value := range w[i] {
			values[intent][f] = float32(math.Round(value*1000) / 1000)
		}
	}
	return values
}

func minimize(objective func(x []float64) (float64, []float64)) byIntent {
	var lastX, lastGradient []float64
	var lastLoss float64
	evaluate := func(x []float64) {
		if !slices.Equal(x, lastX) {
			lastX = slices.Clone(x)
			lastLoss, lastGradient = objective(x)
		}
	}
	problem := optimize.Problem{
		Func: func(x []float64) float64 { evaluate(x); return lastLoss },
		Grad: func(gradient, x []float64) { evaluate(x); copy(gradient, lastGradient) },
	}
	// An error means that the line search could gain no more; the result is still the best point.
	result, _ := optimize.Minimize(problem, make([]float64, numParameters), &optimize.Settings{MajorIterations: iterations}, &optimize.LBFGS{})
	return unpack(result.X)
}

// fit finds the weights under which each answer best wins a softmax against the
// candidates that are not answers.
func fit(stage rank.Stage, examples []example) map[rank.Intent]*rank.Values {
	examples = slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.answers == 0 || e.answers == len(e.rows) })
	w := minimize(func(x []float64) (float64, []float64) { return objective(stage, x, examples) })
	for i := range w {
		w[i].pin(stage)
		for f := range rank.NumFeatures {
			if f.IsMatch() && stage != rank.Deep {
				w[i][f] = max(w[i][f], 0)
			}
		}
	}
	return w.rounded()
}

func objective(stage rank.Stage, x []float64, examples []example) (float64, []float64) {
	w, slope := unpack(x), byIntent{}
	for i := range w {
		w[i].pin(stage)
	}
	loss, total := 0.0, totalWeight(examples)
	var odds []float64
	for _, e := range examples {
		odds = slices.Grow(odds[:0], len(e.rows))[:len(e.rows)]
		loss += e.loss(&w[e.intent], &slope[e.intent], odds, e.weight/total/float64(e.answers))
	}
	gradient := make([]float64, numParameters)
	for f := range rank.NumFeatures {
		if _, pinned := fixed[f]; pinned {
			continue
		}
		penalty, stray := 1.0, x[f]-expected[f]
		if stage == rank.Deep && f < rank.FirstPass {
			penalty, stray = 10, x[f] // corrections to the first pass should be small
		}
		loss += penalty * sharedPenalty * stray * stray
		gradient[f] = 2 * penalty * sharedPenalty * stray
		for i := range w {
			if f.IsMatch() && stage != rank.Deep && w[i][f] < 0 {
				loss += signPenalty * w[i][f] * w[i][f]
				slope[i][f] += 2 * signPenalty * w[i][f]
			}
			loss += penalty * intentPenalty * x[own(i, f)] * x[own(i, f)]
			gradient[f] += slope[i][f]
			gradient[own(i, f)] = slope[i][f] + 2*penalty*intentPenalty*x[own(i, f)]
		}
	}
	return loss, gradient
}

// loss returns the example's weighted loss, and adds its gradient to slope.
func (e example) loss(w, slope *weights, odds []float64, weight float64) float64 {
	for i, row := range e.rows {
		odds[i] = row.dot(w)
	}
	top, others := slices.Max(odds), math.SmallestNonzeroFloat64
	for i := range odds {
		if odds[i] = math.Exp(odds[i] - top); i >= e.answers {
			others += odds[i]
		}
	}
	var loss, pull float64
	for i, row := range e.rows {
		if i < e.answers {
			p := odds[i] / (odds[i] + others)
			loss -= weight * math.Log(p+labelNoise)
			step := weight * p * (1 - p) / (p + labelNoise)
			pull += step
			row.addTo(slope, -step)
		} else if step := pull * odds[i] / others; step >= pull*1e-5 {
			row.addTo(slope, step)
		}
	}
	return loss
}
