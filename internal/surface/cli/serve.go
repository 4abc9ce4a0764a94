package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rem-rag/remrag/dashboard"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/surface/mcp"
	"github.com/rem-rag/remrag/internal/surface/mem0"
	"github.com/rem-rag/remrag/internal/surface/proxy"
)

// serveGCPercent is lower than Go's 100, since most of a server's heap is its
// cache and model, which would otherwise be allowed as much again in garbage.
const serveGCPercent = 60

type serveOptions struct {
	host      string
	port      int
	rateLimit float64
	proxy     proxy.Config
	// announce, if set, is told the dashboard's address in place of the log.
	announce func(url string)
}

func (a *app) serveCommand() *cobra.Command {
	var options serveOptions
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve the HTTP API and the dashboard", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(serveGCPercent)
			}
			ctx := cmd.Context()
			return a.withConfig(func(cfg engine.Config) error {
				return a.withOpen(ctx, cfg, func(e *engine.Engine) error { return a.serve(ctx, e, cfg, options) })
			})
		},
	}
	cmd.Flags().StringVar(&options.host, "host", "127.0.0.1", "the address to listen on")
	cmd.Flags().IntVar(&options.port, "port", 8000, "the port to listen on, or 0 for any free one")
	cmd.Flags().Float64Var(&options.rateLimit, "rate-limit", 0, "requests a second for each key that has no limit of its own (default: no limit)")
	cmd.Flags().StringVar(&options.proxy.Upstream, "upstream-url", "", "a model provider's base URL, to serve with memory at /proxy/v1")
	cmd.Flags().DurationVar(&options.proxy.Timeout, "proxy-timeout", proxy.DefaultTimeout, "how long a call to that provider waits for memory")
	fromEnvironment(cmd.Flags(), "host", "port", "rate-limit", "upstream-url", "proxy-timeout")
	return cmd
}

// serve answers requests until ctx ends.
func (a *app) serve(ctx context.Context, e *engine.Engine, cfg engine.Config, options serveOptions) error {
	if options.rateLimit < 0 {
		return errors.New("rate-limit: it is negative; give requests a second, or 0 for no limit")
	}
	if !httpapi.IsLoopback(options.host) {
		_, hasKeys, err := e.Authenticate(ctx, "")
		if err != nil {
			return err
		}
		if !hasKeys {
			return fmt.Errorf("host: %q would let other machines read every memory; run `remrag keys create` first", options.host)
		}
	}
	server := httpapi.New(e, httpapi.Config{Logger: cfg.Logger, Version: currentVersion(), RateLimit: options.rateLimit})
	server.Mount("/mcp", mcp.Handler(mcp.Config{Logger: cfg.Logger, Version: currentVersion()}))
	server.Mount(mem0.Prefix, mem0.Handler(cfg.Logger))
	options.proxy.Logger = cfg.Logger
	provider, err := proxy.New(options.proxy)
	if err != nil {
		return err
	}
	defer provider.Close()
	provider.Mount(server)
	pages := dashboard.New(dashboard.Config{EngineOf: httpapi.EngineOf, Embedding: cfg.Embedding, Reader: cfg.Reader, Logger: cfg.Logger})
	defer pages.Close()
	server.MountPages("/dashboard", pages)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(options.host, strconv.Itoa(options.port)))
	if err != nil {
		return fmt.Errorf("%w; choose another --port or --host", err)
	}
	if url := "http://" + listener.Addr().String(); options.announce != nil {
		options.announce(url + "/dashboard/")
	} else {
		cfg.Logger.Info("listening", "url", url, "dashboard", url+"/dashboard/")
	}
	return server.Serve(ctx, listener)
}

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
			// A client that has no folder open leaves its placeholder.
			if !cmd.Flags().Changed("project") && !strings.Contains(folder, "${") {
				caller.Folder = cmp.Or(folder, ".")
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
