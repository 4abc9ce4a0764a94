package httpapi

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/time/rate"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

type engineKey struct{}

// EngineOf returns the view of the engine that a request may use.
func EngineOf(ctx context.Context) *engine.Engine { return ctx.Value(engineKey{}).(*engine.Engine) }

// guard decides what a request may reach. With keys, the key does. Without,
// only programs on this machine get in, and not the web pages in its browser.
func (s *Server) guard(c *gin.Context) {
	c.Header("X-Content-Type-Options", "nosniff")
	r := c.Request
	health := c.FullPath() == "/healthz" || c.FullPath() == "/readyz"
	if health && foreignHeader(r) == "" {
		return
	}
	secret, automatic := credential(r)
	key, required, err := s.engine.Authenticate(r.Context(), secret)
	view := s.engine
	switch {
	case health && (required || err != nil):
	case err != nil:
		s.fail(c, err)
	case !required:
		if header := foreignHeader(r); header != "" {
			s.fail(c, memory.Errorf(memory.ErrForbidden, header, "without keys only this machine's own programs are served; use localhost, or run `remrag keys create`"))
		}
	case key == nil:
		challenge(c, secret)
	case automatic && foreignOrigin(r):
		s.fail(c, memory.Errorf(memory.ErrForbidden, "Origin", "another site may not use the browser's saved key; send the key as a bearer token"))
	default:
		s.limit(c, key)
		view = s.engine.As(engine.Access{Tenant: key.Tenant, User: key.User, ReadOnly: key.ReadOnly})
	}
	c.Request = r.WithContext(context.WithValue(r.Context(), engineKey{}, view))
}

// credential returns a request's key. A browser sends an automatic one by
// itself, whichever page made the request.
func credential(r *http.Request) (secret string, automatic bool) {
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

func challenge(c *gin.Context, secret string) {
	c.Header("WWW-Authenticate", `Bearer realm="remrag"`)
	if strings.HasPrefix(c.Request.URL.Path, "/dashboard") {
		c.Header("WWW-Authenticate", `Basic realm="remrag: give your key as the password"`)
	}
	detail := "Authorization: this store has keys; send one as `Authorization: Bearer KEY`"
	if secret != "" {
		detail = "Authorization: this key is unknown or revoked; ask for a new one"
	}
	writeProblem(c, http.StatusUnauthorized, "Authorization", detail)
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

// limit answers 429 if key has used up its rate. It may burst to a second's worth.
func (s *Server) limit(c *gin.Context, key *memory.APIKey) {
	perSecond := key.RateLimit
	if perSecond == 0 {
		perSecond = s.cfg.RateLimit
	}
	if perSecond <= 0 {
		return
	}
	cached, ok := s.limiters.Load(key.ID)
	if !ok {
		cached, _ = s.limiters.LoadOrStore(key.ID, rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(perSecond), math.MaxInt32))))
	}
	limiter, now := cached.(*rate.Limiter), s.cfg.Clock()
	if limiter.AllowN(now, 1) {
		return
	}
	wait := time.Duration(math.Ceil((1-limiter.TokensAt(now))/perSecond)) * time.Second
	c.Header("Retry-After", strconv.Itoa(max(1, int(wait.Seconds()))))
	writeProblem(c, http.StatusTooManyRequests, "", fmt.Sprintf("this key may make %g requests a second; try again in %s", perSecond, wait))
}
