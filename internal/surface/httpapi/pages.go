package httpapi

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
)

// MountPages is [Server.Mount] for pages that a person reads, which also get the path "/". There
// the key may come in [KeyCookie]. A request that the guard refuses still reaches the handler,
// with no engine, so that it can be answered with a page: see [RefusalOf].
func (s *Server) MountPages(prefix string, handler http.Handler) {
	s.Mount(prefix, handler)
	s.handle(http.MethodGet, "/", handler.ServeHTTP)
	s.pages = append(s.pages, "/", prefix, prefix+"/*rest")
}

func (s *Server) isPage(r *http.Request) bool { return slices.Contains(s.pages, r.Pattern) }

// KeyCookie names the cookie in which a browser keeps its key. Servers on two ports of one host share cookies, so each has its own name.
func KeyCookie(r *http.Request) string {
	return fmt.Sprintf("remrag-key-%08x", crc32.ChecksumIEEE([]byte(r.Host)))
}

type refusalKey struct{}

// RefusalOf returns why the guard refused a request for a page, if it did.
func RefusalOf(ctx context.Context) (Problem, bool) {
	refusal, refused := ctx.Value(refusalKey{}).(Problem)
	return refusal, refused
}

// turnAway answers with a refusal and returns nil or, for a page, returns the request that carries it.
func (s *Server) turnAway(w http.ResponseWriter, r *http.Request, refusal Problem) *http.Request {
	if s.isPage(r) {
		return r.WithContext(context.WithValue(r.Context(), refusalKey{}, refusal))
	}
	if isProxied(r) {
		WriteProxyProblem(w, refusal)
	} else {
		writeProblem(w, refusal.Status, refusal.Field, refusal.Detail)
	}
	return nil
}
