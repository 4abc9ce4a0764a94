package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// itemCommand runs an engine method on the one memory that its argument names.
func itemCommand[Out any](a *app, name, short string, method func(*engine.Engine, context.Context, memory.Item) (Out, error), show func(Out)) *cobra.Command {
	var item memory.Item
	cmd := &cobra.Command{
		Use: name + " --user USER ID", Short: short, Args: oneID,
		RunE: func(cmd *cobra.Command, args []string) error {
			item.ID = args[0]
			return call(a, cmd, method, item, show)
		},
	}
	userFlag(cmd, &item.User)
	return cmd
}

func oneID(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return memory.Errorf(memory.ErrInvalid, "id", "give exactly one, as in `%s`", synopsis(cmd))
	}
	return nil
}

func (a *app) listCommand() *cobra.Command {
	var l memory.Listing
	cmd := &cobra.Command{
		Use: "list --user USER", Short: "List a user's messages", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return call(a, cmd, (*engine.Engine).List, l, func(page memory.Page[memory.Episode]) {
				if len(page.Items) == 0 {
					a.note("No messages.")
				}
				a.showEpisodes(page.Items)
				a.noteNext(page.Next)
			})
		},
	}
	userFlag(cmd, &l.User)
	cmd.Flags().StringVar(&l.Session, "session", "", "only this session's")
	cmd.Flags().StringVar(&l.Project, "project", "", "only this project's")
	choiceFlag(cmd, &l.Role, "role", "only this role's", "user", "assistant", "tool", "system")
	cmd.Flags().StringSliceVar(&l.Tags, "tags", nil, "only those that have all of these")
	cmd.Flags().BoolVar(&l.Newest, "newest", false, "start from the last to arrive")
	pagingFlags(cmd, &l.Paging)
	return cmd
}

func (a *app) showEpisodes(episodes []memory.Episode) {
	var rows [][]string
	for _, e := range episodes {
		rows = append(rows, []string{e.ID, minute(e.Time), cmp.Or(e.Speaker, string(e.Role)), text.Clip(e.Text, 100)})
	}
	a.table(rows)
}

func (a *app) showEpisode(e memory.Episode) {
	var rows [][]string
	for _, row := range [][]string{
		{"id", e.ID}, {"ref", e.Ref}, {"time", e.Time.Format(time.RFC3339)}, {"role", string(e.Role)},
		{"speaker", e.Speaker}, {"session", e.Session}, {"project", e.Project}, {"tags", strings.Join(e.Tags, ", ")},
		{"action", e.Action}, {"outcome", e.Outcome}, {"version", strconv.Itoa(e.Version)},
	} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	a.table(rows)
	a.say("\n%s", e.Text)
}

func (a *app) getCommand() *cobra.Command {
	return itemCommand(a, "get", "Show one message, with its events", (*engine.Engine).Get, a.showDetail)
}

func (a *app) historyCommand() *cobra.Command {
	return itemCommand(a, "history", "Show every wording that a message has had", (*engine.Engine).History, func(page memory.Page[memory.Revision]) {
		var rows [][]string
		for _, r := range page.Items {
			rows = append(rows, []string{strconv.Itoa(r.Version), minute(r.Time), r.Text})
		}
		a.table(rows)
	})
}

func (a *app) correctCommand() *cobra.Command {
	var c memory.Correction
	cmd := &cobra.Command{
		Use: "correct --user USER ID --text TEXT", Short: "Change a message, keeping its history", Args: oneID,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			c.ID = args[0]
			if c.Text, err = a.textOf(c.Text, nil); err != nil {
				return err
			}
			return call(a, cmd, (*engine.Engine).Correct, c, a.showDetail)
		},
	}
	userFlag(cmd, &c.User)
	cmd.Flags().StringVar(&c.Text, "text", "", "the new text, or - to read it from stdin")
	cmd.Flags().StringSliceVar(&c.Tags, "tags", nil, "the new tags")
	cmd.Flags().Var(metadataValue{&c.Metadata}, "metadata", "the new metadata, a JSON object")
	return cmd
}

func (a *app) traceCommand() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use: "trace --user USER [ID]", Short: "List the latest queries, or print how one was answered", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				a.json = true
				return call(a, cmd, (*engine.Engine).Trace, memory.Item{User: user, ID: args[0]}, nil)
			}
			return call(a, cmd, (*engine.Engine).Traces, memory.Owner{User: user}, func(page memory.Page[memory.Trace]) {
				var rows [][]string
				for _, t := range page.Items {
					rows = append(rows, []string{t.ID, minute(t.Time), text.Clip(t.Query.Text, 100)})
				}
				a.table(rows)
			})
		},
	}
	userFlag(cmd, &user)
	return cmd
}

func (a *app) usersCommand() *cobra.Command {
	var paging memory.Paging
	cmd := &cobra.Command{
		Use: "users", Short: "List those who have memories", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return call(a, cmd, (*engine.Engine).Users, paging, func(page memory.Page[string]) {
				for _, name := range page.Items {
					a.say("%s", name)
				}
				a.noteNext(page.Next)
			})
		},
	}
	pagingFlags(cmd, &paging)
	return cmd
}
