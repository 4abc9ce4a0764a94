package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) graphCommand() *cobra.Command {
	var q memory.GraphQuery
	cmd := userCommand(&q.User, &cobra.Command{
		Use:     "graph --user USER [ENTITY]",
		Short:   "Show the edges around an entity, or around the user",
		Example: `  remrag graph --user u1 "my sister"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Entity = strings.Join(args, " ")
			return call(a, cmd, (*engine.Engine).Graph, q, a.showGraph)
		},
	})
	flags := cmd.Flags()
	flags.IntVar(&q.Depth, "depth", 0, "how many hops, at most 3 (default 2)")
	flags.IntVar(&q.Limit, "limit", 0, "the most edges (default 100)")
	flags.StringVar(&q.Project, "project", "", "see this project's memories too")
	flags.StringSliceVar(&q.Tags, "tags", nil, "only memories that have all of these")
	timeFlag(cmd, &q.AsOf, "as-of", "only what had been said by then")
	return cmd
}

func (a *app) showGraph(g memory.Graph) {
	a.noteDegraded(g.Degraded)
	if len(g.Edges) == 0 {
		a.note("No edges.")
	}
	names := map[string]string{}
	for _, node := range g.Nodes {
		names[node.ID] = node.Name
	}
	a.table(each.Map(g.Edges, func(e memory.Edge) []string {
		return []string{names[e.From], e.Type, names[e.To], e.Time.Format(time.DateOnly), strings.Join(e.Sources, ", ")}
	}))
	if g.Truncated {
		a.note("There are more: raise --limit, or name an entity.")
	}
}

func (a *app) showDetail(d memory.Detail) {
	a.noteRedacted(d.Redacted)
	a.showEpisode(d.Episode)
	a.say("")
	rows := [][]string{{"INTENT", "ACTOR", "ACTION", "OBJECT", "OUTCOME", "WHEN"}}
	for _, e := range d.Events {
		when := e.Time.Format(time.DateOnly)
		if last := e.Until.AddDate(0, 0, -1); last.After(e.Time) {
			when += " to " + last.Format(time.DateOnly)
		}
		if e.Negated {
			e.Action = "not " + e.Action
		}
		rows = append(rows, []string{string(e.Intent), e.Actor, e.Action, text.Clip(e.Object, 40), e.Outcome, when})
	}
	a.table(rows)
}
