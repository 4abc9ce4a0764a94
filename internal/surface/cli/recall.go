package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) ingestCommand() *cobra.Command {
	var m memory.Message
	cmd := userCommand(&m.User, &cobra.Command{
		Use:     "ingest --user USER --text TEXT",
		Short:   "Store a message, and print its id",
		Example: `  remrag ingest --user u1 --session s1 --text "I prefer dark mode for all UI work"`,
		PreRunE: a.readText(&m.Text),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				receipt, err := e.Remember(cmd.Context(), m)
				if err != nil {
					return err
				}
				for _, warning := range receipt.Warnings {
					a.note("warning: %s", warning)
				}
				return a.print(receipt, func() { a.showReceipt(receipt) })
			})
		},
	})
	flags := cmd.Flags()
	flags.StringVar(&m.Text, "text", "", "what was said, or - to read it from stdin")
	flags.StringVar(&m.ID, "id", "", "your own id for it; sending it again is a no-op")
	flags.StringVar(&m.Session, "session", "", "the conversation it belongs to")
	choiceFlag(cmd, &m.Role, "role", "who wrote it", "user", "assistant", "tool", "system")
	flags.StringVar(&m.Speaker, "speaker", "", "the person talking, where several do")
	timeFlag(cmd, &m.Time, "time", "when it was said (default now)")
	flags.StringVar(&m.Project, "project", "", "the only project in which it holds")
	flags.StringSliceVar(&m.Tags, "tags", nil, "labels that a query can narrow by")
	flags.StringVar(&m.Action, "action", "", "the step or tool call that it is")
	flags.StringVar(&m.Outcome, "outcome", "", "how that action ended")
	flags.Var(metadataValue(&m.Metadata), "metadata", "a JSON object to keep with it")
	flags.BoolVar(&m.Ephemeral, "ephemeral", false, "store nothing of it")
	return cmd
}

func (a *app) showReceipt(receipt memory.Receipt) {
	a.noteRedacted(receipt.Redacted)
	if receipt.Skipped > 0 {
		a.note("Nothing was stored.")
		return
	}
	if receipt.Duplicates > 0 {
		a.note("It was stored already.")
	}
	a.say("%s", receipt.IDs[0])
}

func (a *app) queryCommand() *cobra.Command {
	var q memory.Query
	var without []string
	cmd := userCommand(&q.User, &cobra.Command{
		Use:     "query --user USER --text TEXT",
		Short:   "Print the block that an agent should see before it replies",
		Example: `  remrag query --user u1 --text "What theme do I prefer?"`,
		PreRunE: a.readText(&q.Text),
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, signal := range without {
				q.Without = append(q.Without, memory.Signal(signal))
			}
			return call(a, cmd, (*engine.Engine).Query, q, func(answer memory.Answer) { a.showAnswer(answer, q.Explain) })
		},
	})
	flags := cmd.Flags()
	flags.StringVar(&q.Text, "text", "", "the question or latest message, or - to read it from stdin")
	flags.StringVar(&q.Session, "session", "", "add this session's working memory")
	flags.IntVarP(&q.K, "k", "k", 0, "the most items of evidence (default 10)")
	flags.IntVar(&q.MaxChars, "max-chars", 0, "the block's budget in characters (default 2000)")
	flags.IntVar(&q.MaxTokens, "max-tokens", 0, "the block's budget in tokens")
	timeFlag(cmd, &q.Now, "now", `the reference for ages and words like "last week"`)
	timeFlag(cmd, &q.AsOf, "as-of", "answer from what had been said by then")
	flags.StringVar(&q.Project, "project", "", "see this project's memories too")
	flags.StringSliceVar(&q.Tags, "tags", nil, "only memories that have all of these")
	choiceFlag(cmd, &q.Effort, "effort", "deep adds the cross-encoder", "fast", "deep")
	flags.BoolVar(&q.Profile, "profile", false, "lead the block with the user's profile")
	flags.BoolVar(&q.Fill, "fill", false, "use the whole budget, even past what is likely to matter")
	flags.BoolVar(&q.Explain, "explain", false, "show the evidence, with the parts of each score")
	flags.StringSliceVar(&without, "without", nil, "signals to leave out: vectors, keywords, graph, facts, importance, archive")
	return cmd
}

func (a *app) showAnswer(answer memory.Answer, explain bool) {
	a.noteRedacted(answer.Redacted)
	a.noteDegraded(answer.Degraded)
	switch {
	case answer.Prompt != "":
		a.say("%s", strings.TrimSuffix(answer.Prompt, "\n"))
	case len(answer.Evidence) > 0:
		a.note("The block is empty, though something was found; see it with --explain, or raise --max-chars or --max-tokens.")
	default:
		a.note("Nothing relevant is stored for this user.")
	}
	if !explain {
		return
	}
	for i, item := range answer.Evidence {
		parts := each.Map(slices.Sorted(maps.Keys(item.Parts)), func(name string) string { return fmt.Sprintf("%s %+.2f", name, item.Parts[name]) })
		a.say("\n%d. %.3f %s %s\n   %s\n   %s", i+1, item.Score, item.Warrant, item.ID,
			text.Clip(strings.Join(strings.Fields(item.Text), " "), 100), strings.Join(parts, ", "))
	}
	a.say("\ntrace %s", answer.TraceID)
}

func (a *app) profileCommand() *cobra.Command {
	var q memory.ProfileQuery
	cmd := userCommand(&q.User, &cobra.Command{
		Use: "profile --user USER", Short: "Print a few lines on who a user is now, for a system prompt", Args: cobra.NoArgs,
		RunE: calls(a, (*engine.Engine).Profile, &q, func(profile memory.Profile) {
			if profile.Prompt == "" {
				a.note("The profile is empty; see `remrag facts` for what is known, or raise --max-chars.")
				return
			}
			a.say("%s", profile.Prompt)
		}),
	})
	cmd.Flags().StringVar(&q.Project, "project", "", "add this project's facts")
	cmd.Flags().IntVar(&q.MaxChars, "max-chars", 0, "its budget in characters (default 1000)")
	return cmd
}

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

func (a *app) memoryCommand() *cobra.Command {
	var user string
	show := func(s memory.Switch) { a.say("%s", map[bool]string{true: "on", false: "off"}[*s.On]) }
	return userCommand(&user, &cobra.Command{
		Use:       "memory --user USER [on | off]",
		Short:     "Switch a user's memory on or off, or show which it is",
		Long:      "While a user's memory is off, nothing of theirs is stored or recalled.\nWhat was stored before stays until you forget it.",
		ValidArgs: []string{"on", "off"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return call(a, cmd, (*engine.Engine).MemorySwitch, memory.Owner{User: user}, show)
			}
			if len(args) > 1 || !slices.Contains(cmd.ValidArgs, args[0]) {
				return fmt.Errorf("%.40q is unknown; give on, off, or nothing to see which it is", strings.Join(args, " "))
			}
			return call(a, cmd, (*engine.Engine).SwitchMemory, memory.Switch{User: user, On: new(args[0] == "on")}, show)
		},
	})
}

func (a *app) noteRedacted(redacted memory.Redacted) {
	if len(redacted) > 0 {
		a.note("Redacted: %s.", tally(redacted))
	}
}

// tally writes counts as "card 1, token 2".
func tally[K ~string](counts map[K]int) string {
	parts := each.Map(slices.Sorted(maps.Keys(counts)), func(name K) string { return fmt.Sprintf("%s %d", name, counts[name]) })
	return cmp.Or(strings.Join(parts, ", "), "none")
}
