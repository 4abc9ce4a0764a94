package proxy

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"

	"github.com/rem-rag/remrag/internal/store/apikey"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
)

const (
	headerPrefix  = "X-Remrag-"
	userHeader    = headerPrefix + "User"
	sessionHeader = headerPrefix + "Session"
	projectHeader = headerPrefix + "Project"
	memoryHeader  = headerPrefix + "Memory"
	warningHeader = headerPrefix + "Warning"
)

// The values of [memoryHeader].
const (
	added      = "added"
	empty      = "empty"
	off        = "off"
	noUser     = "no-user"
	unreadable = "unreadable"
	timedOut   = "timeout"
	failed     = "failed"
)

// A report tells the caller what memory did for a call.
type report struct {
	state    string
	warnings []string
}

func (r report) write(header http.Header) {
	if r.state != "" {
		header.Set(memoryHeader, r.state)
	}
	if len(r.warnings) > 0 {
		quoted := strconv.QuoteToASCII(strings.Join(r.warnings, ". "))
		header.Set(warningHeader, quoted[1:len(quoted)-1])
	}
}

// forward passes a request to the provider, and its reply back as it arrives.
// accepted, unless nil, first sees a successful reply, uncompressed.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, report report, accepted func(*http.Response)) {
	relay := httputil.ReverseProxy{
		Transport: p.transport,
		ErrorLog:  slog.NewLogLogger(p.cfg.Logger.Handler(), slog.LevelWarn),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Path = strings.TrimPrefix(r.In.URL.Path, httpapi.ProxyPrefix)
			r.Out.URL.RawPath = strings.TrimPrefix(r.In.URL.RawPath, httpapi.ProxyPrefix)
			r.SetURL(p.upstream)
			dropOurs(r.Out)
			if accepted != nil {
				r.Out.Header.Del("Accept-Encoding") // the transport then asks for gzip, and undoes it
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			// A client that followed it would take remrag's key along.
			if reply.StatusCode/100 == 3 && reply.Header.Get("Location") != "" {
				reply.Header.Del("Location")
				report.warnings = append(report.warnings, "the provider's redirect is not followed; correct REMRAG_UPSTREAM_URL")
			}
			// A page from the provider must not act as the dashboard, whose origin it has.
			reply.Header.Add("Content-Security-Policy", "sandbox")
			report.write(reply.Header)
			if accepted != nil && reply.StatusCode/100 == 2 {
				accepted(reply)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				p.cfg.Logger.Warn("could not reach the provider", "error", err)
			}
			report.write(w.Header())
			httpapi.WriteProxyProblem(w, httpapi.Problem{
				Status: http.StatusBadGateway,
				Detail: "the provider did not answer; try again, or check REMRAG_UPSTREAM_URL and the server's log",
			})
		},
	}
	relay.ServeHTTP(w, r)
}

// dropOurs removes remrag's headers, and any other in which one of its keys was put.
func dropOurs(r *http.Request) {
	if name, password, _ := r.BasicAuth(); apikey.In(name) || apikey.In(password) {
		r.Header.Del("Authorization")
	}
	for name, values := range r.Header {
		if strings.HasPrefix(name, headerPrefix) || slices.ContainsFunc(values, apikey.In) {
			delete(r.Header, name)
		}
	}
}
