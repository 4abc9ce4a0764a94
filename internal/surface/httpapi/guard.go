package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

type engineKey struct{}

// EngineOf returns the view of the engine that a request may use.
func EngineOf(ctx context.Context) *engine.Engine { return ctx.Value(engineKey{}).(*engine.Engine) }

// guard decides what a request may reach. With keys, the key does. Without,
// only programs on this machine get in, and not the web pages in its browser.
// It returns the request to serve, or nil once it has answered with a refusal.
func (s *Server) guard(w http.ResponseWriter, r *http.Request) *http.Request {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	health := r.Pattern == "/healthz" || r.Pattern == "/readyz"
	if health && foreignHeader(r) == "" {
		return r
	}
	secret, automatic := credential(r)
	if cookie, err := r.Cookie(KeyCookie(r)); err == nil && s.isPage(r) && (secret == "" || automatic) {
		secret, automatic = cookie.Value, true
	}
	r, key, required, err := s.authenticate(r, secret)
	serve := func(view *engine.Engine) *http.Request {
		return r.WithContext(context.WithValue(r.Context(), engineKey{}, view))
	}
	refused := func(p Problem) *http.Request { return s.turnAway(w, r, p) }
	switch {
	case health && (required || err != nil):
		return r
	case err != nil:
		return refused(s.report(r, err))
	case !required && foreignHeader(r) == "":
		return serve(s.engine)
	case !required:
		return refused(ProblemOf(memory.Errorf(memory.ErrForbidden, foreignHeader(r), "without keys only this machine's own programs are served; use localhost, or run `remrag keys create`")))
	case key == nil:
		return refused(challenge(w, r, secret))
	case automatic && foreignOrigin(r):
		return refused(ProblemOf(memory.Errorf(memory.ErrForbidden, "Origin", "another site may not use the browser's saved key; send the key as a bearer token")))
	}
	if problem := s.overRate(w, key); problem != nil {
		return refused(*problem)
	}
	return serve(s.engine.As(engine.Access{Tenant: key.Tenant, User: key.User, ReadOnly: key.ReadOnly}))
}

// credential returns a request's key. A browser sends an automatic one by
// itself, whichever page made the request.
func credential(r *http.Request) (secret string, automatic bool) {
	if isProxied(r) {
		return r.Header.Get(proxyKeyHeader), false
	}
	if name, password, ok := r.BasicAuth(); ok {
		if password == "" {
			return name, true
		}
		return password, true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Token") {
		return strings.TrimSpace(token), false
	}
	return r.Header.Get("X-API-Key"), false
}

func challenge(w http.ResponseWriter, r *http.Request, secret string) Problem {
	w.Header().Set("WWW-Authenticate", `Bearer realm="remrag"`)
	header, value := "Authorization", "Bearer KEY"
	if isProxied(r) {
		header, value = proxyKeyHeader, "KEY"
	}
	detail := fmt.Sprintf("this store has keys; send one as `%s: %s`", header, value)
	if secret != "" {
		detail = "this key is unknown or revoked; ask for a new one"
	}
	return Problem{Status: http.StatusUnauthorized, Field: header, Detail: header + ": " + detail}
}

// foreignHeader names the header, if any, that shows a request to come from a web page elsewhere.
func foreignHeader(r *http.Request) string {
	if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return "Host"
	}
	if foreignOrigin(r) {
		return "Origin"
	}
	return ""
}

func foreignOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	u, err := url.Parse(origin)
	return origin != "" && (err != nil || !strings.EqualFold(u.Host, r.Host))
}

// IsLoopback reports whether host, a name or an address, can only mean this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// overRate returns a refusal if key has used up its rate. It may burst to a second's worth.
func (s *Server) overRate(w http.ResponseWriter, key *memory.APIKey) *Problem {
	perSecond := cmp.Or(key.RateLimit, s.cfg.RateLimit)
	if perSecond <= 0 {
		return nil
	}
	cached, ok := s.limiters.Load(key.ID)
	if !ok {
		cached, _ = s.limiters.LoadOrStore(key.ID, rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(perSecond), math.MaxInt32))))
	}
	limiter, now := cached.(*rate.Limiter), s.cfg.Clock()
	if limiter.AllowN(now, 1) {
		return nil
	}
	wait := time.Duration(math.Ceil((1-limiter.TokensAt(now))/perSecond)) * time.Second
	w.Header().Set("Retry-After", strconv.Itoa(max(1, int(wait.Seconds()))))
	return &Problem{Status: http.StatusTooManyRequests, Detail: fmt.Sprintf("this key may make %g requests a second; try again in %s", perSecond, wait)}
}
