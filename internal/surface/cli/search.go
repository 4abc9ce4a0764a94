package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) searchCommand() *cobra.Command {
	var s memory.Search
	cmd := userCommand(&s.User, &cobra.Command{
		Use:   "search --user USER [TEXT]",
		Short: "Find memories by any mix of text, entity, edge, time, tag, layer and pattern",
		Example: `  remrag search --user u1 pottery --from 2025-03-01 --to 2025-04-01
  remrag search --user u1 --entity "my sister" --edge "lives in"
  remrag search --user u1 --pattern 'INV-\d+' --regexp`,
		PreRunE: a.readText(&s.Text),
		RunE:    calls(a, (*engine.Engine).Search, &s, a.showFindings),
	})
	flags := cmd.Flags()
	flags.StringVar(&s.Text, "text", "", "words or a question, or - to read them from stdin")
	flags.StringVar(&s.Entity, "entity", "", `a name, an alias, or a phrase such as "my sister"`)
	flags.StringVar(&s.Edge, "edge", "", `a type of edge, such as employer, sister or "lives in"`)
	timeFlag(cmd, &s.From, "from", "said, or said to have happened, at or after this time")
	timeFlag(cmd, &s.To, "to", "said, or said to have happened, before this time")
	flags.StringSliceVar(&s.Tags, "tags", nil, "only memories that have all of these")
	choiceFlag(cmd, &s.Layer, "layer", "only this layer's", "working", "episodic", "semantic", "procedural", "graph")
	flags.StringVar(&s.Pattern, "pattern", "", "text that it holds exactly")
	flags.BoolVar(&s.Regexp, "regexp", false, "read --pattern as a regular expression")
	flags.BoolVar(&s.Archive, "archive", false, "match the words that have faded too")
	flags.StringVar(&s.Session, "session", "", "only this session's messages")
	flags.StringVar(&s.Project, "project", "", "see this project's memories too")
	timeFlag(cmd, &s.AsOf, "as-of", "search what had been said by then")
	timeFlag(cmd, &s.Now, "now", `the reference for words like "last week"`)
	flags.IntVar(&s.Limit, "limit", 0, "the most results to show (default 20)")
	flags.StringVar(&s.Cursor, "cursor", "", "go on from where the last page ended")
	return cmd
}

func (a *app) showFindings(found memory.Findings) {
	a.noteRedacted(found.Redacted)
	a.noteDegraded(found.Degraded)
	if len(found.Groups) == 0 {
		a.note("Nothing was found.")
	}
	var rows [][]string
	for _, group := range found.Groups {
		for _, hit := range group.Items {
			said := text.Clip(hit.Text, 160)
			if hit.Outdated {
				said = "[outdated] " + said
			}
			source := hit.ID
			if hit.Layer == memory.LayerEpisodic {
				source = hit.Sources[0]
			}
			rows = append(rows, []string{string(group.Warrant), source, minute(hit.Time), cmp.Or(hit.Speaker, string(hit.Role), string(hit.Layer)), said})
		}
	}
	a.table(rows)
	a.noteNext(found.Next)
}
