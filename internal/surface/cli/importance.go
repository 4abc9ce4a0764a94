package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) archiveCommand() *cobra.Command {
	var s memory.ArchiveSearch
	cmd := &cobra.Command{
		Use: "archive --user USER [WORDS]", Short: "List or search the messages that have faded",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if s.Text, err = a.textOf(s.Text, args); err != nil {
				return err
			}
			return call(a, cmd, (*engine.Engine).Archive, s, func(page memory.Page[memory.Episode]) {
				if len(page.Items) == 0 {
					a.note("Nothing found in the archive.")
				}
				a.showEpisodes(page.Items)
				a.noteNext(page.Next)
			})
		},
	}
	userFlag(cmd, &s.User)
	cmd.Flags().StringVar(&s.Text, "text", "", "words to look for")
	cmd.Flags().StringVar(&s.Project, "project", "", "only this project's")
	cmd.Flags().StringSliceVar(&s.Tags, "tags", nil, "only those that have all of these")
	pagingFlags(cmd, &s.Paging)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var r memory.Restoration
	cmd := &cobra.Command{
		Use: "restore --user USER (ID... | --all)", Short: "Bring messages back from the archive",
		RunE: func(cmd *cobra.Command, args []string) error {
			r.IDs = args
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				restored, err := e.Restore(cmd.Context(), r)
				if err == nil {
					err = a.print(restored, func() { a.say("Restored %s.", count(restored.Restored, "message")) })
				}
				return cmp.Or(err, errMissing(restored.Missing))
			})
		},
	}
	userFlag(cmd, &r.User)
	cmd.Flags().BoolVar(&r.All, "all", false, "restore the user's whole archive")
	return cmd
}

func (a *app) feedbackCommand() *cobra.Command {
	var f memory.Feedback
	cmd := &cobra.Command{
		Use: "feedback --user USER [--used ID] [--wrong ID]", Short: "Say which evidence helped and which misled", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				noted, err := e.Feedback(cmd.Context(), f)
				if err == nil {
					err = a.print(noted, func() { a.say("Noted %d as used and %d as wrong.", noted.Used, noted.Wrong) })
				}
				return cmp.Or(err, errMissing(noted.Missing))
			})
		},
	}
	userFlag(cmd, &f.User)
	cmd.Flags().StringArrayVar(&f.Used, "used", nil, "the `id` of evidence that helped; may be repeated")
	cmd.Flags().StringArrayVar(&f.Wrong, "wrong", nil, "the `id` of evidence that misled; may be repeated")
	cmd.Flags().StringVar(&f.TraceID, "trace-id", "", "the query that gave the evidence")
	timeFlag(cmd, &f.Time, "time", "when it was used")
	return cmd
}

func (a *app) importanceCommand() *cobra.Command {
	var l memory.StrengthListing
	cmd := &cobra.Command{
		Use: "importance --user USER [ID]", Short: "List messages by strength, or explain one's", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return call(a, cmd, (*engine.Engine).Importance, memory.Weighing{Item: memory.Item{User: l.User, ID: args[0]}, Now: l.Now}, a.showImportance)
			}
			return call(a, cmd, (*engine.Engine).Strengths, l, func(page memory.Page[memory.Importance]) {
				var rows [][]string
				for _, m := range page.Items {
					rows = append(rows, []string{m.ID, fmt.Sprintf("%.3f", m.Strength), describeKind(m), text.Clip(m.Text, 80)})
				}
				a.table(rows)
				a.noteNext(page.Next)
			})
		},
	}
	userFlag(cmd, &l.User)
	timeFlag(cmd, &l.Now, "now", "the reference for ages")
	cmd.Flags().BoolVar(&l.Weakest, "weakest", false, "start from the weakest")
	pagingFlags(cmd, &l.Paging)
	pin := func(name, short string, method func(*engine.Engine, context.Context, memory.Item) (memory.Importance, error)) {
		cmd.AddCommand(itemCommand(a, name, short, method, a.showImportance))
	}
	pin("pin", "Keep a message from fading", (*engine.Engine).PinMessage)
	pin("unpin", "Let a pinned message fade again", (*engine.Engine).UnpinMessage)
	return cmd
}

func describeKind(m memory.Importance) string {
	switch {
	case m.Pinned:
		return "pinned"
	case m.Archived:
		return m.Kind + ", archived"
	}
	return m.Kind
}

func (a *app) showImportance(m memory.Importance) {
	rows := [][]string{
		{"text", m.Text},
		{"kind", fmt.Sprintf("%s, with a half-life of %.0f days", describeKind(m), m.HalfLifeDays)},
		{"strength", fmt.Sprintf("%.3f (passages fade below %.3f)", m.Strength, m.Threshold)},
		{"importance", fmt.Sprintf("%.3f", m.Importance)},
	}
	for _, part := range m.Parts {
		rows = append(rows, []string{part.Name, fmt.Sprintf("%+.2f × %.2f", part.Value, part.Weight)})
	}
	for _, r := range m.Reinforcements {
		rows = append(rows, []string{string(r.Kind), minute(r.Time)})
	}
	a.table(rows)
}
