package httpapi

import (
	"net/http"

	"github.com/rem-rag/remrag/engine"
)

func (s *Server) addFactRoutes() {
	route(s, http.MethodGet, "/profile", "Get a few lines on who a user is now", (*engine.Engine).Profile)
	route(s, http.MethodGet, "/facts", "List what holds about a user", (*engine.Engine).Facts)
	route(s, http.MethodPost, "/facts", "Assert a fact by hand", (*engine.Engine).AssertFact)
	route(s, http.MethodGet, "/facts/:id", "Get a fact", (*engine.Engine).Fact)
	route(s, http.MethodPatch, "/facts/:id", "Replace a fact with a correction", (*engine.Engine).CorrectFact)
	route(s, http.MethodGet, "/facts/:id/timeline", "List what a fact replaced, and what replaced it", (*engine.Engine).Timeline)
	route(s, http.MethodPost, "/facts/:id/pin", "Keep a fact current, and in every block", (*engine.Engine).PinFact)
	route(s, http.MethodDelete, "/facts/:id/pin", "Unpin a fact", (*engine.Engine).UnpinFact)
	route(s, http.MethodPost, "/facts/:id/retract", "Withdraw a fact as untrue", (*engine.Engine).RetractFact)
	route(s, http.MethodDelete, "/facts/:id/retract", "Undo a retraction", (*engine.Engine).RestoreFact)
	route(s, http.MethodGet, "/doubts", "List facts that may contradict each other", (*engine.Engine).Doubts)
}
