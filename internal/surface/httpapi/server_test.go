package httpapi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// send makes a request such as "GET /stats". headers alternate names and values.
func send(handler http.Handler, line, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, "http://localhost:8000"+target, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func seeded(t *testing.T, cfg httpapi.Config) (*engine.Engine, http.Handler) {
	e := enginetest.New(t)
	enginetest.Remember(t, e, memory.Message{User: "u", ID: "a/b+c %", Session: "s", Text: "My kiln fires at cone 6."})
	return e, httpapi.New(e, cfg)
}

func TestRoutes(t *testing.T) {
	const kiln = "/messages/a%2Fb+c%20%25"
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{"POST /ingest", `{"user": "u", "text": "hi", "id": "x", "time": "2025-03-01T09:00:00"}`, 200, `"ids":["x"],"added":1,"duplicates":0,"pending":0`},
		{"POST /ingest", `{"messages": [{"user": "u", "text": "hi"}, {"user": "v", "text": "hi"}], "wait": true}`, 200, `"added":2`},
		{"POST /query", `{"user": "u", "text": "kiln"}`, 200, `"sources":["a/b+c %"]`},
		{"POST /query", `{"user": "nobody", "text": "kiln"}`, 200, `"prompt":"","evidence":[],"degraded":[]`},
		{"POST /query", `{"user": "u", "text": "kiln", "profile": true, "fill": true}`, 200, `cone 6`},
		{"GET /profile?user=nobody&project=p&max_chars=300", ``, 200, `{"prompt":"","facts":[]}`},
		{"GET /stats?user=u", ``, 200, `"active_chars":24`},
		{"GET /messages?user=u&limit=1", ``, 200, `cone 6`},
		{"GET " + kiln + "?user=u", ``, 200, `cone 6`},
		{"PATCH " + kiln, `{"user": "u", "text": "Cone 9."}`, 200, `"version":2`},
		{"GET " + kiln + "/history?user=u", ``, 200, `"version":1`},
		{"DELETE " + kiln + "?user=u", ``, 200, `"erased":1`},
		{"POST /forget", `{"user": "u", "all": true, "copies": true, "dry_run": true}`, 200, `"dry_run":true`},
		{"POST /forget", `{"user": "u", "all": true}`, 200, `"erased":1`},
		{"PATCH /sessions/s", `{"user": "u", "goal": "glaze"}`, 200, `"goal":"glaze"`},
		{"GET /healthz", ``, 200, `"status":"ok"`},
		{"GET /readyz", ``, 200, `"ready":true`},
		{"GET /metrics", ``, 200, `remrag_backlog{queue="encoding"} 0`},
	} {
		t.Run(c.line, func(t *testing.T) {
			_, handler := seeded(t, httpapi.Config{})
			if got := send(handler, c.line, c.body); got.Code != c.status || !strings.Contains(got.Body.String(), c.want) {
				t.Errorf("got %d %s\nwant %d with %s", got.Code, got.Body, c.status, c.want)
			}
		})
	}
}

