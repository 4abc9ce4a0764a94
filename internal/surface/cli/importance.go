package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) archiveCommand() *cobra.Command {
	var s memory.ArchiveSearch
	cmd := userCommand(&s.User, &cobra.Command{
		Use: "archive --user USER [WORDS]", Short: "List or search the messages that have faded",
		PreRunE: a.readText(&s.Text),
		RunE:    calls(a, (*engine.Engine).Archive, &s, pageTable(a, "Nothing found in the archive.", episodeRow)),
	})
	cmd.Flags().StringVar(&s.Text, "text", "", "words to look for")
	cmd.Flags().StringVar(&s.Project, "project", "", "only this project's")
	cmd.Flags().StringSliceVar(&s.Tags, "tags", nil, "only those that have all of these")
	pagingFlags(cmd, &s.Paging)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var r memory.Restoration
	cmd := userCommand(&r.User, &cobra.Command{
		Use: "restore --user USER (ID... | --all)", Short: "Bring messages back from the archive",
		RunE: func(cmd *cobra.Command, args []string) error {
			r.IDs = args
			return call(a, cmd, (*engine.Engine).Restore, r,
				func(restored memory.Restored) { a.say("Restored %s.", count(restored.Restored, "message")) },
				func(restored memory.Restored) error { return errMissing(restored.Missing) })
		},
	})
	cmd.Flags().BoolVar(&r.All, "all", false, "restore the user's whole archive")
	return cmd
}

func (a *app) feedbackCommand() *cobra.Command {
	var f memory.Feedback
	cmd := userCommand(&f.User, &cobra.Command{
		Use: "feedback --user USER [--used ID] [--wrong ID]", Short: "Say which evidence helped and which misled", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Feedback, &f,
			func(noted memory.Noted) { a.say("Noted %d as used and %d as wrong.", noted.Used, noted.Wrong) },
			func(noted memory.Noted) error { return errMissing(noted.Missing) }),
	})
	cmd.Flags().StringArrayVar(&f.Used, "used", nil, "the `id` of evidence that helped; may be repeated")
	cmd.Flags().StringArrayVar(&f.Wrong, "wrong", nil, "the `id` of evidence that misled; may be repeated")
	cmd.Flags().StringVar(&f.TraceID, "trace-id", "", "the query that gave the evidence")
	timeFlag(cmd, &f.Time, "time", "when it was used")
	return cmd
}

func (a *app) importanceCommand() *cobra.Command {
	var l memory.StrengthListing
	cmd := userCommand(&l.User, &cobra.Command{
		Use: "importance --user USER [ID]", Short: "List messages by strength, or explain one's", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return call(a, cmd, (*engine.Engine).Importance, memory.Weighing{Item: memory.Item{User: l.User, ID: args[0]}, Now: l.Now}, a.showImportance)
			}
			return call(a, cmd, (*engine.Engine).Strengths, l, pageTable(a, "", func(m memory.Importance) []string {
				return []string{m.ID, fmt.Sprintf("%.3f", m.Strength), describeKind(m), text.Clip(m.Text, 80)}
			}))
		},
	})
	timeFlag(cmd, &l.Now, "now", "the reference for ages")
	cmd.Flags().BoolVar(&l.Weakest, "weakest", false, "start from the weakest")
	pagingFlags(cmd, &l.Paging)
	cmd.AddCommand(
		itemCommand(a, "pin", "Keep a message from fading", (*engine.Engine).PinMessage, a.showImportance),
		itemCommand(a, "unpin", "Let a pinned message fade again", (*engine.Engine).UnpinMessage, a.showImportance),
	)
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
