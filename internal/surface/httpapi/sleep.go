package httpapi

import (
	"net/http"

	"github.com/rem-rag/remrag/engine"
)

func (s *Server) addSleepRoutes() {
	route(s, http.MethodPost, "/consolidate", "Run a pass of sleep, and report on it", (*engine.Engine).Consolidate)
	route(s, http.MethodPost, "/consolidate/undo", "Reverse a user's last pass", (*engine.Engine).Undo)
	route(s, http.MethodGet, "/sleeps", "List the reports of a user's latest passes", (*engine.Engine).Sleeps)
	route(s, http.MethodGet, "/sleeps/:id", "See what a pass did, and why", (*engine.Engine).SleepReport)
	route(s, http.MethodPost, "/sessions/:session/fold", "Sum up a long session, and cut its scratchpad", (*engine.Engine).Fold)
	route(s, http.MethodGet, "/summaries", "List a user's summaries", (*engine.Engine).Summaries)
	route(s, http.MethodGet, "/summaries/:id", "Get a summary", (*engine.Engine).Summary)
	route(s, http.MethodGet, "/archive", "List or search a user's archived messages", (*engine.Engine).Archive)
	route(s, http.MethodPost, "/restore", "Bring archived messages back", (*engine.Engine).Restore)
	route(s, http.MethodPost, "/feedback", "Say which evidence helped and which misled", (*engine.Engine).Feedback)
	route(s, http.MethodGet, "/importance", "List a user's messages by strength", (*engine.Engine).Strengths)
	route(s, http.MethodGet, "/messages/:id/importance", "Explain a message's strength", (*engine.Engine).Importance)
	route(s, http.MethodPost, "/messages/:id/pin", "Keep a message from fading", (*engine.Engine).PinMessage)
	route(s, http.MethodDelete, "/messages/:id/pin", "Let a pinned message fade again", (*engine.Engine).UnpinMessage)
}
