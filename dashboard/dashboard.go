// Package dashboard serves the pages under /dashboard/: what is believed of
// a user, what their memory holds, how it grew and decays, how a question is answered, and sleep.
package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/demo"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/memory"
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
		mux.Handle("GET "+root+path, h.page(path, section, template, load))
	}
	post := func(path, section, template string, act loader) {
		mux.Handle("POST "+root+path, h.page(path, section, template, act))
	}
	get("{$}", "Profile", "profile", profilePage)
	post("{$}", "Profile", "profile", changeFacts(profilePage))
	get("project", "Projects", "project", projectPage)
	post("project", "Projects", "project", changeFacts(projectPage))
	get("overview", "Overview", "overview", overviewPage)
	get("decay", "Decay", "decay", decayPage)
	get("ask", "Ask", "ask", askPage)
	post("ask", "Ask", "ask", ask)
	get("memories", "Memories", "messages", messagesPage)
	get("message", "Memories", "message", messagePage)
	post("message", "Memories", "message", changeMessage)
	get("facts", "Memories", "facts", factsPage)
	post("facts", "Memories", "facts", changeFacts(factsPage))
	get("fact", "Memories", "fact", factPage)
	post("fact", "Memories", "fact", changeFacts(factPage))
	get("procedures", "Memories", "procedures", proceduresPage)
	get("forget", "Memories", "forget", forgetPage)
	post("forget", "Memories", "forget", forget)
	get("graph", "Memories", "graph", graphPage)
	get("topics", "Memories", "topics", topicsPage)
	get("sleep", "Sleep", "sleep", sleepPage)
	post("sleep", "Sleep", "sleep", runSleep)
	get("demo", "Demo", "demo", h.demoPage)
	post("demo", "Demo", "demo", h.changeDemo)
	get("", "", "", missingPage)
	mux.HandleFunc("POST "+root+"sign-in", signIn)
	mux.HandleFunc("POST "+root+"sign-out", signOut)
	mux.Handle("GET /{$}", http.RedirectHandler(root, http.StatusFound))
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

const (
	// maxFormBytes has room for the longest message, percent-encoded.
	maxFormBytes = 4 * engine.MaxTextBytes
	pageSize     = 25
)

// A visit is one request for a page, and what its template sees.
type visit struct {
	ctx    context.Context
	form   url.Values
	engine *engine.Engine

	Section, Template string
	menus
	// Scratch is true if the page shows the demo's store.
	Scratch  bool
	ReadOnly bool
	// SignedIn is true if the browser holds a key that it can be told to drop.
	SignedIn bool
	// Notice confirms an action, and Problem says why one failed.
	Notice, Problem string
	Data            any
}

// A loader returns what a page's template shows, or a redirect. If it returns
// data with an error, the page is shown under that error.
type loader func(*visit) (any, error)

// A redirect is the address to go on to.
type redirect string

func (h *Handler) page(path, section, template string, load loader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{ctx: r.Context(), Section: section, Template: template, menus: menusAt(path, r), SignedIn: signedIn(r)}
		if refusal, refused := httpapi.RefusalOf(r.Context()); refused {
			v.turnAway(w, r, refusal)
			h.render(w, r, v, refusal.Status)
			return
		}
		v.engine = h.cfg.EngineOf(r.Context())
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		release, err := h.begin(v, r)
		defer release()
		switch {
		case err != nil:
		case v.User == "" && section != "Demo" && section != "":
			v.Template = "welcome"
		default:
			v.Data, err = load(v)
		}
		if to, ok := v.Data.(redirect); ok && err == nil {
			http.Redirect(w, r, string(to), http.StatusSeeOther)
			return
		}
		status := http.StatusOK
		if err != nil {
			status, v.Problem = h.explain(r, err)
			if _, redirects := v.Data.(redirect); redirects || v.Data == nil {
				v.Template = "problem"
			}
		}
		h.render(w, r, v, status)
	}
}

func (h *Handler) render(w http.ResponseWriter, r *http.Request, v *visit, status int) {
	var body bytes.Buffer
	if err := templates()[v.Template].Execute(&body, v); err != nil {
		status, detail := h.explain(r, err)
		http.Error(w, detail, status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // the browser has gone
}

// begin reads the form, and settles which store and user the visit is to.
func (h *Handler) begin(v *visit, r *http.Request) (release func(), err error) {
	release = func() {}
	if err := r.ParseForm(); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return release, memory.Errorf(memory.ErrTooLarge, "form", "it is over %d MB; shorten the text", maxFormBytes>>20)
		}
		return release, memory.Errorf(memory.ErrInvalid, "form", "%v; go back and send it again", err)
	}
	v.form = r.Form
	access := v.engine.Access()
	v.ReadOnly, v.Notice = access.ReadOnly, notices[v.Param("done")]
	switch {
	case v.Param("store") != "demo":
	case v.Section == "Demo": // its page may delete the store, so it does not borrow it
		if v.Scratch = h.demos.find(access) != nil; v.Scratch {
			v.User, v.Users.Items = demo.User, []string{demo.User}
			return release, nil
		}
		v.form.Del("user")
	default:
		var scratch *engine.Engine
		if scratch, release = h.demos.borrow(access); scratch == nil {
			return release, memory.Errorf(memory.ErrNotFound, "store", "the demo's store is gone, or not yet open; see the Demo page")
		}
		v.engine, v.Scratch = scratch, true
	}
	if r.Method == http.MethodPost && v.Section != "Demo" && v.Param("user") == "" {
		return release, memory.Errorf(memory.ErrInvalid, "user", "it is blank; say whose memory this is for")
	}
	return release, v.fillMenus()
}

