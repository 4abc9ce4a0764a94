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
	"syscall"

	"github.com/spf13/cobra"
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
		a.searchCommand(),
		a.sessionCommand(),
		a.forgetCommand(),
		a.memoryCommand(),
	)
	add("Look inside:",
		a.factsCommand(),
		a.listCommand(),
		a.getCommand(),
		a.correctCommand(),
		a.historyCommand(),
		a.graphCommand(),
		a.proceduresCommand(),
		a.traceCommand(),
		a.usersCommand(),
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
	if version == "" {
		return "dev"
	}
	return version
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.print(map[string]string{"version": currentVersion()}, func() { a.say("remrag %s", currentVersion()) })
		},
	}
}
