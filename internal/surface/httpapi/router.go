package httpapi

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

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
	var allowed []string
	for _, method := range methods {
		if _, found := s.find(method, r.URL.EscapedPath()); found {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		s.fail(w, r, memory.Errorf(memory.ErrNotFound, "path", "there is no such route; see /openapi.json"))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, http.StatusMethodNotAllowed, "method", "method: this route takes "+w.Header().Get("Allow"))
}
