package main

import (
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/model/rank"
	"gonum.org/v1/gonum/optimize"
)

const (
	// The penalties on the squares of the shared weights, and of what each
	// intent adds to them.
	sharedPenalty = 0.001
	intentPenalty = 0.003
	// signPenalty keeps a better match from ever lowering a score.
	signPenalty = 10
	// labelNoise is the chance below which an answer stops pulling at the
	// weights: some labels are wrong, and some answers beyond any feature.
	labelNoise = 0.003
	iterations = 80
)

// fixed holds the weights that are set by design. Labelled questions about one
// history cannot show what importance should be worth, and few need a chain of edges.
var fixed = map[rank.Feature]float64{rank.Strength: 2.5, rank.Summary: 2, rank.Outdated: -0.3, rank.Linked: 3}

// expected holds where the penalty draws a weight, if not to zero. These
// features apply to few questions, too few to learn their worth from nothing.
var expected = weights{rank.AssistantAsked: 1.5, rank.Latest: 1}

// An example is the candidates of one question, with its answers marked.
type example struct {
	fold    int
	request bool
	weight  float64
	rows    []sparse
	answers int // the first rows
}

// sparse holds the features of a candidate that are not zero.
type sparse []struct {
	feature rank.Feature
	value   float64
}

// newExample returns false if no answer is among the candidates. Each set
// weighs by the square root of its size, so that a small one is still heard.
func newExample(q *question, list rank.List) (example, bool) {
	e := example{fold: q.fold, request: list.Intent == rank.Request}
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
	e.weight = 1 / math.Sqrt(float64(len(q.set.questions))) / float64(len(q.Evidence))
	return e, len(answers) > 0 && len(others) > 0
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

// The parameters are the shared weights, then what questions add, then requests.
const numParameters = 3 * int(rank.NumFeatures)

func unpack(x []float64) (question, request weights) {
	for f := range rank.NumFeatures {
		question[f], request[f] = x[f]+x[rank.NumFeatures+f], x[f]+x[2*rank.NumFeatures+f]
	}
	return question, request
}

// fit finds the weights under which each answer best wins a softmax against the
// candidates that are not answers.
func fit(stage rank.Stage, examples []example) map[rank.Intent]*rank.Values {
	var lastX, lastGradient []float64
	var lastLoss float64
	evaluate := func(x []float64) {
		if !slices.Equal(x, lastX) {
			lastX = slices.Clone(x)
			lastLoss, lastGradient = objective(stage, x, examples)
		}
	}
	problem := optimize.Problem{
		Func: func(x []float64) float64 { evaluate(x); return lastLoss },
		Grad: func(gradient, x []float64) { evaluate(x); copy(gradient, lastGradient) },
	}
	// An error means that the line search could gain no more; the result is still the best point.
	result, _ := optimize.Minimize(problem, make([]float64, numParameters), &optimize.Settings{MajorIterations: iterations}, &optimize.LBFGS{})
	question, request := unpack(result.X)
	fitted := map[rank.Intent]*rank.Values{}
	for intent, w := range map[rank.Intent]*weights{rank.Question: &question, rank.Request: &request} {
		w.pin(stage)
		fitted[intent] = new(rank.Values)
		for f, value := range w {
			if rank.Feature(f).IsMatch() && stage != rank.Deep {
				value = max(value, 0)
			}
			fitted[intent][f] = float32(math.Round(value*1000) / 1000)
		}
	}
	return fitted
}

func objective(stage rank.Stage, x []float64, examples []example) (float64, []float64) {
	var w, slope [2]weights
	w[0], w[1] = unpack(x)
	w[0].pin(stage)
	w[1].pin(stage)
	var loss, total float64
	for _, e := range examples {
		total += e.weight * float64(e.answers)
	}
	var odds []float64
	for _, e := range examples {
		i := 0
		if e.request {
			i = 1
		}
		odds = slices.Grow(odds[:0], len(e.rows))[:len(e.rows)]
		loss += e.loss(&w[i], &slope[i], odds, e.weight/total)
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
			own := (i+1)*int(rank.NumFeatures) + int(f)
			loss += penalty * intentPenalty * x[own] * x[own]
			gradient[f] += slope[i][f]
			gradient[own] = slope[i][f] + 2*penalty*intentPenalty*x[own]
		}
	}
	return loss, gradient
}

// loss returns the example's weighted loss, and adds its gradient to slope.
func (e example) loss(w, slope *weights, odds []float64, weight float64) float64 {
	top := math.Inf(-1)
	for i, row := range e.rows {
		odds[i] = 0
		for _, cell := range row {
			odds[i] += w[cell.feature] * cell.value
		}
		top = max(top, odds[i])
	}
	others := math.SmallestNonzeroFloat64
	for i := range odds {
		if odds[i] = math.Exp(odds[i] - top); i >= e.answers {
			others += odds[i]
		}
	}
	var loss, pull float64
	for i, row := range e.rows {
		var step float64
		if i < e.answers {
			p := odds[i] / (odds[i] + others)
			loss -= weight * math.Log(p+labelNoise)
			step = -weight * p * (1 - p) / (p + labelNoise)
			pull -= step
		} else if step = pull * odds[i] / others; step < pull*1e-5 {
			continue
		}
		for _, cell := range row {
			slope[cell.feature] += step * cell.value
		}
	}
	return loss
}
