package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	_ "time/tzdata" // --zone works on Windows and in an empty container too

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (a *app) importCommand() *cobra.Command {
	var request memory.Import
	cmd := &cobra.Command{
		Use: "import FILE|FOLDER|-", Short: "Bring in chat exports, transcripts, notes, CSV or an export of remrag's",
		Long: "Import recognizes by content: JSON Lines of messages, ChatGPT and Claude exports, Claude Code transcripts,\n" +
			"OpenAI and Anthropic message arrays, mem0 listings, the MCP memory server's file, CSV with a header and\n" +
			"Markdown notes; plain, or in a zip, gzip or tar archive. It checks everything before it stores anything.\n" +
			"Run it again to go on after an interruption: nothing is added twice.",
		Example: "  remrag import chatgpt-export.zip --user ana\n  remrag import ~/.claude/projects --user ana\n  remrag import diary.csv --user ana --zone Europe/Oslo --date-order dmy",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return memory.Errorf(memory.ErrInvalid, "file", "give exactly one file or folder, or - for stdin")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			run := func(e *engine.Engine, ctx context.Context, request memory.Import) (memory.Imported, error) {
				if args[0] == "-" {
					return e.Import(ctx, a.stdin, request)
				}
				return e.ImportPath(ctx, args[0], request)
			}
			return call(a, cmd, run, request, func(result memory.Imported) { a.showImported(result, request.DryRun) })
		},
	}
	cmd.Flags().StringVarP(&request.User, "user", "u", "", "store everything under this user, whomever the file names")
	cmd.Flags().StringVar(&request.Project, "project", "", "the project of messages that name none")
	cmd.Flags().StringSliceVar(&request.Tags, "tags", nil, "tags to add to every message")
	cmd.Flags().StringVar(&request.Zone, "zone", "", "the zone of times without an offset: Europe/Oslo, +02:00 or local (default UTC)")
	choiceFlag(cmd, &request.DateOrder, "date-order", "how to read 01/02/2024", "dmy", "mdy")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "check and count, but store nothing")
	return cmd
}

func (a *app) showImported(result memory.Imported, dryRun bool) {
	verb := "Added"
	if dryRun {
		verb = "Would add"
	}
	a.say("%s %s (%s).", verb, count(result.Added, "message"), strings.Join(result.Formats, ", "))
	if result.Duplicates > 0 {
		a.say("Stored already: %d", result.Duplicates)
	}
	if result.Corrected > 0 {
		a.say("Corrected: %d", result.Corrected)
	}
	for _, reason := range slices.Sorted(maps.Keys(result.Reasons)) {
		a.say("Skipped %d: %s", result.Reasons[reason], reason)
	}
	for _, kind := range slices.Sorted(maps.Keys(result.Redacted)) {
		a.say("Redacted %d: %s", result.Redacted[kind], kind)
	}
	for _, warning := range result.Warnings {
		a.note("warning: %s", warning)
	}
}

func (a *app) exportCommand() *cobra.Command {
	var owner memory.Owner
	cmd := &cobra.Command{
		Use: "export --user USER", Short: "Print all that is stored of a user, as JSON Lines", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error { return e.Export(cmd.Context(), a.stdout, owner) })
		},
	}
	userFlag(cmd, &owner.User)
	return cmd
}
