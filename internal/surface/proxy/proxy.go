// Package proxy stands between a program and its model's provider. It adds the
// block to each call of a chat, and stores what is said.
package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"github.com/tidwall/gjson"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// DefaultTimeout leaves room for the second that a query may wait for the latest messages.
const DefaultTimeout = 2 * time.Second

// Config sets up a [Proxy].
type Config struct {
	// Upstream is the provider's base URL. Without one, every call is refused.
	Upstream string
	// Timeout is how long a call waits for memory. The default is [DefaultTimeout].
	Timeout time.Duration
	Logger  *slog.Logger
	// Clock replaces time.Now.
	Clock func() time.Time
}

// A Proxy serves the paths under [httpapi.ProxyPrefix].
type Proxy struct {
	cfg       Config
	upstream  *url.URL
	transport *http.Transport
	jobs      *jobs
	// blocks holds the block of each turn that may be under way.
	blocks *ttlcache.Cache[string, memory.Answer]
	// handled holds the latest turns that were stored, or rightly dropped.
	handled *ttlcache.Cache[string, place]
}

// New returns a proxy, to be closed before its engine.
func New(cfg Config) (*Proxy, error) {
	upstream, err := url.Parse(cfg.Upstream)
	switch {
	case cfg.Upstream == "":
	case err != nil || upstream.Host == "" || upstream.Scheme != "http" && upstream.Scheme != "https":
		return nil, valid.Errorf("upstream-url", "it is no http or https URL; give one such as https://api.openai.com/v1")
	case upstream.User != nil:
		return nil, valid.Errorf("upstream-url", "it holds a name or password; leave that out, since each caller sends the provider's key")
	}
	if cfg.Timeout < 0 {
		return nil, valid.Errorf("proxy-timeout", "it is negative; give a duration such as 2s")
	}
	cfg.Timeout, cfg.Logger = cmp.Or(cfg.Timeout, DefaultTimeout), cmp.Or(cfg.Logger, slog.Default())
	if cfg.Clock == nil {
		cfg.Clock = time.Now
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	return &Proxy{
		cfg: cfg, upstream: upstream, transport: transport, jobs: newJobs(),
		blocks:  ttlcache.New(ttlcache.WithCapacity[string, memory.Answer](1<<10), ttlcache.WithTTL[string, memory.Answer](time.Hour)),
		handled: ttlcache.New(ttlcache.WithCapacity[string, place](1 << 15)),
	}, nil
}

// Mount serves the proxy on a server.
func (p *Proxy) Mount(server *httpapi.Server) { server.MountProxy(p, p.cfg.Timeout) }

// Close waits until all that was said is stored.
func (p *Proxy) Close() {
	p.jobs.wait()
	p.transport.CloseIdleConnections()
}

// A call is a request to a model, made for a user.
type call struct {
	protocol
	conversation
	engine                 *engine.Engine
	user, session, project string
	// body is the request as it came.
	body string
}

// owner names the call's user among all tenants.
func (c *call) owner() string { return ids.Derive("", c.engine.Access().Tenant, c.user) }

// key names something of the call's user, project and named session.
func (c *call) key(name string) string {
	return ids.Derive("", c.engine.Access().Tenant, c.user, c.project, c.session, name)
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, httpapi.ProxyPrefix)
	protocol, isChat := protocols[strings.TrimSuffix(path, "/")]
	var err error
	switch {
	case p.cfg.Upstream == "":
		err = memory.Errorf(memory.ErrNotFound, "path", "the proxy is off; start the server with REMRAG_UPSTREAM_URL set to the provider's base URL")
	case strings.Contains(path, "..") || strings.ContainsAny(path, `\%`):
		err = valid.Errorf("path", `it could lead out of the provider's URL; write it without "..", "\" or "%%25"`)
	case isChat && r.Method == http.MethodPost:
		err = p.chat(w, r, protocol)
	default:
		p.forward(w, r, report{}, nil)
	}
	if err != nil {
		httpapi.WriteProxyProblem(w, httpapi.ProblemOf(err))
	}
}

// chat forwards a call with the block, and stores its turns once the provider has accepted it.
// It returns an error only if it has neither forwarded nor answered.
func (p *Proxy) chat(w http.ResponseWriter, r *http.Request, protocol protocol) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, httpapi.MaxBodyBytes+1))
	if err != nil {
		return valid.Errorf("body", "it was cut off (%v); send it again", err)
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
	c := &call{
		protocol: protocol, engine: httpapi.EngineOf(r.Context()),
		user: r.Header.Get(userHeader), session: r.Header.Get(sessionHeader), project: r.Header.Get(projectHeader),
	}
	if len(body) <= httpapi.MaxBodyBytes && json.Valid(body) {
		c.body = string(body)
		request := gjson.Parse(c.body)
		c.conversation = protocol.read(request)
		c.user, c.session = cmp.Or(c.user, first(request, "user", "safety_identifier", "metadata.user_id").String()), cmp.Or(c.session, c.kept)
	}
	access, outage := c.engine.Access(), httpapi.OutageOf(r.Context())
	switch {
	case c.user != "" && access.User != "" && c.user != access.User:
		return memory.Errorf(memory.ErrForbidden, "user", "this key is bound to %q; use that user, or another key", access.User)
	case c.body == "":
		p.forward(w, r, report{unreadable, []string{"the body is not plain JSON of at most 32 MB, so nothing was recalled or stored"}}, nil)
	case strings.TrimSpace(c.user) == "":
		p.forward(w, r, report{noUser, []string{"nothing was recalled or stored; name the user in " + userHeader + ", or in the body's user"}}, nil)
	case outage != nil:
		p.forward(w, r, p.failure(outage), nil)
	default:
		sent, report := p.withBlock(r.Context(), c)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(sent)), int64(len(sent)), nil
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(sent)), nil }
		if access.ReadOnly {
			report.warnings = append(report.warnings, "nothing was stored, since the key is read-only")
			p.forward(w, r, report, nil)
		} else {
			p.forward(w, r, report, func(reply *http.Response) { p.record(c, reply) })
		}
	}
	return nil
}
