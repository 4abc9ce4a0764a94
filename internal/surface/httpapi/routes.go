package httpapi

import (
	"bytes"
	"cmp"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/memory"
)

func (s *Server) addRoutes() {
	s.addHealthRoutes()

	s.operations = append(s.operations, operation{
		http.MethodPost, "/ingest", "Store one message, or a batch, all or nothing",
		[]reflect.Type{reflect.TypeFor[memory.Message](), reflect.TypeFor[memory.Batch]()}, reflect.TypeFor[memory.Receipt](),
	})
	s.answer(http.MethodPost, "/ingest", ingest)
	route(s, http.MethodPost, "/query", "Get the block for the next reply, with its evidence", (*engine.Engine).Query)
	route(s, http.MethodPost, "/forget", "Erase some of a user's memories, or all, or see what that would do", (*engine.Engine).Forget)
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

	route(s, http.MethodGet, "/projects", "List a user's projects", (*engine.Engine).Projects)
	route(s, http.MethodPost, "/projects/rename", "Give a project another name", (*engine.Engine).RenameProject)
	route(s, http.MethodPost, "/projects/merge", "Move a project's memories and folders into another", (*engine.Engine).MergeProject)
	route(s, http.MethodPost, "/projects/exclude", "Switch memory off in a project, or on again", (*engine.Engine).ExcludeProject)
	route(s, http.MethodPost, "/projects/forget", "Erase all of a project", (*engine.Engine).ForgetProject)

	route(s, http.MethodGet, "/sessions/:session", "Get a session's working memory", (*engine.Engine).Session)
	route(s, http.MethodPatch, "/sessions/:session", "Edit a session's task state and scratchpad", (*engine.Engine).UpdateSession)
	route(s, http.MethodDelete, "/sessions/:session", "End a session's working memory", (*engine.Engine).ClearSession)
	route(s, http.MethodPost, "/sessions/:session/checkpoint", "Keep a session's task state for good", (*engine.Engine).Checkpoint)
	route(s, http.MethodPost, "/sessions/:session/resume", "Load a checkpoint into a session", (*engine.Engine).Resume)
	route(s, http.MethodGet, "/checkpoints", "List a user's checkpoints", (*engine.Engine).Checkpoints)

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

	route(s, http.MethodGet, "/facts", "List what holds about a user", (*engine.Engine).Facts)
	route(s, http.MethodPost, "/facts", "Assert a fact by hand", (*engine.Engine).AssertFact)
	route(s, http.MethodGet, "/facts/:id", "Get a fact", (*engine.Engine).Fact)
	route(s, http.MethodPatch, "/facts/:id", "Replace a fact with a correction", (*engine.Engine).CorrectFact)
	route(s, http.MethodGet, "/facts/:id/timeline", "List what a fact replaced, and what replaced it", (*engine.Engine).Timeline)
	route(s, http.MethodPost, "/facts/:id/pin", "Keep a fact current, and in every block", (*engine.Engine).PinFact)
	route(s, http.MethodDelete, "/facts/:id/pin", "Unpin a fact", (*engine.Engine).UnpinFact)
	route(s, http.MethodPost, "/facts/:id/retract", "Withdraw a fact as untrue", (*engine.Engine).RetractFact)
	route(s, http.MethodDelete, "/facts/:id/retract", "Undo a retraction", (*engine.Engine).RestoreFact)
	route(s, http.MethodGet, "/profile", "Get a few lines on who a user is now", (*engine.Engine).Profile)
	route(s, http.MethodGet, "/doubts", "List facts that may contradict each other", (*engine.Engine).Doubts)
	route(s, http.MethodPost, "/doubts/settle", "Say whether the later of two facts replaces the earlier", (*engine.Engine).SettleDoubt)

	route(s, http.MethodPost, "/search", "Find memories by any mix of criteria, grouped by warrant", (*engine.Engine).Search)
	route(s, http.MethodGet, "/graph", "Get the piece of a user's graph around an entity", (*engine.Engine).Graph)
	route(s, http.MethodGet, "/growth", "Get the size of each layer of a user's memory over time", (*engine.Engine).Growth)
	route(s, http.MethodGet, "/procedures", "List how a user's tasks are done", (*engine.Engine).Procedures)
	route(s, http.MethodGet, "/procedures/:id", "Get a procedure", (*engine.Engine).Procedure)
	route(s, http.MethodPost, "/procedures/next", "Suggest a session's next step", (*engine.Engine).NextStep)
	route(s, http.MethodPost, "/briefing", "Get the block that a coding session starts with", (*engine.Engine).Briefing)
	route(s, http.MethodGet, "/commands", "List the commands that work in a project", (*engine.Engine).Commands)
	route(s, http.MethodGet, "/fixes", "List a project's resolved failures", (*engine.Engine).Fixes)
	route(s, http.MethodGet, "/handoffs", "List what a project's sessions left for the next", (*engine.Engine).Handoffs)
	route(s, http.MethodGet, "/users/:user/memory", "See whether a user's memory is on", (*engine.Engine).MemorySwitch)
	route(s, http.MethodPut, "/users/:user/memory", "Switch a user's memory on or off", (*engine.Engine).SwitchMemory)

	s.answer(http.MethodPost, "/import", importFile)
	s.handle(http.MethodGet, "/export", s.export)
	s.handle(http.MethodGet, "/metrics", s.serveMetrics)
	document := sync.OnceValue(s.describe)
	s.answer(http.MethodGet, "/openapi.json", func(http.ResponseWriter, *http.Request) (any, error) { return document(), nil })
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

const linesType = "application/x-ndjson"

// describeTransfer documents the two routes whose bodies are files, and whose requests stand in the query.
func describeTransfer(document *huma.OpenAPI, schemas huma.Registry) {
	file := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	describe := func(path, summary string, in reflect.Type) *huma.Operation {
		return operation{http.MethodGet, path, summary, []reflect.Type{in}, reflect.TypeFor[memory.Imported]()}.describe(schemas)
	}
	importing := describe("/import", "Import the file that is the body, in any format that remrag knows", reflect.TypeFor[memory.Import]())
	importing.Method, importing.OperationID = http.MethodPost, "post-import"
	importing.RequestBody = &huma.RequestBody{Required: true, Content: content("application/octet-stream", file)}
	exporting := describe("/export", "Get all that is stored of a user, as JSON Lines", reflect.TypeFor[memory.Owner]())
	exporting.Responses["200"].Content = content(linesType, file)
	document.AddOperation(importing)
	document.AddOperation(exporting)
}

func importFile(w http.ResponseWriter, r *http.Request) (any, error) {
	request := memory.Import{Foreign: true}
	body, err := ReadBody(w, r)
	if err := cmp.Or(err, bindURL(r, &request)); err != nil {
		return nil, err
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		return nil, memory.Errorf(memory.ErrInvalid, "body", "it is a form; send the file itself, as curl --data-binary @FILE does")
	}
	return EngineOf(r.Context()).Import(r.Context(), bytes.NewReader(body), request)
}

// export streams. If it fails midway it breaks the connection, so that a part is not taken for the whole.
func (s *Server) export(w http.ResponseWriter, r *http.Request) {
	var owner memory.Owner
	ctx, out := r.Context(), &impatientWriter{w: w}
	err := bindURL(r, &owner)
	if err == nil {
		w.Header().Set("Content-Type", linesType)
		err = EngineOf(ctx).Export(ctx, out, owner)
		out.allow(time.Time{})
	}
	switch {
	case err == nil:
	case out.begun:
		s.cfg.Logger.Warn("an export was cut off", "error", err)
		panic(http.ErrAbortHandler)
	default:
		s.fail(w, r, err)
	}
}

// An impatientWriter gives up on a client that has stopped reading, for whom a copy of the export is kept.
type impatientWriter struct {
	w     http.ResponseWriter
	begun bool
}

func (w *impatientWriter) Write(p []byte) (int, error) {
	w.begun = true
	w.allow(time.Now().Add(bodyWait))
	return w.w.Write(p)
}

func (w *impatientWriter) allow(until time.Time) {
	_ = http.NewResponseController(w.w).SetWriteDeadline(until) // unsupported only by test recorders
}
