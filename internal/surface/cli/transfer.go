package cli

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	_ "time/tzdata" // --zone works on Windows and in an empty container too

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/pages"
	"github.com/rem-rag/remrag/memory"
)

const (
	// importMemory has the collector work harder before the process grows past it. It refuses nothing.
	importMemory = 220 << 20
	// importCacheMB is small because an import is done with one user before it turns to the next.
	importCacheMB = 32
)

func (a *app) importCommand() *cobra.Command {
	var request memory.Import
	cmd := &cobra.Command{
		Use: "import FILE|FOLDER|-", Short: "Bring in chat exports, transcripts, notes, CSV or an export of remrag's",
		Long: "Import recognizes by content: JSON Lines of messages, ChatGPT and Claude exports, ADRs, chats saved as Markdown,\n" +
			"the histories of Claude Code, Codex, Gemini CLI, Cursor and Aider,\n" +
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
			if os.Getenv("GOMEMLIMIT") == "" {
				debug.SetMemoryLimit(importMemory)
			}
			a.settings.cacheMB = cmp.Or(a.settings.cacheMB, importCacheMB)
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
	cmd.Flags().BoolVar(&request.Defer, "defer", false, "only store; leave the encoding to serve, or to a rerun without this flag")
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "encode it all now, even a history so large that this is otherwise left for later")
	cmd.MarkFlagsMutuallyExclusive("defer", "wait")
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
	if result.Pending > 0 {
		a.say("Found by keyword only, until they are encoded: %d", result.Pending)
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
	var folder string
	cmd := userCommand(&owner.User, &cobra.Command{
		Use: "export --user USER", Short: "Print all that is stored of a user as JSON Lines, or write Markdown to edit", Args: cobra.NoArgs,
		Example: "  remrag export --user ana > ana.jsonl\n  remrag export --user ana --markdown memory/",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEngine(cmd.Context(), func(e *engine.Engine) error {
				if cmd.Flags().Changed("markdown") {
					return a.exportMarkdown(cmd.Context(), e, owner, folder)
				}
				out := &watchedWriter{Writer: a.stdout}
				err := e.Export(cmd.Context(), out, owner)
				if err == nil && !out.written {
					a.note("warning: nothing is stored for %q; `remrag users` lists who has memories", owner.User)
				}
				return err
			})
		},
	})
	cmd.Flags().StringVar(&folder, "markdown", "", "write the profile, rules, summaries and procedures to this `folder` instead")
	return cmd
}

type watchedWriter struct {
	io.Writer
	written bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.written = true
	return w.Writer.Write(p)
}

func (a *app) exportMarkdown(ctx context.Context, e *engine.Engine, owner memory.Owner, folder string) error {
	if folder == "" {
		return memory.Errorf(memory.ErrInvalid, "markdown", "it is blank; give a folder")
	}
	files, err := e.ExportMarkdown(ctx, owner)
	if err != nil {
		return err
	}
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(folder, name)
		paths = append(paths, path)
		if old, err := os.ReadFile(path); err == nil && !pages.Succeeds(files[name], old) {
			return memory.Errorf(memory.ErrConflict, "markdown", "%s is not a page of this user's; move it, or name another folder", path)
		}
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := each.Try(paths, func(path string) error { return os.WriteFile(path, files[filepath.Base(path)], 0o600) }); err != nil {
		return err
	}
	return a.print(map[string][]string{"files": paths}, func() { a.say("%s", strings.Join(paths, "\n")) })
}
