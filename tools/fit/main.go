// Fit refits the weights of retrieval's ranking from a folder of labelled sets:
//
//	go run ./tools/fit FOLDER
//
// It prints figures for the new weights, and for weights fitted without the
// user who asks. docs/retrieval.md describes the folder and the method.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/memory"
)

type options struct {
	out, stages, without string
	byKind, multilingual bool
}

func main() {
	var o options
	flag.StringVar(&o.out, "out", filepath.Join("internal", "model", "rank", "weights.json"), "the `file` to write; empty for none")
	flag.StringVar(&o.stages, "stages", "keywords,hybrid,deep", "the stages to refit; the others keep their weights")
	flag.StringVar(&o.without, "without", "", "`signals` to leave out, such as graph, to measure what they add")
	flag.BoolVar(&o.byKind, "kinds", false, "print figures for each kind of question too")
	flag.BoolVar(&o.multilingual, "multilingual", false, "fit the hybrid stage for the multilingual embedder, into multilingual.json beside -out")
	flag.Parse()
	if o.multilingual {
		o.stages = string(rank.Hybrid)
	}
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: go run ./tools/fit [flags] FOLDER")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Arg(0), o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fit:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, folder string, o options) (err error) {
	sets, err := readSets(folder)
	if err != nil {
		return err
	}
	s, err := fill(ctx, sets, embed.NewLocal(embed.LocalConfig{Multilingual: o.multilingual}), &reranker{embed.NewReranker(embed.LocalConfig{}), map[[2]string]float32{}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	model, err := refit(ctx, s, sets, o, os.Stdout)
	if err != nil || o.out == "" {
		return err
	}
	if o.multilingual {
		o.out = filepath.Join(filepath.Dir(o.out), "multilingual.json")
		model = rank.Model{rank.Hybrid: model[rank.Hybrid], rank.Hybrid.Chance(): model[rank.Hybrid.Chance()]}
	}
	data, err := json.MarshalIndent(model, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(o.out, append(data, '\n'), 0o600)
}

// refit fits each stage in turn, and returns the model fitted on all users.
func refit(ctx context.Context, s *store, sets []*set, o options, report io.Writer) (rank.Model, error) {
	// The model at index n is fitted without fold n; the last one leaves out nothing.
	var trials [folds + 1]rank.Model
	for n := range trials {
		trials[n] = maps.Clone(rank.Default())
	}
	var questions []*question
	for _, set := range sets {
		questions = append(questions, set.questions...)
	}
	for name := range strings.SplitSeq(o.stages, ",") {
		stage := rank.Stage(name)
		if trials[folds][stage] == nil {
			return nil, fmt.Errorf("-stages: %q is not keywords, hybrid or deep", name)
		}
		fitEach := func(stage rank.Stage, examples []example, fit func([]example) map[rank.Intent]*rank.Values) {
			for n := range trials {
				if kept := slices.DeleteFunc(slices.Clone(examples), func(e example) bool { return e.fold == n }); len(kept) > 0 {
					trials[n][stage] = fit(kept)
				}
			}
		}
		examples, err := collect(ctx, s, questions, stage, stage, o, &trials)
		if err != nil {
			return nil, err
		}
		fitEach(stage, examples, func(kept []example) map[rank.Intent]*rank.Values { return fit(stage, kept) })
		if examples, err = collect(ctx, s, append(toStrangers(sets), questions...), stage, stage.Chance(), o, &trials); err != nil {
			return nil, err
		}
		fitEach(stage.Chance(), examples, fitChances)
		fitted, heldOut := table{}, table{}
		for _, q := range questions {
			for n, into := range map[int]table{folds: fitted, q.fold: heldOut} {
				answer, err := s.ask(ctx, rank.Trial{Model: trials[n]}, queryFor(q, stage, o))
				if err != nil {
					return nil, err
				}
				into.add(q, answer, o.byKind)
			}
		}
		printTables(report, name, fitted, heldOut)
		printCalibration(report, stage.Chance(), examples, trials[:])
	}
	return trials[folds], saveFolds(o, sets, trials[:folds])
}

// collect asks every question as far as a stage, and records the candidates that the observed one is given.
// Earlier stages run as they would for a user whom they have not seen.
func collect(ctx context.Context, s *store, questions []*question, stage, observed rank.Stage, o options, trials *[folds + 1]rank.Model) ([]example, error) {
	var examples []example
	for _, q := range questions {
		trial := rank.Trial{Model: trials[q.fold], Observe: func(list rank.List) {
			if observed != stage {
				list.Candidates = list.Candidates[:min(len(list.Candidates), chanceDepth)]
			}
			if list.Stage == observed {
				examples = append(examples, newExample(q, list))
			}
		}}
		if _, err := s.ask(ctx, trial, queryFor(q, stage, o)); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(examples, func(e example) bool { return e.answers > 0 }) {
		return nil, fmt.Errorf("%s: no question had its evidence among the candidates; check that evidence lists message ids", stage)
	}
	return examples, nil
}

func queryFor(q *question, stage rank.Stage, o options) memory.Query {
	query := memory.Query{User: q.set.userName(q.User), Text: q.Text, Now: q.Time, K: 30, MaxChars: 2000}
	for _, signal := range strings.FieldsFunc(o.without, func(r rune) bool { return r == ',' }) {
		query.Without = append(query.Without, memory.Signal(signal))
	}
	switch stage {
	case rank.Keywords:
		query.Without = append(query.Without, memory.SignalVectors)
	case rank.Deep:
		query.Effort = memory.EffortDeep
	case rank.Hybrid:
	}
	return query
}
