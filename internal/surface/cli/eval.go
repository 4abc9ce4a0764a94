package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/each"
)

// An evaluation is one run of the eval command.
type evaluation struct {
	bench.Options
	plan   bench.Plan
	out    string
	blocks bool
}

func (a *app) evalCommand() *cobra.Command {
	var run evaluation
	cmd := &cobra.Command{
		Use: "eval [SET...]", Short: "Score remrag beside raw-chat retrieval, in a temporary store",
		Long: "Score remrag beside raw-chat retrieval, in a temporary store.\n\n" +
			"A SET is a folder as `remrag generate` writes it, or LoCoMo's or LongMemEval's own JSON file.\nWithout one, a history is generated.",
		Example: "  remrag eval\n  remrag eval locomo10.json --held-out --blocks",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) > 0 && (cmd.Flags().Changed("messages") || cmd.Flags().Changed("seed")) {
				return errors.New("--messages and --seed shape a generated history; leave them out, or name no set")
			}
			return a.evaluate(cmd.Context(), run, paths)
		},
	}
	planFlags(cmd, &run.plan)
	flags := cmd.Flags()
	flags.IntVar(&run.Users, "users", 0, "only the first `N` users of each set, or how many to generate")
	flags.IntVar(&run.K, "k", 0, "how many sources count for recall (default 10)")
	flags.IntVar(&run.MaxChars, "max-chars", 0, "every system's budget for a block (default 2000)")
	choiceFlag(cmd, &run.Effort, "effort", "remrag's effort", "fast", "deep")
	flags.IntVar(&run.SleepDays, "sleep-days", 0, "days after the questions that the sleep is dated (default 180)")
	flags.BoolVar(&run.HeldOut, "held-out", false, "rank each user's memories with weights fitted without that user")
	flags.BoolVar(&run.NoBaselines, "no-baselines", false, "leave out the last turns, BM25 and vector search")
	flags.BoolVar(&run.NoAblations, "no-ablations", false, "leave out the runs that switch a signal off")
	flags.StringVar(&run.out, "out", "remrag-eval", "`folder` for report.json and report.html; empty for none")
	flags.BoolVar(&run.blocks, "blocks", false, "also write every question's block to blocks.jsonl there")
	return cmd
}

func (r evaluation) sets(paths []string) ([]*bench.Set, error) {
	if len(paths) == 0 {
		r.plan.Users = r.Users
		set, err := bench.Generate(r.plan)
		return []*bench.Set{set}, err
	}
	return each.TryMap(paths, bench.Read)
}

func (a *app) evaluate(ctx context.Context, run evaluation, paths []string) (err error) {
	if run.blocks && run.out == "" {
		return errors.New("--blocks needs a folder; give --out")
	}
	if run.Engine, err = a.localConfig(); err != nil {
		return err
	}
	sets, err := run.sets(paths)
	if err == nil && run.out != "" {
		err = os.MkdirAll(run.out, 0o755)
	}
	if err != nil {
		return err
	}
	if run.blocks {
		file, failure := os.Create(filepath.Join(run.out, "blocks.jsonl"))
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		run.Blocks = file
	}
	var reports []*bench.Report
	for _, set := range sets {
		report, err := bench.Evaluate(ctx, set, run.Options)
		if err != nil {
			return err
		}
		if reports = append(reports, report); !a.json {
			a.bars.finish()
			a.say("%s", report)
		}
	}
	result := map[string]any{"reports": reports}
	if err := a.print(result, func() {}); err != nil || run.out == "" {
		return err
	}
	var page bytes.Buffer
	data, err := json.MarshalIndent(result, "", "  ")
	if err := errors.Join(err, bench.WriteHTML(&page, reports...)); err != nil {
		return err
	}
	pagePath, dataPath := filepath.Join(run.out, "report.html"), filepath.Join(run.out, "report.json")
	if err := errors.Join(os.WriteFile(pagePath, page.Bytes(), 0o644), os.WriteFile(dataPath, append(data, '\n'), 0o644)); err != nil {
		return err
	}
	a.note("Wrote %s and %s.", pagePath, dataPath)
	return nil
}

func planFlags(cmd *cobra.Command, plan *bench.Plan) {
	cmd.Flags().IntVarP(&plan.Messages, "messages", "n", 0, "how many messages to generate, from 100 to 1000000 (default 1000 a user)")
	cmd.Flags().Uint64Var(&plan.Seed, "seed", 1, "the same seed gives the same history")
}

func (a *app) generateCommand() *cobra.Command {
	var plan bench.Plan
	cmd := &cobra.Command{
		Use: "generate [FOLDER]", Short: "Write a synthetic history with labelled questions, by default to ./synthetic", Args: cobra.MaximumNArgs(1),
		Example: "  remrag generate big --messages 100000\n  remrag eval big",
		RunE: func(_ *cobra.Command, args []string) error {
			folder := append(args, "synthetic")[0]
			set, err := bench.Generate(plan)
			if err != nil {
				return err
			}
			if err := set.Write(folder); err != nil {
				return err
			}
			return a.print(map[string]any{"folder": folder, "messages": len(set.Messages), "questions": len(set.Questions)}, func() {
				a.say("Wrote %s and %s to %s.", count(len(set.Messages), "message"), count(len(set.Questions), "question"), folder)
			})
		},
	}
	planFlags(cmd, &plan)
	cmd.Flags().IntVar(&plan.Users, "users", 0, "how many users share the messages (default 5, or 1 with --messages)")
	return cmd
}
