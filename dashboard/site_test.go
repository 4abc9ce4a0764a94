package dashboard_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/dashboard"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// markup would run, or be read as a placeholder, wherever text was not kept as text.
const markup = `<img src=x onerror=alert(1)></script>"'__f__alert(2)__f__{b}{a|$&}`

// A site is a server with the dashboard mounted, as `remrag serve` has it.
type site struct {
	testing.TB
	engine    *engine.Engine
	dashboard *dashboard.Handler
	url       string
	clock     *enginetest.Clock
	// key is sent as a browser sends it.
	key string
}

func newSite(t testing.TB, cfg engine.Config) site {
	clock := enginetest.NewClock(time.Date(2025, time.January, 6, 12, 0, 0, 0, time.UTC))
	cfg.Clock = clock.Now
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	s := site{TB: t, clock: clock, engine: enginetest.Open(t, cfg)}
	s.dashboard = dashboard.New(dashboard.Config{EngineOf: httpapi.EngineOf, Reader: cfg.Reader, Logger: logger})
	s.dashboard.Hurry(0)
	api := httpapi.New(s.engine, httpapi.Config{Logger: logger})
	api.MountPages("/dashboard", s.dashboard)
	server := httptest.NewServer(api)
	t.Cleanup(func() {
		server.Close()
		_ = s.dashboard.Close()
	})
	s.url = server.URL
	return s
}

func (s site) as(grant memory.Grant) site {
	s.key = ok(s.engine.CreateKey(s.Context(), grant))(s).Secret
	return s
}

// ok returns a result, once the test has seen that it came without an error.
func ok[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// A reply is the page at the end of any redirects.
type reply struct {
	testing.TB
	status int
	header http.Header
	at     *url.URL
	body   string
}

func (s site) send(r *http.Request) reply {
	s.Helper()
	if s.key != "" {
		r.SetBasicAuth("", s.key)
	}
	response := ok(http.DefaultClient.Do(r))(s) //nolint:bodyclose // closed on the next line
	defer response.Body.Close()
	return reply{s, response.StatusCode, response.Header, response.Request.URL, string(ok(io.ReadAll(response.Body))(s))}
}

func (s site) get(page string) reply {
	s.Helper()
	return s.send(ok(http.NewRequestWithContext(s.Context(), http.MethodGet, s.url+"/dashboard/"+page, nil))(s))
}

func (s site) form(page string, pairs ...string) *http.Request {
	r := ok(http.NewRequestWithContext(s.Context(), http.MethodPost, s.url+"/dashboard/"+page, strings.NewReader(query(pairs...))))(s)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func (s site) post(page string, pairs ...string) reply {
	s.Helper()
	return s.send(s.form(page, pairs...))
}

// forget previews the erasure of one of ana's memories, and carries it out without its copies.
func (s site) forget(id, back string) reply {
	s.Helper()
	_, stamp, _ := strings.Cut(s.post("forget", "user", "ana", "id", id).has(http.StatusOK).body, `name="stamp" value="`)
	stamp, _, _ = strings.Cut(stamp, `"`)
	return s.post("forget", "user", "ana", "id", id, "back", back, "stamp", stamp)
}

func query(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return values.Encode()
}

func (r reply) has(status int, texts ...string) reply {
	r.Helper()
	_, main, _ := strings.Cut(r.body, "<main")
	if r.status != status {
		r.Fatalf("%s: status %d, want %d\n%.600s", r.at, r.status, status, main)
	}
	for _, text := range texts {
		if !strings.Contains(r.body, text) {
			r.Errorf("%s lacks %q\n%.2000s", r.at, text, main)
		}
	}
	return r
}

func (r reply) lacks(texts ...string) reply {
	r.Helper()
	for _, text := range texts {
		if strings.Contains(r.body, text) {
			r.Errorf("%s shows %q", r.at, text)
		}
	}
	return r
}

// fill gives a user a history with markup in every kind of stored text, and
// returns the address of each page that shows it.
func (s site) fill(user string) (pages []string) {
	ctx := s.Context()
	messages := ok(bench.Generate(bench.Plan{Messages: 120, Seed: 1}))(s).Messages
	day := func(n int) time.Time { return time.Date(2024, time.March, n, 9, 0, 0, 0, time.UTC) }
	messages = append(messages,
		memory.Message{ID: markup, Text: "I am allergic to " + markup + " peanuts.", Session: markup, Tags: []string{markup}, Time: day(1)},
		memory.Message{Text: "My sister Ilse lives in Ghent.", Speaker: markup, Time: day(2)},
		memory.Message{Text: strings.Repeat("wide", 400), Time: day(2)},
	)
	for run := range 4 {
		session := fmt.Sprint("run", run)
		messages = append(messages, memory.Message{Text: "Please ship " + markup, Session: session, Time: day(3 + run)})
		for i, step := range []string{"build", markup, "upload"} {
			messages = append(messages, memory.Message{
				Text: "Did " + markup, Role: memory.RoleTool, Action: step, Session: session, Time: day(3 + run).Add(time.Duration(i+1) * time.Minute),
			})
		}
	}
	for i := range messages {
		if messages[i].User = user; i < 120 && i%2 == 0 {
			messages[i].Text = markup + " " + messages[i].Text
		}
	}
	enginetest.Remember(s, s.engine, messages...)
	trace := enginetest.Ask(s, s.engine, memory.Query{User: user, Text: "Am I allergic to " + markup}).TraceID
	ok(s.engine.Feedback(ctx, memory.Feedback{User: user, TraceID: trace, Used: []string{markup}}))(s)
	if report := ok(s.engine.Consolidate(ctx, memory.SleepRequest{User: user}))(s); report.Summarized == 0 || report.Faded == 0 {
		s.Fatalf("the history is too plain to fill the pages: %+v", report.SleepCounts)
	}
	s.work(user, markup, markup)
	enginetest.Remember(s, s.engine,
		memory.Message{User: user, Text: "My address is 4 " + markup + " Row.", Time: day(8)}, memory.Message{User: user, Text: "Forget my address.", Time: day(9)})
	fact := ok(s.engine.AssertFact(ctx, memory.Assertion{User: user, Text: "I prefer " + markup}))(s)
	fact = ok(s.engine.CorrectFact(ctx, memory.FactCorrection{Item: memory.Item{User: user, ID: fact.ID}, Text: "I now prefer " + markup}))(s)
	for _, page := range [][]string{
		{""}, {"", "attribute", "rules"}, {"project"}, {"project", "project", markup}, {"forget", "id", markup}, {"overview"}, {"decay"}, {"decay", "show", "strongest"}, {"decay", "show", "newest"}, {"ask"}, {"ask", "id", trace},
		{"memories"}, {"memories", "text", markup}, {"memories", "show", "archived"}, {"message", "id", markup},
		{"facts", "history", "1"}, {"fact", "id", fact.ID}, {"procedures"}, {"graph"}, {"graph", "entity", "Ilse"}, {"topics"}, {"sleep"}, {"demo"},
	} {
		pages = append(pages, page[0]+"?"+query(append(page[1:], "user", user)...))
	}
	return pages
}
