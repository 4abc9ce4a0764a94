package httpapi

import (
	"net/http"

	"github.com/rem-rag/remrag/engine"
)

func (s *Server) addProcedureRoutes() {
	route(s, http.MethodGet, "/procedures", "List how a user's tasks are done", (*engine.Engine).Procedures)
	route(s, http.MethodGet, "/procedures/:id", "Get a procedure", (*engine.Engine).Procedure)
	route(s, http.MethodPost, "/procedures/next", "Suggest a session's next step", (*engine.Engine).NextStep)
}
