// Package cli is remrag's command line. Results go to stdout; progress,
// warnings and logs go to stderr.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

// version is set by the release build.
var version string

// An app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	settings       settings
	json           bool
	bars           *progressBars
	// unwritten is the first failure to print the result.
	unwritten error
}

// Main runs the command that the process was started with, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, bars: &progressBars{out: os.Stderr}}
	cmd, err := a.root().ExecuteContextC(ctx)
	a.bars.finish()
	if err = cmp.Or(err, a.unwritten); err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = errors.New("interrupted; what was stored is kept, so run it again to go on")
	}
	fmt.Fprintln(a.stderr, "remrag:", printable(withFlagName(cmd, err)))
	return 1
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "remrag",
		Short: "A memory engine for AI agents",
		Long: "remrag remembers every message, and before each reply gives an agent a small block:\n" +
			"the user's rules, what is true now, and the few past sentences that matter.\n\nTry `remrag demo`.",
		Version:           currentVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	a.settings.declare(root.PersistentFlags())
	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	add("Remember and recall:",
		a.demoCommand(),
		a.ingestCommand(),
		a.queryCommand(),
		a.profileCommand(),
		a.searchCommand(),
		a.sessionCommand(),
		a.forgetCommand(),
		a.memoryCommand(),
	)
	add("Look inside:",
		a.factsCommand(),
		a.listCommand(),
		itemCommand(a, "get", "Show one message, with its events", (*engine.Engine).Get, a.showDetail),
		a.correctCommand(),
		a.historyCommand(),
		a.graphCommand(),
		a.proceduresCommand(),
		a.traceCommand(),
		a.usersCommand(),
		a.projectsCommand(),
		a.statsCommand(),
	)
	add("Sleep:",
		a.consolidateCommand(),
		a.summariesCommand(),
		a.archiveCommand(),
		a.restoreCommand(),
		a.feedbackCommand(),
		a.importanceCommand(),
	)
	add("Connect:",
		a.setupCommand(),
		a.doctorCommand(),
		a.mcpCommand(),
		a.serveCommand(),
		a.hookCommand(),
		a.importCommand(),
		a.exportCommand(),
	)
	add("Operate:",
		a.keysCommand(),
		a.mergeCommand(),
		a.backupCommand(),
		a.checkCommand(),
		a.reindexCommand(),
		a.rebuildCommand(),
		a.migrateCommand(),
		a.compactCommand(),
	)
	add("Measure:",
		a.generateCommand(),
		a.evalCommand(),
	)
	root.AddCommand(a.versionCommand())
	explainUsage(root)
	return root
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return cmp.Or(version, "dev")
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.print(map[string]string{"version": currentVersion()}, func() { a.say("remrag %s", currentVersion()) })
		},
	}
}

// explainUsage has every command say how it is used when its arguments are
// wrong, and keeps the long list of settings to the root's help.
func explainUsage(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(),
		"Global Flags:\n{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}",
		"It also takes --json, --data and the other settings that `remrag --help` lists.", 1))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		explainArguments(cmd)
	}
}

func explainArguments(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		explainArguments(child)
	}
	if !cmd.Runnable() {
		// Cobra would answer a mistyped subcommand with the help, and succeed.
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	check := cmd.Args
	if check == nil {
		return
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		switch _, explained := errors.AsType[*memory.FieldError](err); {
		case err == nil || explained:
			return err
		case len(args) == 0:
			return fmt.Errorf("an argument is missing; write `%s`", synopsis(cmd))
		case cmd.HasSubCommands():
			return fmt.Errorf("unknown command %.40q; see `%s --help`", args[0], cmd.CommandPath())
		}
		return fmt.Errorf("the argument %.40q is one too many; write `%s`", args[len(args)-1], synopsis(cmd))
	}
}

func synopsis(cmd *cobra.Command) string { return strings.TrimSuffix(cmd.UseLine(), " [flags]") }

// withFlagName words an error about a request's field by the flag that gives it.
func withFlagName(cmd *cobra.Command, err error) string {
	if blamed, ok := errors.AsType[*memory.FieldError](err); ok {
		flag := strings.ReplaceAll(blamed.Field, "_", "-")
		if rest, leads := strings.CutPrefix(err.Error(), blamed.Field+":"); leads && cmd.Flags().Lookup(flag) != nil {
			return "--" + flag + ":" + rest
		}
	}
	return err.Error()
}
