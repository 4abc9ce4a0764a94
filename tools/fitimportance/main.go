// Fitimportance refits the weights of importance to labelled sets, by logistic
// regression on whether a passage is the evidence for a question. The learned
// reader reads every message, so run it again whenever that is trained anew.
//
//	go run ./tools/fitimportance -out consolidation/importance/weights.json SET...
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/consolidation/importance"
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
		weights := fit(slices.DeleteFunc(slices.Clone(all), func(e example) bool { return e.fold == fold }), len(paths))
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