// explain returns the status and the words for a failure, and logs one that is ours.
func (h *Handler) explain(r *http.Request, err error) (status int, detail string) {
	problem := httpapi.ProblemOf(err)
	if problem.Status == http.StatusInternalServerError {
		h.cfg.Logger.ErrorContext(r.Context(), "dashboard page failed", "route", r.Pattern, "error", err)
	}
	return problem.Status, inWords(problem)
}

// subjects name the fields that a page calls something else.
var subjects = map[string]string{"max_chars": "budget", "from": "first date", "to": "last date", "now": "date", "as_of": "date", "cursor": "place in the list"}

// inWords makes a sentence of a problem, which for programs starts with the name of a field.
func inWords(p httpapi.Problem) string {
	said := strings.TrimPrefix(p.Detail, p.Field+": ")
	if rest, ok := strings.CutPrefix(said, "it "); ok && p.Field != "" {
		said = "the " + cmp.Or(subjects[p.Field], p.Field) + " " + rest
	}
	first, size := utf8.DecodeRuneInString(said)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(said[size:], ".") + "."
}

func missingPage(*visit) (any, error) {
	return nil, memory.Errorf(memory.ErrNotFound, "path", "there is no such page; choose one from the menu")
}

const hiddenCopy = "An index still holds a hidden copy, which is removed as soon as it can be reached."

// notices are named in the address, so that a link cannot put its own words on a page.
var notices = map[string]string{
	"correct":           "Corrected.",
	"pin":               "Pinned.",
	"unpin":             "Unpinned.",
	"retract":           "Retracted. It is no longer given as true.",
	"restore":           "Restored.",
	"forget":            "Forgotten for good.",
	"forget-some":       "Forgotten, but other messages that say the same are still stored.",
	"forget-later":      "Forgotten. " + hiddenCopy,
	"forget-some-later": "Forgotten, but other messages that say the same are still stored. " + hiddenCopy,
	"add":               "Added.",
	"unchanged":         "Those are the same words, so nothing was changed.",
	"both":              "Settled: both hold.",
	"replace":           "Settled: the later replaces the earlier.",
	"reject":            "Settled: the later is retracted as untrue.",
	"sleep":             "The sleep is over.",
	"undo":              "The sleep was undone.",
	"discard":           "The demo's store is deleted.",
}

// Param returns a value of the address or the form.
func (v *visit) Param(name string) string { return v.form.Get(name) }

// Link returns the address of a page for the same store, user and project. Pairs are
// names and values; a blank value leaves its name out.
func (v *visit) Link(page string, pairs ...string) string {
	values := url.Values{}
	if v.Scratch {
		values.Set("store", "demo")
	}
	pairs = append([]string{"user", v.User, "project", v.Project}, pairs...)
	for i := 0; i < len(pairs); i += 2 {
		if values.Del(pairs[i]); pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return (&url.URL{Path: root + page, RawQuery: values.Encode()}).String()
}

// More returns the address of the next page of the list in view.
func (v *visit) More(page, cursor string) string {
	var pairs []string
	for name := range v.form {
		if name != "done" {
			pairs = append(pairs, name, v.Param(name))
		}
	}
	return v.Link(page, append(pairs, "cursor", cursor)...)
}

func (v *visit) item(id string) memory.Item { return memory.Item{User: v.User, ID: id} }

func (v *visit) paging() memory.Paging {
	return memory.Paging{Limit: pageSize, Cursor: v.Param("cursor")}
}

// done returns the redirect that follows the form's action.
func (v *visit) done(page, id string) redirect {
	return redirect(v.Link(page, "id", id, "done", v.Param("action")))
}

func (v *visit) unknownAction() error {
	return memory.Errorf(memory.ErrInvalid, "action", "%.40q is unknown; use one of the page's buttons", v.Param("action"))
}

// day reads a date, in UTC. Left out, it is zero.
func (v *visit) day(name string) (time.Time, error) {
	t, err := time.Parse(time.DateOnly, v.Param(name))
	if err != nil && v.Param(name) != "" {
		return t, memory.Errorf(memory.ErrInvalid, name, "it is not a date; write it as 2024-05-31")
	}
	return t, nil
}

// dayEnd reads a date as the moment at which it is over.
func (v *visit) dayEnd(name string) (time.Time, error) {
	t, err := v.day(name)
	if t.IsZero() {
		return t, err
	}
	return t.AddDate(0, 0, 1), nil
}

func (v *visit) number(name string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(v.Param(name), "0"))
	if err != nil {
		return 0, memory.Errorf(memory.ErrInvalid, name, "it is not a whole number; give one, or leave it out")
	}
	return n, nil
}
