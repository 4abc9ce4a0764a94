package mcp

import (
	"cmp"
	"net/http"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rem-rag/remrag/internal/surface/httpapi"
)

// maxMessageBytes holds the longest text, with every character of it escaped.
const maxMessageBytes = 16 << 20

// Handler serves streamable HTTP, to be mounted on an [httpapi.Server]. It keeps
// no sessions: each request reaches what its own key allows, on any replica.
// The URL's query may name the project and, unless the key does, the user.
func Handler(cfg Config) http.Handler {
	shared := sync.OnceValue(func() *sdk.Server { return newServer(cfg).Server })
	transport := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shared() }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxMessageBytes,
		// The API's guard checks Host and Origin. The SDK's check would also refuse a proxy on this machine.
		DisableLocalhostProtection: true,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		view, query := httpapi.EngineOf(r.Context()), r.URL.Query()
		caller := Caller{Engine: view, User: cmp.Or(query.Get("user"), view.Access().User, DefaultUser), Project: query.Get("project")}
		transport.ServeHTTP(w, r.WithContext(caller.attach(r.Context())))
	})
}
