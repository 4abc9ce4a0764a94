// Package dashboard serves the pages under /dashboard/: what a user's memory
// holds, how it grew and decays, how a question is answered, and sleep.
package dashboard

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"github.com/rem-rag/remrag/engine"
)

const root = "/dashboard/"

// policy lets a page load only our own files, and run no script or style that is written in it.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Config sets up a [Handler]. EngineOf is required.
type Config struct {
	// EngineOf returns the view of the engine that a request may use. The
	// dashboard authenticates nobody: whatever stands in front of it must.
	EngineOf func(context.Context) *engine.Engine
	// Embedding says where the demo finds the local model.
	Embedding engine.Embedding
	// Reader is the demo's [engine.Config.Reader].
	Reader string
	// Logger gets failures. The default is slog's.
	Logger *slog.Logger
}

// A Handler serves /dashboard and every path below it.
type Handler struct {
	cfg    Config
	routes http.Handler
	demos  *demos
}

// New returns the dashboard. Close it when the server has stopped.
func New(cfg Config) *Handler {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	h := &Handler{cfg: cfg, demos: newDemos(cfg.Logger)}
	mux := http.NewServeMux()
	get := func(path, section, template string, load loader) {
		mux.Handle("GET "+root+path, h.page(section, template, load))
	}
	post := func(path, section, template string, act loader) {
		mux.Handle("POST "+root+path, h.page(section, template, act))
	}
	get("{$}", "Overview", "overview", overviewPage)
	get("decay", "Decay", "decay", decayPage)
	get("ask", "Ask", "ask", askPage)
	post("ask", "Ask", "ask", ask)
	get("memories", "Memories", "messages", messagesPage)
	get("message", "Memories", "message", messagePage)
	post("message", "Memories", "message", changeMessage)
	get("facts", "Memories", "facts", factsPage)
	get("fact", "Memories", "fact", factPage)
	post("fact", "Memories", "fact", changeFact)
	get("procedures", "Memories", "procedures", proceduresPage)
	post("procedures", "Memories", "procedures", forgetProcedure)
	get("graph", "Memories", "graph", graphPage)
	get("topics", "Memories", "topics", topicsPage)
	get("sleep", "Sleep", "sleep", sleepPage)
	post("sleep", "Sleep", "sleep", runSleep)
	get("demo", "Demo", "demo", h.demoPage)
	post("demo", "Demo", "demo", h.changeDemo)
	get("", "", "", missingPage)
	mux.HandleFunc("GET "+root+"demo/live", h.demoLive)
	mux.HandleFunc("GET "+root+"assets/{name...}", serveAsset)
	h.routes = http.NewCrossOriginProtection().Handler(mux)
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	h.routes.ServeHTTP(w, r)
}

// Close stops any demo and deletes its store.
func (h *Handler) Close() error {
	h.demos.close()
	return nil
}
