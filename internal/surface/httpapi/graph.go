package httpapi

import (
	"net/http"

	"github.com/rem-rag/remrag/engine"
)

func (s *Server) addGraphRoutes() {
	route(s, http.MethodPost, "/search", "Find memories by any mix of criteria, grouped by warrant", (*engine.Engine).Search)
	route(s, http.MethodGet, "/graph", "Get the piece of a user's graph around an entity", (*engine.Engine).Graph)
}

func (s *Server) addSwitchRoutes() {
	route(s, http.MethodGet, "/users/:user/memory", "See whether a user's memory is on", (*engine.Engine).MemorySwitch)
	route(s, http.MethodPut, "/users/:user/memory", "Switch a user's memory on or off", (*engine.Engine).SwitchMemory)
}
