package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rem-rag/remrag/dashboard"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/surface/mcp"
	"github.com/rem-rag/remrag/internal/surface/mem0"
)

// serveGCPercent is lower than Go's 100, since most of a server's heap is its
// cache and model, which would otherwise be allowed as much again in garbage.
const serveGCPercent = 60

type serveOptions struct {
	host      string
	port      int
	rateLimit float64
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
	fromEnvironment(cmd.Flags(), "host", "port", "rate-limit")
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
	pages := dashboard.New(dashboard.Config{EngineOf: httpapi.EngineOf, Embedding: cfg.Embedding, Logger: cfg.Logger})
	defer pages.Close()
	server.Mount("/dashboard", pages)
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
