package cli

import (
	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/bench"
)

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
