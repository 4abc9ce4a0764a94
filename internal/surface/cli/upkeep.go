package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) statsCommand() *cobra.Command {
	var scope memory.Scope
	return userCommand(&scope.User, &cobra.Command{
		Use: "stats", Short: "Count what is stored, for one user or for all", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Stats, &scope, a.showStats),
	})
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
		RunE: callsBare(a, (*engine.Engine).Check, func(checkup memory.Checkup) {
			for _, problem := range checkup.Problems {
				a.say("%s", problem)
			}
			if checkup.OK {
				a.say("ok")
			}
		}, func(checkup memory.Checkup) error {
			if !checkup.OK {
				return fmt.Errorf("the store has %s", count(len(checkup.Problems), "problem"))
			}
			return nil
		}),
	}
}

func (a *app) reindexCommand() *cobra.Command {
	return &cobra.Command{
		Use: "reindex", Short: "Embed the whole store anew, as after a change of model; resumes if interrupted", Args: cobra.NoArgs,
		Example: "  remrag reindex --embedder openai --embedder-url http://localhost:11434/v1 --embedder-model nomic-embed-text",
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := a.withConfig(func(cfg engine.Config) error { return engine.Reindex(cmd.Context(), cfg) })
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
		RunE: callsBare(a, func(e *engine.Engine, ctx context.Context) (map[string]bool, error) {
			return map[string]bool{"ok": true}, e.Compact(ctx)
		}, func(map[string]bool) { a.say("Compacted.") }),
	}
}
