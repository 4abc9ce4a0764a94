package cli

import (
	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) mergeCommand() *cobra.Command {
	var m memory.Merger
	cmd := &cobra.Command{
		Use: "merge --from USER --into USER", Short: "Move one user's memories to another", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Merge, &m, func(merged memory.Imported) {
			a.say("Moved %s from %s to %s.", count(merged.Added, "message"), m.From, m.Into)
		}),
	}
	cmd.Flags().StringVar(&m.From, "from", "", "the user who is gone afterwards")
	cmd.Flags().StringVar(&m.Into, "into", "", "the user who gets the memories")
	return cmd
}
