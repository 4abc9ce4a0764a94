// Package httpapi serves an engine over HTTP.
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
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
	endpoints  map[string][]endpoint // by method
	operations []operation
	metrics    *metrics
	limiters   sync.Map // key id to *rate.Limiter
	admitted   admissions
	// pages holds the patterns that [Server.MountPages] serves.
	pages []string
}

// New returns the handler of every route.
func New(e *engine.Engine, cfg Config) *Server {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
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

// methods are in the order in which an Allow header lists them.
var methods = strings.Fields("GET POST PATCH DELETE PUT HEAD OPTIONS CONNECT TRACE")

// An endpoint serves the paths that fit its pattern, in which :name is one
// segment and *rest is all that follow. [http.ServeMux] would not do, since ids
// may hold any character: it takes the id "/" for a trailing slash, and rewrites "..".
type endpoint struct {
	pattern  string
	segments []string
	handler  http.HandlerFunc
}

func (s *Server) handle(method, pattern string, handler http.HandlerFunc) {
	s.endpoints[method] = append(s.endpoints[method], endpoint{pattern, strings.Split(pattern, "/"), handler})
}

func (e endpoint) fits(segments []string) bool {
	for i, want := range e.segments {
		switch {
		case i == len(segments):
			return false
		case want == "*rest":
			return true
		case strings.HasPrefix(want, ":") && (segments[i] != "" || i+1 < len(segments)):
		case want != segments[i]:
			return false
		}
	}
	return len(segments) == len(e.segments)
}

func (s *Server) find(method, escapedPath string) (endpoint, bool) {
	segments := strings.Split(escapedPath, "/")
	for _, e := range s.endpoints[method] {
		if e.fits(segments) {
			return e, true
		}
	}
	return endpoint{handler: s.refuse}, false
}

// plainPath is what a proxy's X-Forwarded-Prefix must be for a redirect to use it.
var plainPath = regexp.MustCompile(`^[\w/-]+$`)

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, found := s.find(r.Method, r.URL.EscapedPath())
	if bare, slashed := strings.CutSuffix(r.URL.EscapedPath(), "/"); !found && slashed {
		if _, found := s.find(r.Method, bare); found {
			prefix := strings.TrimSuffix(path.Clean("/"+plainPath.FindString(r.Header.Get("X-Forwarded-Prefix"))), "/")
			query := (&url.URL{RawQuery: r.URL.RawQuery}).String()
			status := http.StatusTemporaryRedirect
			if r.Method == http.MethodGet {
				status = http.StatusMovedPermanently
			}
			http.Redirect(w, r, prefix+bare+query, status)
			return
		}
	}
	r.Pattern = e.pattern
	s.observe(w, r, func(w http.ResponseWriter) {
		defer s.recoverPanic(w, r)
		if admitted := s.guard(w, r); admitted != nil {
			e.handler(w, admitted)
		}
	})
}

// refuse answers a request that no endpoint serves.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request) {
	allowed := each.Where(methods, func(method string) bool {
		_, found := s.find(method, r.URL.EscapedPath())
		return found
	})
	if allowed == nil {
		s.fail(w, r, memory.Errorf(memory.ErrNotFound, "path", "there is no such route; see /openapi.json"))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, http.StatusMethodNotAllowed, "method", "method: this route takes "+w.Header().Get("Allow"))
}
