// Package httpapi serves an engine over HTTP.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rem-rag/remrag/engine"
)

// Config sets up a [Server].
type Config struct {
	Logger *slog.Logger
	// Version is remrag's, for the OpenAPI document.
	Version string
	// RateLimit is the requests a second of each key that has no limit of its own. Zero is none.
	RateLimit float64
	// Clock replaces time.Now.
	Clock func() time.Time
}

// A Server is the HTTP API of one engine.
type Server struct {
	cfg        Config
	engine     *engine.Engine
	endpoints  map[string][]endpoint // by method
	operations []operation
	metrics    *metrics
	limiters   sync.Map // key id to *rate.Limiter
}

// New returns the handler of every route.
func New(e *engine.Engine, cfg Config) *Server {
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	if cfg.Clock == nil {
		cfg.Clock = time.Now
	}
	s := &Server{cfg: cfg, engine: e, endpoints: map[string][]endpoint{}, metrics: newMetrics(e)}
	s.addRoutes()
	return s
}

// Mount serves every path under prefix with a handler of its own, behind the
// same guard as the API. The handler gets its engine from [EngineOf].
func (s *Server) Mount(prefix string, handler http.Handler) {
	for _, method := range methods {
		s.handle(method, prefix, handler.ServeHTTP)
		s.handle(method, prefix+"/*rest", handler.ServeHTTP)
	}
}

func (s *Server) recoverPanic(w http.ResponseWriter, r *http.Request) {
	cause := recover()
	if err, ok := cause.(error); ok && errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	if cause != nil {
		s.fail(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}
}

// shutdownWait is how long running requests get to finish.
const shutdownWait = 15 * time.Second

// Serve answers on listener until ctx ends, then lets running requests finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownWait)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		s.cfg.Logger.Warn("cut off requests that were still running", "after", shutdownWait)
		return server.Close()
	}
	return nil
}
