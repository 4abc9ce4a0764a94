package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func oneID(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return memory.Errorf(memory.ErrInvalid, "id", "give exactly one, as in `%s`", synopsis(cmd))
	}
	return nil
}

func (a *app) listCommand() *cobra.Command {
	var l memory.Listing
	cmd := userCommand(&l.User, &cobra.Command{
		Use: "list --user USER", Short: "List a user's messages", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).List, &l, pageTable(a, "No messages.", episodeRow)),
	})
	cmd.Flags().StringVar(&l.Session, "session", "", "only this session's")
	cmd.Flags().StringVar(&l.Project, "project", "", "only this project's")
	choiceFlag(cmd, &l.Role, "role", "only this role's", "user", "assistant", "tool", "system")
	cmd.Flags().StringSliceVar(&l.Tags, "tags", nil, "only those that have all of these")
	cmd.Flags().BoolVar(&l.Newest, "newest", false, "start from the last to arrive")
	pagingFlags(cmd, &l.Paging)
	return cmd
}

func episodeRow(e memory.Episode) []string {
	return []string{e.ID, minute(e.Time), cmp.Or(e.Speaker, string(e.Role)), text.Clip(e.Text, 100)}
}

func (a *app) showEpisode(e memory.Episode) {
	rows := [][]string{
		{"id", e.ID}, {"ref", e.Ref}, {"time", e.Time.Format(time.RFC3339)}, {"role", string(e.Role)},
		{"speaker", e.Speaker}, {"session", e.Session}, {"project", e.Project}, {"tags", strings.Join(e.Tags, ", ")},
		{"action", e.Action}, {"outcome", e.Outcome}, {"version", strconv.Itoa(e.Version)},
	}
	a.table(each.Where(rows, func(row []string) bool { return row[1] != "" }))
	a.say("\n%s", e.Text)
}

func (a *app) historyCommand() *cobra.Command {
	return itemCommand(a, "history", "Show every wording that a message has had", (*engine.Engine).History,
		pageTable(a, "", func(r memory.Revision) []string { return []string{strconv.Itoa(r.Version), minute(r.Time), r.Text} }))
}

func (a *app) correctCommand() *cobra.Command {
	var c memory.Correction
	cmd := userCommand(&c.User, &cobra.Command{
		Use: "correct --user USER ID --text TEXT", Short: "Change a message, keeping its history", Args: oneID,
		PreRunE: a.readCorrection(&c.ID, &c.Text),
		RunE:    calls(a, (*engine.Engine).Correct, &c, a.showDetail),
	})
	cmd.Flags().StringVar(&c.Text, "text", "", "the new text, or - to read it from stdin")
	cmd.Flags().StringSliceVar(&c.Tags, "tags", nil, "the new tags")
	cmd.Flags().Var(metadataValue(&c.Metadata), "metadata", "the new metadata, a JSON object")
	return cmd
}

func (a *app) traceCommand() *cobra.Command {
	row := func(t memory.Trace) []string { return []string{t.ID, minute(t.Time), text.Clip(t.Query.Text, 100)} }
	return browseCommand(a, "trace", "List the latest queries, or print how one was answered",
		(*engine.Engine).Traces, pageTable(a, "", row), (*engine.Engine).Trace, nil)
}

func (a *app) usersCommand() *cobra.Command {
	var paging memory.Paging
	cmd := &cobra.Command{
		Use: "users", Short: "List those who have memories", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Users, &paging, func(page memory.Page[string]) {
			for _, name := range page.Items {
				a.say("%s", name)
			}
			a.noteNext(page.Next)
		}),
	}
	pagingFlags(cmd, &paging)
	return cmd
}
