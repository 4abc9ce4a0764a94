package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func procedureFlags(cmd *cobra.Command, q *memory.ProcedureQuery) {
	userCommand(&q.User, cmd)
	cmd.Flags().StringVar(&q.Project, "project", "", "add this project's procedures")
	cmd.Flags().StringSliceVar(&q.Tags, "tags", nil, "only from messages that have all of these")
	timeFlag(cmd, &q.AsOf, "as-of", "the procedures as they stood then")
}

func (a *app) proceduresCommand() *cobra.Command {
	var q memory.ProcedureQuery
	cmd := &cobra.Command{
		Use: "procedures --user USER", Short: "List how a user's tasks are done, or suggest the next step", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Procedures, &q, func(page memory.Page[memory.Procedure]) {
			if len(page.Items) == 0 {
				a.note(`No procedures yet. Tell one ("To release: first run the tests, then tag the commit"), or ingest a few sessions with --action.`)
			}
			for i, p := range page.Items {
				if i > 0 {
					a.say("")
				}
				a.showProcedure(p)
			}
		}),
	}
	procedureFlags(cmd, &q)
	cmd.AddCommand(itemCommand(a, "get", "Show one procedure", (*engine.Engine).Procedure, a.showProcedure), a.nextStepCommand())
	return cmd
}

func (a *app) showProcedure(p memory.Procedure) {
	basis := count(p.Support, "run")
	if p.Told {
		basis = "told"
	}
	if p.SuccessRate != nil {
		basis += fmt.Sprintf(", %.0f%% successful", 100**p.SuccessRate)
	}
	if p.Project != "" {
		basis += ", in " + p.Project
	}
	a.say("%s (%s; %s; %s)", p.Name, basis, minute(p.Time), p.ID)
	for i, step := range p.Steps {
		a.say("%3d. %s", i+1, stepLabel(step))
	}
}

func stepLabel(step memory.Step) string {
	if step.Optional {
		return step.Name + " (optional)"
	}
	return step.Name
}

func (a *app) nextStepCommand() *cobra.Command {
	var q memory.NextQuery
	cmd := &cobra.Command{
		Use: "next --user USER [--session SESSION] [STEP...]", Short: "Suggest the next step, after a session's or the given ones",
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Steps = args
			return call(a, cmd, (*engine.Engine).NextStep, q, func(s memory.Suggestion) {
				switch {
				case s.Procedure == nil:
					a.note("No procedure fits the steps so far.")
				case s.Next == "":
					a.note("Nothing is left of %q.", s.Procedure.Name)
				default:
					a.say("%s", s.Next)
					a.note("From %q: %s done, %d to go.", s.Procedure.Name, count(len(s.Done), "step"), len(s.Remaining))
				}
			})
		},
	}
	procedureFlags(cmd, &q.ProcedureQuery)
	cmd.Flags().StringVarP(&q.Session, "session", "s", "", "the session whose steps count")
	return cmd
}
