package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) statsCommand() *cobra.Command {
	var scope memory.Scope
	cmd := &cobra.Command{
		Use: "stats", Short: "Count what is stored, for one user or for all", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return call(a, cmd, (*engine.Engine).Stats, scope, a.showStats)
		},
	}
	userFlag(cmd, &scope.User)
	return cmd
}

func (a *app) showStats(s memory.Stats) {
	rows := [][]string{
		{"users", strconv.Itoa(s.Users)},
		{"messages", strconv.Itoa(s.Messages)},
		{"archived", strconv.Itoa(s.Archived)},
		{"facts", strconv.Itoa(s.Facts)},
		{"open commitments", strconv.Itoa(s.Commitments)},
		{"summaries", strconv.Itoa(s.Summaries)},
		{"procedures", strconv.Itoa(s.Procedures)},
		{"pending", strconv.Itoa(s.Pending)},
		{"to read again", strconv.Itoa(s.Rereading)},
		{"active chars", strconv.Itoa(s.ActiveChars)},
		{"model", s.Model},
		{"warrants served", tally(s.Warrants)},
	}
	if u := s.LLM; u != nil {
		rows = append(rows,
			[]string{"LLM", u.Model},
			[]string{"LLM calls", fmt.Sprintf("%d of %d today; %d in all, with %s", u.CallsToday, u.MaxCalls, u.Calls, count(u.Failures, "failure"))},
			[]string{"LLM tokens", fmt.Sprintf("%d in, %d out", u.InputTokens, u.OutputTokens)})
		if u.Failure != "" {
			rows = append(rows, []string{"LLM failure", u.Failure})
		}
	}
	a.table(rows)
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Verify the whole store, and fail if anything is wrong", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				checkup, err := e.Check(cmd.Context())
				if err != nil {
					return err
				}
				err = a.print(checkup, func() {
					for _, problem := range checkup.Problems {
						a.say("%s", problem)
					}
					if checkup.OK {
						a.say("ok")
					}
				})
				if err == nil && !checkup.OK {
					return fmt.Errorf("the store has %s", count(len(checkup.Problems), "problem"))
				}
				return err
			})
		},
	}
}

func (a *app) reindexCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reindex", Short: "Embed the whole store anew, as after a change of model; resumes if interrupted", Args: cobra.NoArgs,
		Example: "  remrag reindex --embedder openai --embedder-url http://localhost:11434/v1 --embedder-model nomic-embed-text",
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.withConfig(cmd.Context(), func(cfg engine.Config) error { return engine.Reindex(cmd.Context(), cfg) })
			if err != nil {
				return err
			}
			return call(a, cmd, (*engine.Engine).Stats, memory.Scope{}, func(s memory.Stats) { a.say("Reindexed with %s.", s.Model) })
		},
	}
}

func (a *app) compactCommand() *cobra.Command {
	return &cobra.Command{
		Use: "compact", Short: "Rewrite the embedded store, giving free space back", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				if err := e.Compact(cmd.Context()); err != nil {
					return err
				}
				return a.print(map[string]bool{"ok": true}, func() { a.say("Compacted.") })
			})
		},
	}
}
