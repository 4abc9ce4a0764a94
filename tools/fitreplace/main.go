// Command fitreplace fits the models that decide whether one claim replaces
// another. Run it from the repository's root; docs/facts.md gives the steps.
//
// The chats teach the models that most talk about one topic replaces nothing.
// The weights in the repository used the histories of 42 users of LongMemEval-S
// (Wu et al. 2024, MIT licence), as gzipped JSON Lines of messages, without labels.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader/claims"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "fitreplace:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	chatsFile := flag.String("chats", "", "gzipped JSON Lines of ordinary conversations (required)")
	out := flag.String("out", "internal/reader/claims/weights.json", "where to write the cues' weights")
	lessons := flag.String("lessons", "", "only write the lessons for tune.py, to this file")
	set := flag.String("set", "", "with -lessons, a labelled set of changing facts; every other user is added")
	measuring := flag.Bool("measure", false, "only measure the built-in cues and reader, on the personas held out")
	mistakes := flag.Bool("mistakes", false, "list the pairs that are judged wrongly")
	flag.Parse()
	if *chatsFile == "" {
		return errors.New("give -chats: a model fitted without any closes far too much")
	}
	embedder := embed.NewLocal(embed.LocalConfig{})
	chats, err := readChats(ctx, embedder, *chatsFile)
	if err != nil {
		return err
	}
	personas, err := readPersonas()
	if err != nil {
		return err
	}
	if err := embedAll(ctx, embedder, personas); err != nil {
		return err
	}
	if *measuring {
		return measure(ctx, embedder, only(personas, heldOut), only(chats, heldOut), *mistakes)
	}
	learned := func(n int) bool { return !heldOut(n) }
	personas, chats = only(personas, learned), only(chats, learned)
	if *lessons == "" {
		return fitCues(personas, chats, *out, *mistakes)
	}
	if *set != "" {
		labelled, err := readLabelled(*set)
		if err != nil {
			return err
		}
		personas = append(personas, labelled...)
	}
	return writeLessons(*lessons, personas, chats)
}

// heldOut reports whether a persona or chat is kept from every fit, to measure on.
func heldOut(persona int) bool { return persona%10 == 0 }

// The chances from which a claim counts as replaced, when no reader is asked.
const wordsThreshold, vectorsThreshold = 0.45, 0.45

func fitCues(personas, chats []persona, out string, mistakes bool) (err error) {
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
