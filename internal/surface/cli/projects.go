package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/mcp"
	"github.com/rem-rag/remrag/internal/surface/setup"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) projectsCommand() *cobra.Command {
	var user string
	list := func(cmd *cobra.Command, _ []string) error {
		return call(a, cmd, (*engine.Engine).Projects, memory.Owner{User: user}, a.showProjects)
	}
	move := func(use, short string, m method[memory.ProjectMove, memory.Project]) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(2), RunE: func(cmd *cobra.Command, args []string) error {
			return call(a, cmd, m, memory.ProjectMove{ProjectRef: memory.ProjectRef{User: user, Project: args[0]}, To: args[1]}, func(p memory.Project) {
				a.say("%s is now %s, with %s.", args[0], p.Name, count(p.Messages, "message"))
			})
		}}
	}
	exclude := func(use, short string, excluded bool, result string) *cobra.Command {
		return &cobra.Command{Use: use, Short: short + "; by default, the working folder's", Args: cobra.MaximumNArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			x := memory.Exclusion{ProjectRef: memory.ProjectRef{User: user, Project: strings.Join(args, "")}, Excluded: &excluded}
			return call(a, cmd, func(e *engine.Engine, ctx context.Context, x memory.Exclusion) (_ memory.Exclusion, err error) {
				if len(args) == 0 {
					if x.Project, err = e.ProjectAt(ctx, user, ""); err != nil {
						return x, err
					}
				}
				return e.ExcludeProject(ctx, x)
			}, x, func(x memory.Exclusion) { a.say(result, x.Project) })
		}}
	}
	cmd := &cobra.Command{Use: "projects", Short: "List, rename, merge, exclude and forget a user's projects", Args: cobra.NoArgs, RunE: list}
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the projects, with the folders and remotes that lead to them", Args: cobra.NoArgs, RunE: list},
		move("rename PROJECT NAME", "Give a project another name", (*engine.Engine).RenameProject),
		move("merge PROJECT INTO", "Move a project's memories and folders into another", (*engine.Engine).MergeProject),
		exclude("exclude [PROJECT]", "Store and recall nothing more in a project", true, "%s is excluded. What it holds stays until you run `remrag projects forget`."),
		exclude("include [PROJECT]", "Store and recall again in an excluded project", false, "%s is included."),
		&cobra.Command{Use: "forget PROJECT", Short: "Erase all of a project, for good", Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			return call(a, cmd, (*engine.Engine).ForgetProject, memory.ProjectRef{User: user, Project: args[0]}, func(erased memory.Erased) {
				a.notePending(erased)
				a.say("Erased %s.", count(erased.Erased, "message"))
			})
		}},
	)
	cmd.PersistentFlags().StringVarP(&user, "user", "u", mcp.DefaultUser, "whose memory")
	fromEnvironment(cmd.PersistentFlags(), "user")
	return cmd
}

func (a *app) showProjects(page memory.Page[memory.Project]) {
	if len(page.Items) == 0 {
		a.note("No projects.")
		return
	}
	rows := [][]string{{"PROJECT", "MESSAGES", "LAST", "MEMORY", "KNOWN BY"}}
	for i, p := range page.Items {
		last, state := "-", "on"
		if p.Messages > 0 {
			last = minute(p.Last)
		}
		if p.Excluded {
			state = "excluded"
		}
		rows = append(rows, []string{p.Name, strconv.Itoa(p.Messages), last, state, cmp.Or(strings.Join(slices.Concat(p.Remotes, p.Folders), ", "), "-")})
		for _, other := range page.Items[:i] {
			if strings.EqualFold(other.Name, p.Name) || slices.ContainsFunc(other.Remotes, func(remote string) bool { return slices.Contains(p.Remotes, remote) }) {
				a.note("warning: these look like one project; if so, run `remrag projects merge %s %s`", setup.Quote(p.Name), setup.Quote(other.Name))
			}
		}
	}
	a.table(rows)
}
