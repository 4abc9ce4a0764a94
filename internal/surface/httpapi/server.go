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

	"github.com/gin-gonic/gin"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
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
	router     *gin.Engine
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
	gin.SetMode(gin.ReleaseMode)
	s := &Server{cfg: cfg, engine: e, router: gin.New(), metrics: newMetrics(e)}
	s.router.HandleMethodNotAllowed = true
	// Ids may hold any character, a slash too.
	s.router.UseEscapedPath = true
	s.router.UnescapePathValues = false
	s.router.Use(s.observe, s.recoverPanic, s.guard)
	s.router.NoRoute(func(c *gin.Context) {
		s.fail(c, memory.Errorf(memory.ErrNotFound, "path", "there is no such route; see /openapi.json"))
	})
	s.router.NoMethod(func(c *gin.Context) {
		writeProblem(c, http.StatusMethodNotAllowed, "method", "method: this route takes "+c.Writer.Header().Get("Allow"))
	})
	s.addRoutes()
	return s
}

func (s *Server) addRoutes() {
	s.addHealthRoutes()
	s.addCoreRoutes()
	s.addSessionRoutes()
	s.addSleepRoutes()
	s.addFactRoutes()
	s.addGraphRoutes()
	s.addGrowthRoute()
	s.addProcedureRoutes()
	s.addSwitchRoutes()
	s.addTransferRoutes()
	s.addMetricsRoute()
	s.addOpenAPIRoute()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.router.ServeHTTP(w, r) }

// Mount serves every path under prefix with a handler of its own, behind the
// same guard as the API. The handler gets its engine from [EngineOf].
func (s *Server) Mount(prefix string, handler http.Handler) {
	s.router.Any(prefix, gin.WrapH(handler))
	s.router.Any(prefix+"/*rest", gin.WrapH(handler))
}

func (s *Server) recoverPanic(c *gin.Context) {
	defer func() {
		r := recover()
		if err, ok := r.(error); ok && errors.Is(err, http.ErrAbortHandler) {
			panic(r)
		}
		if r != nil {
			s.fail(c, fmt.Errorf("panic: %v\n%s", r, debug.Stack()))
		}
	}()
	c.Next()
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