func TestBadRequestsNameTheirFieldAndStoreNothing(t *testing.T) {
	_, handler := seeded(t, httpapi.Config{})
	for _, c := range []struct {
		line, body string
		status     int
		field      string
	}{
		{"POST /ingest", ``, 400, "user"},
		{"POST /ingest", `{"user": "u", "text": `, 400, "body"},
		{"POST /ingest", `{"user": "u", "text": "a"} {}`, 400, "body"},
		{"POST /ingest", `[]`, 400, "body"},
		{"POST /ingest", "{\"user\": \"u\", \"text\": \"\xe9\"}", 400, "body"},
		{"POST /ingest", `{"user": 7, "text": "a"}`, 400, "user"},
		{"POST /ingest", `{"user": "u", "txt": "a"}`, 400, "txt"},
		{"POST /ingest", `{"messages": []}`, 400, "messages"},
		{"POST /ingest", `{"text": "a", "messages": [{"user": "u", "text": "a"}]}`, 400, "messages"},
		{"POST /ingest", `{"user": "u", "messages": [{"text": "a", "content": "b"}]}`, 400, "messages[0].content"},
		{"POST /ingest", `{"user": "u", "messages": [{"text": "a"}, {"text": " "}]}`, 400, "messages[1].text"},
		{"POST /ingest", `{"user": "u", "content": 7}`, 400, "content"},
		{"POST /ingest", `{"messages": [{"user": "u", "text": "a"}, {"user": "u", "text": "b", "time": "noon"}]}`, 400, "messages[1].time"},
		{"POST /ingest", `{"user": "u", "id": "a/b+c %", "text": "other"}`, 409, "id"},
		{"POST /ingest", `{"user": "u", "text": "` + strings.Repeat("x", engine.MaxTextBytes+1) + `"}`, 413, "text"},
		{"POST /ingest", strings.Repeat(" ", httpapi.MaxBodyBytes+1), 413, "body"},
		{"POST /query", `{"user": "u", "text": "a", "k": -1}`, 400, "k"},
		{"POST /query", `{"user": "u", "text": "a", "effort": "max"}`, 400, "effort"},
		{"POST /forget", `{"user": "", "all": true}`, 400, "user"},
		{"GET /profile", ``, 400, "user"},
		{"GET /profile?user=u&max_chars=-1", ``, 400, "max_chars"},
		{"GET /messages", ``, 400, "user"},
		{"GET /messages?user=u&limit=many", ``, 400, "limit"},
		{"GET /messages?user=u&cursor=!", ``, 400, "cursor"},
		{"GET /messages/none?user=u", ``, 404, "id"},
		{"GET /nowhere", ``, 404, "path"},
		{"GET /query", ``, 405, "method"},
	} {
		got := send(handler, c.line, c.body)
		var problem httpapi.Problem
		err := json.Unmarshal(got.Body.Bytes(), &problem)
		if err != nil || got.Code != c.status || problem.Field != c.field || got.Header().Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s %.60s: got %d %s, want %d about %s", c.line, c.body, got.Code, got.Body, c.status, c.field)
		}
	}
	if got := send(handler, "GET /stats", "").Body.String(); !strings.Contains(got, `"messages":1,`) {
		t.Errorf("stats = %s", got)
	}
}

