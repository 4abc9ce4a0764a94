package main

import (
	"fmt"
	"io"
	"math"

	"github.com/rem-rag/remrag/internal/model/rank"
)

const (
	// chanceDepth is how many of a query's best candidates the chances are fitted on.
	chanceDepth = 40
	// strangerEvery is how often a question is also put to a stranger.
	strangerEvery = 3
	chancePenalty = 0.0005
)

// toStrangers puts some of each set's questions to a user of another set, whose
// history is taken to hold no answer. Labelled questions alone would teach that there always is one.
func toStrangers(sets []*set) (strange []*question) {
	for i, s := range sets {
		for n := 0; n < len(s.questions) && len(sets) > 1; n += strangerEvery {
			other := sets[(i+1+n/strangerEvery%(len(sets)-1))%len(sets)]
			q := *other.questions[n%len(other.questions)]
			q.Text, q.Evidence, q.Stale = s.questions[n].Text, nil, nil
			strange = append(strange, &q)
		}
	}
	return strange
}

func sigmoid(logit float64) float64 { return 1 / (1 + math.Exp(-logit)) }

// fitChances finds the logistic model under which the candidates' labels are likeliest.
func fitChances(examples []example) map[rank.Intent]*rank.Values {
	w := minimize(func(x []float64) (float64, []float64) { return chanceObjective(x, examples) })
	return w.rounded()
}

func chanceObjective(x []float64, examples []example) (loss float64, gradient []float64) {
	w, slope, total := unpack(x), byIntent{}, totalWeight(examples)
	for _, e := range examples {
		for i, row := range e.rows {
			sign := 1.0
			if i >= e.answers {
				sign = -1
			}
			margin := sign * row.dot(&w[e.intent])
			loss += e.weight / total * (max(-margin, 0) + math.Log1p(math.Exp(-math.Abs(margin))))
			row.addTo(&slope[e.intent], -e.weight/total*sign*sigmoid(-margin))
		}
	}
	gradient = make([]float64, numParameters)
	for i := range slope {
		for f := range rank.NumFeatures {
			loss += chancePenalty * x[own(i, f)] * x[own(i, f)]
			gradient[f] += slope[i][f]
			gradient[own(i, f)] = slope[i][f] + 2*chancePenalty*x[own(i, f)]
		}
	}
	return loss, gradient
}

// printCalibration shows how often the candidates with each chance are answers, each under the weights that left its user out.
func printCalibration(w io.Writer, stage rank.Stage, examples []example, trials []rank.Model) {
	bands := [...]float64{0.01, 0.03, 0.1, 0.3, 0.6, 1}
	var count, said, right [len(bands)]float64
	for _, e := range examples {
		var fitted weights
		for f, value := range trials[e.fold][stage][rank.Intents[e.intent]] {
			fitted[f] = float64(value)
		}
		for i, row := range e.rows {
			chance, band := sigmoid(row.dot(&fitted)), 0
			for chance > bands[band] {
				band++
			}
			if count[band], said[band] = count[band]+1, said[band]+chance; i < e.answers {
				right[band]++
			}
		}
	}
	for i, n := range count {
		if n > 0 {
			fmt.Fprintf(w, "  %6.0f candidates with a mean score of %.3f: %.3f are answers\n", n, said[i]/n, right[i]/n)
		}
	}
}
