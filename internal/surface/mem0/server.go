// Package mem0 speaks the HTTP API of mem0's hosted platform, as its official
// Python and TypeScript clients use it. Each memory is one of remrag's messages.
package mem0

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// Prefix is the path to mount [Handler] at.
const Prefix = "/mem0"

// A call is one request, with the view of the engine that its key allows.
type call struct {
	*http.Request
	engine *engine.Engine
	body   []byte
}

type server struct {
	*http.ServeMux
	logger *slog.Logger
}

// Handler serves every route, to be mounted on an [httpapi.Server].
func Handler(logger *slog.Logger) http.Handler {
	s := server{http.NewServeMux(), cmp.Or(logger, slog.Default())}
	for route, run := range map[string]func(call, context.Context) (any, error){
		"GET /v1/ping":                      call.ping,
		"POST /v3/memories/add":             bound(call.add),
		"POST /v3/memories/search":          bound(call.search),
		"POST /v3/memories":                 bound(call.list),
		"GET /v1/memories/{id}":             call.get,
		"PUT /v1/memories/{id}":             call.update,
		"DELETE /v1/memories/{id}":          call.delete,
		"GET /v1/memories/{id}/history":     call.history,
		"DELETE /v1/memories":               bound(call.deleteAll),
		"PUT /v1/batch":                     call.batchUpdate,
		"DELETE /v1/batch":                  call.batchDelete,
		"POST /v1/feedback":                 bound(call.feedback),
		"GET /v1/entities":                  bound(call.entities),
		"DELETE /v1/entities/{type}/{name}": call.deleteEntity,
		"DELETE /v2/entities/{type}/{name}": call.deleteEntity,
	} {
		pattern := strings.Replace(route, " ", " "+Prefix, 1)
		s.handle(pattern, run)
		s.handle(pattern+"/{$}", run)
	}
	s.handle("/", call.refuse)
	return s
}

func (s server) handle(pattern string, run func(call, context.Context) (any, error)) {
	s.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var out any
		body, err := httpapi.ReadBody(w, r)
		if err == nil {
			out, err = run(call{r, httpapi.EngineOf(r.Context()), body}, r.Context())
		}
		if err == nil {
			body, err = json.Marshal(out)
		}
		status := http.StatusOK
		if err != nil {
			problem := httpapi.ProblemOf(err)
			if status = problem.Status; status >= http.StatusInternalServerError && r.Context().Err() == nil {
				s.logger.Error("request failed", "route", pattern, "error", err)
			}
			body, _ = json.Marshal(problem) // strings always marshal
		}
		// The Python client reads an error's detail only under this exact type.
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(append(body, '\n')) // a client that has gone needs no reply
	})
}

// bound adapts a handler that takes its request as read by bind.
func bound[In any](run func(call, context.Context, In) (any, error)) func(call, context.Context) (any, error) {
	return func(c call, ctx context.Context) (any, error) {
		var in In
		if err := c.bind(&in); err != nil {
			return nil, err
		}
		return run(c, ctx, in)
	}
}

// bind reads the query, then any body, and refuses a field that neither should have.
func (c call) bind(in any) error {
	if err := wire.DecodeQuery(c.URL.Query(), in); err != nil || len(c.body) == 0 {
		return err
	}
	return wire.Decode(c.body, in)
}

func (c call) ping(context.Context) (any, error) {
	// The clients need all three, though they stand for nothing here.
	return map[string]string{"status": "ok", "org_id": "remrag", "project_id": "default", "user_email": "remrag"}, nil
}

// refuse explains a route that is not served.
func (c call) refuse(context.Context) (any, error) {
	path := strings.TrimPrefix(c.URL.Path, Prefix)
	for _, feature := range []struct{ path, name, instead string }{
		{"/v1/exports", "exports", "use get_all, or `remrag export`"},
		{"/v1/summary", "summaries", "POST /query returns a block for the prompt"},
		{"/v2/profiles", "profiles", "GET /facts lists what is true of a user"},
		{"/v2/entities/user/", "profiles", "GET /facts lists what is true of a user"},
		{"/api/v1/webhooks", "webhooks", "set REMRAG_WEBHOOK_URLS on the server"},
		{"/api/v1/orgs", "projects", "keep applications apart with `remrag keys create --tenant`"},
	} {
		if strings.HasPrefix(path, feature.path) {
			return nil, unsupported(feature.name, feature.instead)
		}
	}
	return nil, memory.Errorf(memory.ErrNotFound, "path",
		"%s %.80q is not supported by remrag; use mem0ai 2 for Python or mem0ai 3 for TypeScript", c.Method, path)
}

func unsupported(field, instead string) error {
	return valid.Errorf(field, "not supported by remrag; %s", instead)
}

// refuseIf is unsupported for an option that was given.
func refuseIf(given bool, field, instead string) error {
	if given {
		return unsupported(field, instead)
	}
	return nil
}

// locate finds a memory by the id that a client was given.
func (c call) locate(ctx context.Context, field, id string) (memory.Item, error) {
	if strings.TrimSpace(id) == "" {
		return memory.Item{}, valid.Errorf(field, "it is blank; give a memory's id")
	}
	item, err := c.engine.Locate(ctx, id)
	if errors.Is(err, memory.ErrNotFound) {
		err = memory.Errorf(memory.ErrNotFound, field, "there is no memory %.80q; take the id from add, search or get_all", id)
	}
	return item, err
}

// An acknowledgement is the reply to a call that returns no memory.
type acknowledgement struct {
	Message string `json:"message"`
	// Pending names the indexes that still hold a hidden copy of what was erased.
	Pending []string `json:"pending,omitempty"`
}
