// Fitimportance refits the weights of importance to labelled sets, by logistic
// regression on whether a passage is the evidence for a question. The learned
// reader reads every message, so run it again whenever that is trained anew.
//
//	go run ./tools/fitimportance -out consolidation/importance/weights.json SET...
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader"
)

func main() {
	out := flag.String("out", "", "the `file` to write the weights to (default: stdout)")
	flag.Parse()
	if err := run(*out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "fitimportance:", err)
		os.Exit(1)
	}
}

func run(out string, paths []string) error {
	if len(paths) == 0 {
		return errors.New("name at least one labelled set, as `remrag eval` reads them")
	}
	learned := reader.NewLearned(embed.LocalConfig{Dir: os.Getenv("REMRAG_MODEL_DIR"), CacheDir: os.Getenv("REMRAG_MODEL_CACHE")})
	var all []example
	for n, path := range paths {
		set, err := bench.Read(path)
		if err != nil {
			return err
		}
		turns := turnsOf(set)
		readings, err := learned.Read(context.Background(), turns)
		if err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		examples := examplesOf(set, turns, readings, n)
		if !slices.ContainsFunc(examples, func(e example) bool { return e.asked }) {
			return fmt.Errorf("%s: no question has evidence", path)
		}
		all = append(all, examples...)
	}
	scores := make([]float64, len(all))
	for fold := range folds {
		weights := fit(each.Where(all, func(e example) bool { return e.fold != fold }), len(paths))
		for i, e := range all {
			if e.fold == fold {
				scores[i] = e.unprompted(weights)
			}
		}
	}
	for n, path := range paths {
		fmt.Fprintf(os.Stderr, "%s: on held-out users, the weaker half of people's text holds %.1f%% of their evidence\n", path, 100*lostInHalf(all, scores, n))
	}
	body, err := json.MarshalIndent(modelOf(fit(all, len(paths))), "", " ")
	if err != nil {
		return err
	}
	if body = append(body, '\n'); out == "" {
		_, err = os.Stdout.Write(body)
		return err
	}
	return os.WriteFile(out, body, 0o600)
}

func modelOf(weights []float64) importance.Model {
	round := func(x float64) float64 { return math.Round(1000*x) / 1000 }
	model := importance.Model{Content: map[string]float64{}, Parts: map[string]float64{}}
	for i, name := range importance.FeatureNames {
		model.Content[name] = round(weights[i])
	}
	for i, name := range importance.PartNames {
		model.Parts[name] = round(weights[importance.NumFeatures+i])
	}
	model.Parts[importance.PartNames[importance.PartContent]] = 1 // its features have the weights
	return model
}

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
