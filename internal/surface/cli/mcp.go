package cli

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/internal/surface/mcp"
)

// mcpCloseWait bounds the closing of the store, so that the process is gone within
// two seconds of its input's end. Whatever was acknowledged is on disk already.
const mcpCloseWait = 400 * time.Millisecond

func (a *app) mcpCommand() *cobra.Command {
	var (
		caller mcp.Caller
		folder string
	)
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve one user's memory to an agent, over MCP on stdio", Args: cobra.NoArgs,
		Long: "Serve one user's memory to an agent, over MCP on stdio.\nThe agent starts this command itself: `remrag setup CLIENT` prints its configuration.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(caller.User) == "" {
				return errors.New("user: it is blank; give one, or leave the flag out")
			}
			switch {
			case cmd.Flags().Changed("project"):
			case strings.Contains(folder, "${"): // the client had no open folder to put in its place
			case folder != "":
				caller.Project = project.Of(folder)
			default:
				caller.Project = project.Current()
			}
			if term.IsTerminal(int(os.Stdin.Fd())) {
				a.note("Waiting for an MCP client on stdin. To connect one, see `remrag setup --help`.")
			}
			return a.serveMCP(cmd.Context(), caller)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&caller.User, "user", "u", mcp.DefaultUser, "whose memory")
	flags.StringVar(&caller.Project, "project", "", "the project's name, or blank for none (default: that of the working folder)")
	flags.StringVar(&folder, "folder", "", "take the project from this absolute `path`, instead of the working folder")
	fromEnvironment(flags, "user")
	cmd.MarkFlagsMutuallyExclusive("project", "folder")
	return cmd
}

func (a *app) serveMCP(ctx context.Context, caller mcp.Caller) error {
	served, closed := make(chan error, 1), make(chan error, 1)
	go func() {
		closed <- a.withConfig(func(cfg engine.Config) error {
			return a.withOpen(ctx, cfg, func(e *engine.Engine) error {
				caller.Engine = e
				cfg.Logger.Debug("serving MCP on stdio")
				err := mcp.ServeStdio(ctx, mcp.Config{Logger: cfg.Logger, Version: currentVersion()}, caller, a.stdin, a.stdout)
				served <- err
				return err
			})
		})
	}()
	select {
	case err := <-closed:
		return err
	case err := <-served:
		select {
		case err = <-closed:
		case <-time.After(mcpCloseWait):
		}
		return err
	}
}
