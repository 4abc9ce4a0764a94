package httpapi

import (
	"net/http"
	"reflect"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (s *Server) addCoreRoutes() {
	s.operations = append(s.operations, operation{
		http.MethodPost, "/ingest", "Store one message, or a batch, all or nothing",
		[]reflect.Type{reflect.TypeFor[memory.Message](), reflect.TypeFor[memory.Batch]()}, reflect.TypeFor[memory.Receipt](),
	})
	s.handle(http.MethodPost, "/ingest", s.ingest)
	route(s, http.MethodPost, "/query", "Get the block for the next reply, with its evidence", (*engine.Engine).Query)
	route(s, http.MethodPost, "/forget", "Erase some of a user's memories, or all", (*engine.Engine).Forget)
	route(s, http.MethodGet, "/stats", "Count what is stored", (*engine.Engine).Stats)
	route(s, http.MethodGet, "/users", "List those who have memories", (*engine.Engine).Users)
	route(s, http.MethodPost, "/merge", "Move one user's memories to another", (*engine.Engine).Merge)
	route(s, http.MethodGet, "/messages", "List a user's messages", (*engine.Engine).List)
	route(s, http.MethodGet, "/messages/:id", "Get a message", (*engine.Engine).Get)
	route(s, http.MethodPatch, "/messages/:id", "Correct a message", (*engine.Engine).Correct)
	route(s, http.MethodDelete, "/messages/:id", "Erase a message", (*engine.Engine).Erase)
	route(s, http.MethodGet, "/messages/:id/history", "List a message's wordings", (*engine.Engine).History)
	route(s, http.MethodGet, "/traces", "List the traces of a user's latest queries", (*engine.Engine).Traces)
	route(s, http.MethodGet, "/traces/:id", "See how a query was answered", (*engine.Engine).Trace)
}

func (s *Server) addSessionRoutes() {
	route(s, http.MethodGet, "/sessions/:session", "Get a session's working memory", (*engine.Engine).Session)
	route(s, http.MethodPatch, "/sessions/:session", "Edit a session's task state and scratchpad", (*engine.Engine).UpdateSession)
	route(s, http.MethodDelete, "/sessions/:session", "End a session's working memory", (*engine.Engine).ClearSession)
	route(s, http.MethodPost, "/sessions/:session/checkpoint", "Keep a session's task state for good", (*engine.Engine).Checkpoint)
	route(s, http.MethodPost, "/sessions/:session/resume", "Load a checkpoint into a session", (*engine.Engine).Resume)
	route(s, http.MethodGet, "/checkpoints", "List a user's checkpoints", (*engine.Engine).Checkpoints)
}

func (s *Server) ingest(w http.ResponseWriter, r *http.Request) {
	var in struct {
		memory.Message
		memory.Batch
	}
	err := bind(w, r, &in)
	switch {
	case err != nil:
	case in.Messages == nil:
		in.Messages = []memory.Message{in.Message}
	case !reflect.ValueOf(in.Message).IsZero():
		err = memory.Errorf(memory.ErrInvalid, "messages", "it comes beside a message's own fields; put user, session and the rest in each message")
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	ctx := r.Context()
	receipt, err := EngineOf(ctx).Ingest(ctx, in.Batch)
	s.reply(w, r, http.StatusOK, receipt, err)
}

func (s *Server) addHealthRoutes() {
	add := func(path, summary string, well func(memory.Health) bool) {
		s.operations = append(s.operations, operation{method: http.MethodGet, path: path, summary: summary, out: reflect.TypeFor[memory.Health]()})
		s.handle(http.MethodGet, path, func(w http.ResponseWriter, r *http.Request) {
			health, status := s.engine.Health(r.Context()), http.StatusOK
			if !well(health) {
				status = http.StatusServiceUnavailable
			}
			s.reply(w, r, status, health, nil)
		})
	}
	add("/healthz", "Report on each back end and backlog; 200 while the process runs", func(memory.Health) bool { return true })
	add("/readyz", "The same report, with 503 until the store is open and the model loaded", func(h memory.Health) bool { return h.Ready })
}
