package cli

import (
	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) sessionCommand() *cobra.Command {
	var ref memory.SessionRef
	cmd := group("session", "Read and edit working memory: last turns, task state and scratchpad",
		&cobra.Command{
			Use: "show", Short: "Show a session's working memory", Args: cobra.NoArgs,
			RunE: calls(a, (*engine.Engine).Session, &ref, a.showSession),
		},
		a.sessionSetCommand(&ref),
		&cobra.Command{
			Use: "clear", Short: "End a session's working memory; its messages stay", Args: cobra.NoArgs,
			RunE: calls(a, (*engine.Engine).ClearSession, &ref, func(memory.Session) { a.say("Cleared.") }),
		},
		&cobra.Command{
			Use: "checkpoint", Short: "Keep the task state for good, and print its id", Args: cobra.NoArgs,
			RunE: calls(a, (*engine.Engine).Checkpoint, &ref, func(c memory.Checkpoint) { a.say("%s", c.ID) }),
		},
		&cobra.Command{
			Use: "fold", Short: "Sum up a long session, and cut its scratchpad", Args: cobra.NoArgs,
			RunE: calls(a, (*engine.Engine).Fold, &ref, a.showFolded),
		},
		&cobra.Command{
			Use: "checkpoints", Short: "List a user's checkpoints", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				return call(a, cmd, (*engine.Engine).Checkpoints, memory.Owner{User: ref.User}, pageTable(a, "", checkpointRow))
			},
		},
		&cobra.Command{
			Use: "resume ID", Short: "Load a checkpoint into a session", Args: oneID,
			RunE: func(cmd *cobra.Command, args []string) error {
				return call(a, cmd, (*engine.Engine).Resume, memory.Resumption{SessionRef: ref, ID: args[0]}, a.showSession)
			},
		},
	)
	cmd.PersistentFlags().StringVarP(&ref.User, "user", "u", "", "whose memory")
	cmd.PersistentFlags().StringVar(&ref.Session, "session", "", "which session")
	return cmd
}

func (a *app) sessionSetCommand(ref *memory.SessionRef) *cobra.Command {
	var change memory.SessionChange
	var goal, scratchpad string
	cmd := &cobra.Command{
		Use: "set", Short: "Edit the task state and scratchpad", Args: cobra.NoArgs,
		Example: `  remrag session set --user u1 --session s1 --goal "Ship the importer" --paths importer/csv.go`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			change.SessionRef = *ref
			if cmd.Flags().Changed("goal") {
				change.Goal = &goal
			}
			if cmd.Flags().Changed("scratchpad") {
				change.Scratchpad = &scratchpad
			}
			return call(a, cmd, (*engine.Engine).UpdateSession, change, a.showSession)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&goal, "goal", "", "the goal")
	flags.StringArrayVar(&change.Decisions, "decisions", nil, "add an open decision; may be repeated")
	flags.StringArrayVar(&change.Approvals, "approvals", nil, "add a pending approval; may be repeated")
	flags.StringArrayVar(&change.Paths, "paths", nil, "add a touched path; may be repeated")
	flags.StringArrayVar(&change.Constraints, "constraints", nil, "add a constraint; may be repeated")
	flags.StringArrayVar(&change.Remove, "remove", nil, "remove one of those by its text; may be repeated")
	flags.StringVar(&scratchpad, "scratchpad", "", "replace the scratchpad")
	flags.StringVar(&change.Note, "note", "", "add a line to the scratchpad")
	return cmd
}

func (a *app) showSession(s memory.Session) {
	a.noteRedacted(s.Redacted)
	if s.Expires.IsZero() {
		a.note("This session has no working memory, or it has expired.")
		return
	}
	var rows [][]string
	add := func(label string, items ...string) {
		for _, item := range items {
			if item != "" {
				rows = append(rows, []string{label, item})
			}
		}
	}
	add("goal", s.Task.Goal)
	add("open decision", s.Task.Decisions...)
	add("pending approval", s.Task.Approvals...)
	add("touched path", s.Task.Paths...)
	add("constraint", s.Task.Constraints...)
	add("earlier", s.Earlier...)
	add("expires", minute(s.Expires)+" UTC")
	a.table(rows)
	if s.Scratchpad != "" {
		a.say("\n%s", s.Scratchpad)
	}
	if len(s.Turns) > 0 {
		a.say("")
		a.table(each.Map(s.Turns, episodeRow))
	}
}

func checkpointRow(c memory.Checkpoint) []string {
	return []string{c.ID, minute(c.Time), c.Session, text.Clip(c.Task.Goal, 100)}
}