func TestTimesAtTheEndsOfTheRange(t *testing.T) {
	handler := httpapi.New(enginetest.New(t), httpapi.Config{})
	ingest := func(at, text string) *httptest.ResponseRecorder {
		return send(handler, "POST /ingest", fmt.Sprintf(`{"user": "u", "session": "s", "wait": true, "time": %q, "text": %q}`, at, text))
	}
	for _, at := range []string{"9999-12-31T23:59:59-12:00", "0001-01-01T00:00:00Z", "0001-01-01", "0001-01-02T00:00:00+14:00", "0000-06-01"} {
		if reply := ingest(at, "x"); reply.Code != 400 || !strings.Contains(reply.Body.String(), "time: it is out of range") {
			t.Errorf("%s got %d: %s", at, reply.Code, reply.Body)
		}
	}
	ends := []string{"0001-01-02T00:00:00Z", "0001-01-01T12:00:00-12:00", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59+14:00"}
	for i, at := range ends {
		for _, text := range []string{"I live in Tartu%d.", "I have a cold this week, and I fly to Oslo%d next year.", "I moved to Ghent%d five years ago.", "I'm staying in Porto%d until next month."} {
			if reply := ingest(at, fmt.Sprintf(text, i)); reply.Code != 200 {
				t.Errorf("%s got %d: %s", at, reply.Code, reply.Body)
			}
		}
	}
	for _, now := range ends {
		for _, call := range [][2]string{
			{"GET /graph?user=u"}, {"GET /growth?user=u"}, {"GET /facts?user=u&history=true"}, {"GET /messages?user=u"}, {"GET /export?user=u"}, {"GET /profile?user=u"},
			{"POST /query", `{"user": "u", "text": "Where did I fly last year, or next week?", "now": "` + now + `"}`}, {"GET /traces?user=u"},
			{"POST /search", `{"user": "u", "from": "0001-01-01", "to": "9999-12-31T23:59:59-12:00"}`},
			{"POST /consolidate", `{"user": "u", "now": "` + now + `"}`}, {"GET /importance?user=u"}, {"GET /summaries?user=u"}, {"GET /sleeps?user=u"},
		} {
			if reply := send(handler, call[0], call[1]); reply.Code != 200 {
				t.Errorf("%s at %s got %d: %.200s", call[0], now, reply.Code, reply.Body)
			}
		}
	}
	var page memory.Page[memory.Episode]
	if err := json.Unmarshal(send(handler, "GET /messages?user=u", "").Body.Bytes(), &page); err != nil || len(page.Items) != 16 {
		t.Fatalf("%d messages, %v", len(page.Items), err)
	}
	for _, m := range page.Items {
		for _, path := range []string{"", "/importance"} {
			if reply := send(handler, "GET /messages/"+m.ID+path+"?user=u", ""); reply.Code != 200 {
				t.Errorf("%q%s at %s got %d: %.200s", m.Text, path, m.Time, reply.Code, reply.Body)
			}
		}
	}
}

// documentedRoutes returns each route of the OpenAPI document, as a request line.
func documentedRoutes(t *testing.T, handler http.Handler) (lines []string) {
	t.Helper()
	body := send(handler, "GET /openapi.json", "").Body.Bytes()
	var document struct {
		Paths      map[string]map[string]any
		Components struct{ Schemas map[string]any }
	}
	if err := json.Unmarshal(body, &document); err != nil || len(document.Paths) < 10 {
		t.Fatalf("the document is unusable (%v): %.300s", err, body)
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllSubmatch(body, -1) {
		if document.Components.Schemas[string(ref[1])] == nil {
			t.Errorf("schema %s is missing", ref[1])
		}
	}
	for path, methods := range document.Paths {
		for method := range methods {
			lines = append(lines, strings.ToUpper(method)+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x"))
		}
	}
	return lines
}

func TestWithoutKeysWebPagesAreRefused(t *testing.T) {
	_, handler := seeded(t, httpapi.Config{})
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Authorization", "Bearer ignored", 200},
		{"Host", "[::1]:8000", 200},
		{"Origin", "http://localhost:8000", 200},
		{"Host", "rebound.example:8000", 403},
		{"Host", "localhost.example", 403},
		{"Origin", "https://page.example", 403},
		{"Origin", "http://localhost:3000", 403},
		{"Origin", "null", 403},
	} {
		if got := send(handler, "GET /messages?user=u", "", c.header, c.value); got.Code != c.status {
			t.Errorf("%s: %s gave %d, want %d", c.header, c.value, got.Code, c.status)
		}
	}
}

func createKey(t *testing.T, e *engine.Engine, grant memory.Grant) memory.APIKey {
	t.Helper()
	key, err := e.CreateKey(t.Context(), grant)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestKeys(t *testing.T) {
	e, handler := seeded(t, httpapi.Config{})
	routes := append(documentedRoutes(t, handler), "GET /metrics", "GET /openapi.json")
	full, reader := createKey(t, e, memory.Grant{}), createKey(t, e, memory.Grant{User: "u", ReadOnly: true})
	stranger := createKey(t, e, memory.Grant{Tenant: "other"})

	for _, line := range routes {
		want := http.StatusUnauthorized
		if line == "GET /healthz" || line == "GET /readyz" {
			want = http.StatusOK
		}
		if got := send(handler, line, "", "Authorization", "Bearer wrong", "Host", "memory.example").Code; got != want {
			t.Errorf("%s without a key gave %d, want %d", line, got, want)
		}
	}
	for _, c := range []struct {
		key        memory.APIKey
		line, body string
		status     int
		seesKiln   bool
	}{
		{full, "GET /messages?user=u", ``, 200, true},
		{reader, "POST /query", `{"user": "u", "text": "kiln"}`, 200, true},
		{reader, "GET /messages?user=v", ``, 403, false},
		{reader, "POST /forget", `{"user": "u", "all": true}`, 403, false},
		{stranger, "GET /messages?user=u", ``, 200, false},
	} {
		got := send(handler, c.line, c.body, "Authorization", "Token "+c.key.Secret, "Host", "memory.example")
		if got.Code != c.status || strings.Contains(got.Body.String(), "cone 6") != c.seesKiln {
			t.Errorf("%s with %+v gave %d %s", c.line, c.key.Grant, got.Code, got.Body)
		}
	}

	for _, key := range []memory.APIKey{full, reader, stranger} {
		if _, err := e.RevokeKey(t.Context(), key.ID); err != nil {
			t.Fatal(err)
		}
	}
	if got := send(handler, "GET /stats", "", "Authorization", "Bearer "+full.Secret).Code; got != http.StatusUnauthorized {
		t.Errorf("with every key revoked got %d", got)
	}
}

func TestMetricsAreRefusedToAKeyBoundToAUser(t *testing.T) {
	e, handler := seeded(t, httpapi.Config{})
	for grant, want := range map[memory.Grant]int{{User: "u"}: 403, {Tenant: "acme", User: "u"}: 403, {ReadOnly: true}: 200} {
		reply := send(handler, "GET /metrics", "", "X-API-Key", createKey(t, e, grant).Secret)
		if reply.Code != want || strings.Contains(reply.Body.String(), "remrag_up") != (want == 200) {
			t.Errorf("%+v got %d: %.200s", grant, reply.Code, reply.Body)
		}
	}
}

func TestABrowsersSavedKeyWorksOnlyFromOurOwnPages(t *testing.T) {
	e, handler := seeded(t, httpapi.Config{})
	r := &http.Request{Header: http.Header{}}
	r.SetBasicAuth("anyone", createKey(t, e, memory.Grant{}).Secret)
	for origin, want := range map[string]int{"http://localhost:8000": 200, "https://page.example": 403} {
		if got := send(handler, "GET /stats", "", "Authorization", r.Header.Get("Authorization"), "Origin", origin).Code; got != want {
			t.Errorf("from %s got %d, want %d", origin, got, want)
		}
	}
}

func TestRateLimitIsPerKey(t *testing.T) {
	clock := enginetest.NewClock(time.Unix(1e9, 0))
	e, handler := seeded(t, httpapi.Config{Clock: clock.Now, RateLimit: 100})
	slow, other := createKey(t, e, memory.Grant{RateLimit: 0.25}), createKey(t, e, memory.Grant{})
	expect := func(key memory.APIKey, status int, retryAfter string) {
		t.Helper()
		if got := send(handler, "GET /stats", "", "X-API-Key", key.Secret); got.Code != status || got.Header().Get("Retry-After") != retryAfter {
			t.Errorf("got %d, Retry-After %q; want %d, %q", got.Code, got.Header().Get("Retry-After"), status, retryAfter)
		}
	}
	expect(slow, 200, "")
	expect(slow, 429, "4")
	expect(other, 200, "")
	clock.Advance(4 * time.Second)
	expect(slow, 200, "")
}

func TestLogsAndMetricsHoldNoMemoryText(t *testing.T) {
	var log bytes.Buffer
	_, handler := seeded(t, httpapi.Config{Logger: slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	send(handler, "POST /ingest", `{"user": "quillon", "text": "quillon"}`)
	send(handler, "GET /messages/quillon?user=quillon", "")
	send(handler, "GET /quillon", "")
	all := send(handler, "GET /metrics", "").Body.String() + log.String()
	if strings.Contains(all, "quillon") || !strings.Contains(all, `"route":"/messages/:id"`) || !strings.Contains(all, "remrag_messages_ingested_total 1") {
		t.Errorf("got:\n%s", all)
	}
}

func TestShutdownLetsARunningRequestFinish(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed := make(chan struct{})
	server := httpapi.New(enginetest.New(t), httpapi.Config{})
	server.Mount("/slow", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		stop()
		<-closed
		_, _ = io.WriteString(w, "finished")
	}))
	served := make(chan error)
	go func() { served <- server.Serve(ctx, signallingListener{listener, closed}) }()

	reply, err := http.Get("http://" + listener.Addr().String() + "/slow")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body, err := io.ReadAll(reply.Body); err != nil || string(body) != "finished" {
		t.Errorf("got %q, %v", body, err)
	}
	if err := <-served; err != nil {
		t.Error(err)
	}
}

type signallingListener struct {
	net.Listener
	closed chan struct{}
}

func (l signallingListener) Close() error {
	close(l.closed)
	return l.Listener.Close()
}
