// Command fitreplace fits the model that decides whether one claim replaces
// another, prints its cross-validated rates, and writes its weights. Run it from
// the repository's root after changing the pairs, the cues or the features:
//
//	go run ./tools/fitreplace -chats messages.jsonl.gz
//
// The chats teach it that most talk about one topic replaces nothing. The
// weights in the repository used the histories of 42 users of LongMemEval-S (Wu
// et al. 2024, MIT licence), as gzipped JSON Lines of messages, without labels.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/rem-rag/remrag/internal/claims"
	"github.com/rem-rag/remrag/internal/embed"
	"github.com/rem-rag/remrag/memory"
)

func main() {
	out := flag.String("out", "internal/claims/weights.json", "where to write the weights")
	mistakes := flag.Bool("mistakes", false, "list the pairs that cross-validation gets wrong, with vectors")
	chats := flag.String("chats", "", "gzipped JSON Lines of ordinary conversations (required)")
	flag.Parse()
	if err := run(embed.NewLocal(embed.LocalConfig{}), *chats, *out, *mistakes); err != nil {
		fmt.Fprintln(os.Stderr, "fitreplace:", err)
		os.Exit(1)
	}
}

// The chances from which a claim counts as replaced.
const wordsThreshold, vectorsThreshold = 0.45, 0.35

func run(embedder memory.Embedder, chatsFile, out string, mistakes bool) error {
	if chatsFile == "" {
		return errors.New("give -chats: a model fitted without any closes far too much")
	}
	chats, err := readChats(context.Background(), embedder, chatsFile)
	if err != nil {
		return err
	}
	personas, err := readPersonas()
	if err != nil {
		return err
	}
	if err := embedAll(context.Background(), embedder, personas); err != nil {
		return err
	}
	weights := claims.Weights{Features: claims.FeatureNames()}
	if weights.Words, err = train(personas, chats, false, wordsThreshold, false); err != nil {
		return err
	}
	if weights.Vectors, err = train(personas, chats, true, vectorsThreshold, mistakes); err != nil {
		return err
	}
	content, err := json.Marshal(weights)
	if err != nil {
		return err
	}
	content = bytes.ReplaceAll(content, []byte("},"), []byte("},\n"))
	return os.WriteFile(out, append(content, '\n'), 0o644)
}

func train(personas, chats []persona, withVectors bool, threshold float64, mistakes bool) (claims.Model, error) {
	pairs := append(makePairs(personas, withVectors), chatPairs(chats, withVectors)...)
	chances, err := crossValidate(pairs)
	if err != nil {
		return claims.Model{}, err
	}
	var counts [replaced + 1]int
	for _, p := range pairs {
		counts[p.label]++
	}
	fmt.Printf("vectors: %t; %d replacing, %d compatible and %d unrelated pairs, and %d from chats\n",
		withVectors, counts[replaced], counts[compatible], counts[unrelated], counts[chatter])
	for _, at := range []float64{0.2, 0.3, 0.4, 0.5, 0.6, 0.7} {
		caught, wrong, inChats := rates(pairs, chances, at)
		fmt.Printf("  from %.2f: %.1f%% caught, %.1f%% wrongly closed, %.1f%% closed in chats\n", at, caught, wrong, inChats)
	}
	for i, isClosed := range closed(pairs, chances, threshold) {
		if p := pairs[i]; mistakes && isClosed != (p.label == replaced) {
			fmt.Printf("%s %.2f  %s | %s\n", [...]string{"unrelated", "chatter", "compatible", "replaced"}[p.label], chances[i], p.old.text, p.later.text)
		}
	}
	m, err := fit(pairs)
	m.Threshold = float32(threshold)
	return m, err
}
