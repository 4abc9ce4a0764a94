package httpapi

import (
	"net/http"

	"github.com/rem-rag/remrag/engine"
)

func (s *Server) addGrowthRoute() {
	route(s, http.MethodGet, "/growth", "Get the size of each layer of a user's memory over time", (*engine.Engine).Growth)
}
