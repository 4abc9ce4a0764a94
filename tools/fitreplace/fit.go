package main

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/rem-rag/remrag/internal/claims"
)

// The ridge penalties, chosen by cross-validation.
var (
	pairPenalty  = 0.15
	cuePenalty   = 0.6
	probePenalty = 0.5
	// relatedCuePenalty is high because whether two claims are about one matter
	// should depend on the pair, and hardly on either alone.
	relatedCuePenalty = 10.0
)

// inputs returns a pair's features, then with probes both of its unit vectors.
func inputs(p pair, probes bool) []float64 {
	x := []float64{1}
	for _, f := range p.features {
		x = append(x, float64(f))
	}
	if probes {
		for _, vector := range [][]int8{p.old.vector, p.later.vector} {
			start := len(x)
			for _, v := range vector {
				x = append(x, float64(v))
			}
			floats.Scale(1/floats.Norm(x[start:], 2), x[start:])
		}
	}
	return x
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// A regression tells replaced pairs from those with another label.
type regression struct {
	probes  bool
	weights []float64 // in the order of inputs
}

func (r regression) chance(p pair) float64 {
	return sigmoid(floats.Dot(r.weights, inputs(p, r.probes)))
}

func regress(pairs []pair, against label, probes bool, cuePenalty float64) (regression, error) {
	var xs [][]float64
	var signs []float64
	for _, p := range pairs {
		if p.features != nil && (p.label == replaced || p.label == against) {
			xs = append(xs, inputs(p, probes))
			signs = append(signs, map[bool]float64{true: 1, false: -1}[p.label == replaced])
		}
	}
	penalties := slices.Repeat([]float64{probePenalty}, len(xs[0]))
	penalties[0] = 0.001
	for i, name := range claims.FeatureNames() {
		if penalties[i+1] = pairPenalty; strings.Contains(name, ": ") {
			penalties[i+1] = cuePenalty
		}
	}
	problem := optimize.Problem{
		Func: func(w []float64) (loss float64) {
			for i, x := range xs {
				loss += math.Log1p(math.Exp(-signs[i] * floats.Dot(w, x)))
			}
			for i, penalty := range penalties {
				loss += penalty * w[i] * w[i] / 2
			}
			return loss
		},
		Grad: func(grad, w []float64) {
			floats.MulTo(grad, penalties, w)
			for i, x := range xs {
				floats.AddScaled(grad, -signs[i]*sigmoid(-signs[i]*floats.Dot(w, x)), x)
			}
		},
	}
	result, err := optimize.Minimize(problem, make([]float64, len(penalties)), &optimize.Settings{GradientThreshold: 0.01}, &optimize.LBFGS{})
	if err != nil {
		return regression{}, err
	}
	return regression{probes: probes, weights: result.X}, nil
}

func (r regression) stage() claims.Stage {
	rounded := make([]float32, len(r.weights))
	for i, w := range r.weights {
		rounded[i] = float32(math.Round(w*1000) / 1000)
	}
	names := claims.FeatureNames()
	s := claims.Stage{Bias: rounded[0], Features: map[string]float32{}}
	for i, name := range names {
		if rounded[i+1] != 0 {
			s.Features[name] = rounded[i+1]
		}
	}
	if rest := rounded[1+len(names):]; r.probes {
		s.OldProbe, s.NewProbe = rest[:claims.ProbeWidth], rest[claims.ProbeWidth:]
	}
	return s
}

type model struct{ related, replaces regression }

func fit(pairs []pair, withVectors bool) (m model, err error) {
	if m.related, err = regress(pairs, unrelated, false, relatedCuePenalty); err != nil {
		return m, err
	}
	m.replaces, err = regress(pairs, compatible, withVectors, cuePenalty)
	return m, err
}

func (m model) chance(p pair) float64 {
	if p.features == nil {
		return 0
	}
	return m.related.chance(p) * m.replaces.chance(p)
}

const folds = 6

// crossValidate gives each pair the chance from a model that never saw its persona.
func crossValidate(pairs []pair, withVectors bool) ([]float64, error) {
	chances := make([]float64, len(pairs))
	for fold := range folds {
		held := func(p pair) bool { return p.persona%folds == fold }
		m, err := fit(slices.DeleteFunc(slices.Clone(pairs), held), withVectors)
		if err != nil {
			return nil, err
		}
		for i, p := range pairs {
			if held(p) {
				chances[i] = m.chance(p)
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

// rates returns the percentage of replacements caught, and the number of true
// statements closed for every hundred compatible pairs.
func rates(pairs []pair, chances []float64, threshold float64) (caught, wrong float64) {
	var hits, totals [replaced + 1]float64
	for i, isClosed := range closed(pairs, chances, threshold) {
		totals[pairs[i].label]++
		if isClosed {
			hits[pairs[i].label]++
		}
	}
	return 100 * hits[replaced] / totals[replaced], 100 * (hits[compatible] + hits[unrelated]) / totals[compatible]
}
