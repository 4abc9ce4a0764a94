package httpapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rem-rag/remrag/memory"
)

// ProxyPrefix is where a model's provider is served. There Authorization is the provider's, and our key is in proxyKeyHeader.
const ProxyPrefix = "/proxy/v1"

const proxyKeyHeader = "X-Remrag-Key"

// admissions remember whom the store last let in, so that the proxy can serve them while it is down.
type admissions struct {
	// patience is how long the proxy waits for the store to confirm one.
	patience time.Duration
	keyless  atomic.Bool
	keys     sync.Map // a secret's hash to *memory.APIKey
}

// MountProxy is [Server.Mount] at [ProxyPrefix]. If the store cannot confirm a known
// caller within patience, the handler still gets the request: see [OutageOf].
func (s *Server) MountProxy(handler http.Handler, patience time.Duration) {
	s.admitted.patience = patience
	s.Mount(ProxyPrefix, handler)
	ctx, cancel := context.WithTimeout(context.Background(), max(patience, time.Second))
	defer cancel()
	_, required, err := s.engine.Authenticate(ctx, "")
	s.admitted.keyless.Store(err == nil && !required)
}

func isProxied(r *http.Request) bool { return strings.HasPrefix(r.Pattern, ProxyPrefix) }

// WriteProxyProblem answers with a problem whose detail is also in error.message, which is all that OpenAI's client shows.
func WriteProxyProblem(w http.ResponseWriter, p Problem) {
	p.Title = http.StatusText(p.Status)
	body, _ := json.Marshal(struct { // strings always marshal
		Problem
		Error map[string]string `json:"error"`
	}{p, map[string]string{"type": "remrag_error", "message": "remrag: " + p.Detail}})
	writeJSON(w, p.Status, "application/problem+json", body)
}

type outageKey struct{}

// OutageOf returns why a request's key could not be checked. Unless that is nil, the request must not use its engine.
func OutageOf(ctx context.Context) error {
	err, _ := ctx.Value(outageKey{}).(error)
	return err
}

// authenticate asks the store about a secret. The request that it returns may carry an outage.
func (s *Server) authenticate(r *http.Request, secret string) (_ *http.Request, key *memory.APIKey, required bool, err error) {
	ctx, hash := r.Context(), sha256.Sum256([]byte(secret))
	last, known := s.admitted.keys.Load(hash)
	mayPass := isProxied(r) && (known || s.admitted.keyless.Load())
	if mayPass {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.admitted.patience)
		defer cancel()
	}
	key, required, err = s.engine.Authenticate(ctx, secret)
	switch {
	case err != nil && mayPass:
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		key, _ = last.(*memory.APIKey)
		return r.WithContext(context.WithValue(r.Context(), outageKey{}, err)), key, known, nil
	case err != nil:
		return r, nil, required, err
	case key != nil:
		s.admitted.keys.Store(hash, key)
	default:
		s.admitted.keys.Delete(hash)
	}
	s.admitted.keyless.Store(!required)
	return r, key, required, nil
}

// describeProxy documents the calls to which the proxy adds memory. Their bodies are the provider's to describe.
func describeProxy(document *huma.OpenAPI) {
	document.Components.SecuritySchemes["proxyKey"] = &huma.SecurityScheme{
		Type: "apiKey", In: "header", Name: proxyKeyHeader, Description: "The same key, where Authorization is the provider's.",
	}
	text, object := &huma.Schema{Type: huma.TypeString}, content("application/json", &huma.Schema{Type: huma.TypeObject})
	for path, name := range map[string]string{"/chat/completions": "OpenAI's chat completions", "/responses": "OpenAI's responses", "/messages": "Anthropic's messages"} {
		document.AddOperation(&huma.Operation{
			Method: http.MethodPost, Path: ProxyPrefix + path, OperationID: "post-proxy" + strings.ReplaceAll(path, "/", "-"),
			Summary:     "Call " + name + " with memory",
			Description: "Needs REMRAG_UPSTREAM_URL. It adds the block, forwards the call and stores the new turns. Other paths are only forwarded.",
			Security:    []map[string][]string{{}, {"proxyKey": {}}},
			Parameters: []*huma.Param{
				{Name: "X-Remrag-User", In: "header", Schema: text, Description: "Whose memory. The default is the body's user."},
				{Name: "X-Remrag-Session", In: "header", Schema: text},
				{Name: "X-Remrag-Project", In: "header", Schema: text},
			},
			RequestBody: &huma.RequestBody{Required: true, Content: object},
			Responses: map[string]*huma.Response{"default": {
				Description: "The provider's reply, whole or streamed", Content: object,
				Headers: map[string]*huma.Param{
					"X-Remrag-Memory":  {Schema: text, Description: "added, empty, off, no-user, unreadable, timeout or failed."},
					"X-Remrag-Warning": {Schema: text, Description: "What went wrong, and the next step."},
				},
			}},
		})
	}
}
