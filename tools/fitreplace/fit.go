package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/rem-rag/remrag/internal/reader/claims"
)

// sway is how much a pair of each label counts. The files give far fewer
// replacing and compatible pairs than there are of the others.
var sway = [...]float64{unrelated: 0.3, chatter: 0.05, compatible: 1, replaced: 1}

// ridge is the regression's penalty on large weights.
const ridge = 0.5

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func (p pair) target() float64 {
	if p.label == replaced {
		return 1
	}
	return 0
}

// regress fits a logistic regression over the features of the pair.
func regress(pairs []pair) (claims.Linear, error) {
	xs := make([][]float64, len(pairs))
	for i, p := range pairs {
		for _, f := range p.features[:claims.PairFeatures] {
			xs[i] = append(xs[i], float64(f))
		}
		xs[i] = append(xs[i], 5) // a large constant, so that the bias is hardly penalized
	}
	problem := optimize.Problem{
		Func: func(w []float64) float64 {
			loss := ridge * floats.Dot(w, w) / 2
			for i, p := range pairs {
				loss += sway[p.label] * math.Log1p(math.Exp((1-2*p.target())*floats.Dot(w, xs[i])))
			}
			return loss
		},
		Grad: func(grad, w []float64) {
			floats.ScaleTo(grad, ridge, w)
			for i, p := range pairs {
				floats.AddScaled(grad, sway[p.label]*(sigmoid(floats.Dot(w, xs[i]))-p.target()), xs[i])
			}
		},
	}
	result, err := optimize.Minimize(problem, make([]float64, len(xs[0])), &optimize.Settings{GradientThreshold: 0.02}, &optimize.LBFGS{})
	if err != nil {
		return claims.Linear{}, err
	}
	linear := claims.Linear{Bias: rounded(5 * result.X[claims.PairFeatures])}
	for _, w := range result.X[:claims.PairFeatures] {
		linear.Weights = append(linear.Weights, rounded(w))
	}
	return linear, nil
}

// having returns the pairs with one of these labels that a model is consulted on.
func having(pairs []pair, labels ...label) []pair {
	return slices.DeleteFunc(slices.Clone(pairs), func(p pair) bool { return p.features == nil || !slices.Contains(labels, p.label) })
}

func fit(pairs []pair) (claims.Model, error) {
	related, err := regress(having(pairs, replaced, unrelated))
	return claims.Model{Related: related, Displaces: boost(having(pairs, replaced, compatible, chatter))}, err
}

const folds = 4

// crossValidate gives each pair the chance from a model that never saw its persona.
func crossValidate(pairs []pair) ([]float64, error) {
	chances := make([]float64, len(pairs))
	for fold := range folds {
		held := func(p pair) bool { return p.persona%folds == fold }
		m, err := fit(slices.DeleteFunc(slices.Clone(pairs), held))
		if err != nil {
			return nil, err
		}
		for i, p := range pairs {
			if held(p) && p.features != nil {
				chances[i] = float64(m.Chance(p.features))
			}
		}
	}
	return chances, nil
}

// closed returns which pairs end with the earlier statement closed: as in the
// ledger, a later statement closes only its likeliest one.
func closed(pairs []pair, chances []float64, threshold float64) []bool {
	best := map[*statement]int{}
	for i, p := range pairs {
		if j, ok := best[p.later]; !ok || chances[i] > chances[j] {
			best[p.later] = i
		}
	}
	result := make([]bool, len(pairs))
	for _, i := range best {
		result[i] = chances[i] >= threshold
	}
	return result
}

// rates returns, as percentages, the replacements caught, the true statements
// closed for each compatible pair, and the pairs of chats closed.
func rates(pairs []pair, chances []float64, threshold float64) (caught, wrong, inChats float64) {
	var hits, totals [replaced + 1]float64
	for i, isClosed := range closed(pairs, chances, threshold) {
		totals[pairs[i].label]++
		if isClosed {
			hits[pairs[i].label]++
		}
	}
	return 100 * hits[replaced] / totals[replaced], 100 * (hits[compatible] + hits[unrelated]) / totals[compatible],
		100 * hits[chatter] / max(totals[chatter], 1)
}
