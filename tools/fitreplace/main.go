// Command fitreplace fits the model that decides whether one claim replaces
// another, prints its cross-validated rates, and writes its weights. Run it from
// the repository's root after changing the pairs, the cues or the features:
//
//	go run ./tools/fitreplace
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"

	"github.com/rem-rag/remrag/internal/claims"
	"github.com/rem-rag/remrag/internal/embed"
)

func main() {
	out := flag.String("out", "internal/claims/weights.json", "where to write the weights")
	mistakes := flag.Bool("mistakes", false, "list the pairs that cross-validation gets wrong, with vectors")
	flag.Float64Var(&pairPenalty, "pp", pairPenalty, "")
	flag.Float64Var(&cuePenalty, "cp", cuePenalty, "")
	flag.Float64Var(&probePenalty, "vp", probePenalty, "")
	flag.Parse()
	if err := run(*out, *mistakes); err != nil {
		fmt.Fprintln(os.Stderr, "fitreplace:", err)
		os.Exit(1)
	}
}

// The chances from which a claim counts as replaced.
const wordsThreshold, vectorsThreshold = 0.5, 0.45

func run(out string, mistakes bool) error {
	personas, err := readPersonas()
	if err != nil {
		return err
	}
	if err := embedAll(context.Background(), embed.NewLocal(embed.LocalConfig{}), personas); err != nil {
		return err
	}
	var weights claims.Weights
	if weights.Words, err = train(personas, false, wordsThreshold, false); err != nil {
		return err
	}
	if weights.Vectors, err = train(personas, true, vectorsThreshold, mistakes); err != nil {
		return err
	}
	content, err := json.MarshalIndent(weights, "", " ")
	if err != nil {
		return err
	}
	content = regexp.MustCompile(`\n +(-?\d)`).ReplaceAll(content, []byte("$1")) // a probe on one line
	return os.WriteFile(out, append(content, '\n'), 0o644)
}

func train(personas []persona, withVectors bool, threshold float64, mistakes bool) (claims.Model, error) {
	pairs := makePairs(personas, withVectors)
	chances, err := crossValidate(pairs, withVectors)
	if err != nil {
		return claims.Model{}, err
	}
	var counts [replaced + 1]int
	for _, p := range pairs {
		counts[p.label]++
	}
	fmt.Printf("vectors: %t; %d replacing, %d compatible and %d unrelated pairs\n", withVectors, counts[replaced], counts[compatible], counts[unrelated])
	for _, at := range []float64{0.2, 0.3, 0.4, 0.5, 0.6, 0.7} {
		caught, wrong := rates(pairs, chances, at)
		fmt.Printf("  from %.2f: %.1f%% caught, %.1f%% wrongly closed\n", at, caught, wrong)
	}
	for i, isClosed := range closed(pairs, chances, threshold) {
		if p := pairs[i]; mistakes && isClosed != (p.label == replaced) {
			fmt.Printf("%s %.2f  %s | %s\n", [...]string{"unrelated", "compatible", "replaced"}[p.label], chances[i], p.old.text, p.later.text)
		}
	}
	m, err := fit(pairs, withVectors)
	if err != nil {
		return claims.Model{}, err
	}
	return claims.Model{Threshold: float32(threshold), Related: m.related.stage(), Replaces: m.replaces.stage()}, nil
}
