package main

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rem-rag/remrag/consolidation/importance"
)

// least holds the weights below which a part may not be fitted. Questions that
// were written about a finished history cannot show all that these are worth in use.
var least = importance.Parts{
	importance.PartRecurrence: 0.5, importance.PartUtility: 3, importance.PartRecency: 0.1,
	importance.PartConfidence: 0.1, importance.PartFuture: 0.5,
}

const (
	ridge  = 2
	rounds = 12
	// pinned is a ridge that holds a weight in place.
	pinned = 1e9
)

// fit returns the weights, by Newton's method. Sets differ in how many questions
// they ask, so each but the first has an intercept of its own, which is dropped.
func fit(examples []example, sets int) []float64 {
	size := width + sets - 1
	prior, stiffness := make([]float64, size), slices.Repeat([]float64{ridge}, size)
	for {
		weights, settled := newton(examples, prior, stiffness), true
		for part, bound := range least {
			if i := importance.NumFeatures + part; bound > 0 && weights[i] < bound && stiffness[i] != pinned {
				prior[i], stiffness[i], settled = bound, pinned, false
			}
		}
		if settled {
			return weights[:width]
		}
	}
}

func newton(examples []example, prior, stiffness []float64) []float64 {
	size := len(prior)
	weights, x := slices.Clone(prior), make([]float64, size)
	for range rounds {
		gradient, hessian := make([]float64, size), mat.NewSymDense(size, nil)
		for i := range size {
			gradient[i] = stiffness[i] * (weights[i] - prior[i])
			hessian.SetSym(i, i, stiffness[i])
		}
		for _, e := range examples {
			clear(x)
			if copy(x, e.values[:]); e.set > 0 {
				x[width+e.set-1] = 1
			}
			p := 1 / (1 + math.Exp(-floats.Dot(weights, x)))
			hessian.SymRankOne(hessian, p*(1-p), mat.NewVecDense(size, x))
			if e.asked {
				p--
			}
			floats.AddScaled(gradient, p, x)
		}
		var step mat.VecDense
		_ = step.SolveVec(hessian, mat.NewVecDense(size, gradient)) // the ridge keeps it solvable
		floats.Sub(weights, step.RawVector().Data)
	}
	return weights
}

// unprompted returns an example's logit without any feedback.
func (e example) unprompted(weights []float64) float64 {
	e.values[importance.NumFeatures+importance.PartUtility] = 0
	return floats.Dot(weights, e.values[:])
}

// lostInHalf returns the share of one set's evidence that lies in the lower scored half of people's text.
func lostInHalf(all []example, scores []float64, set int) float64 {
	var order []int
	var chars, evidence, lost float64
	for i, e := range all {
		if e.set == set && e.byPerson {
			order, chars = append(order, i), chars+float64(e.chars)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[a], scores[b]) })
	left := chars / 2
	for _, i := range order {
		if left -= float64(all[i].chars); all[i].asked {
			if evidence++; left > 0 {
				lost++
			}
		}
	}
	return lost / max(evidence, 1)
}
