package proxy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/surface/proxy"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

const (
	chat      = "POST /chat/completions"
	responses = "POST /responses"
	messages  = "POST /messages"

	kiln     = "My kiln fires at cone 6."
	question = "What does my kiln fire at?"
)

// A rig is a proxy between a client and a provider, each on the loopback.
type rig struct {
	testing.TB
	cfg      proxy.Config
	store    engine.Config
	engine   *engine.Engine
	proxy    *proxy.Proxy
	clock    *enginetest.Clock
	server   *httptest.Server
	provider *httptest.Server

	mu     sync.Mutex
	log    bytes.Buffer
	answer http.HandlerFunc
	got    []request
}

// A request is what the provider got.
type request struct {
	target, body string
	header       http.Header
}

// A response is what the client got.
type response struct {
	status int
	body   string
	header http.Header
}

func (r response) memory() string  { return r.header.Get("X-Remrag-Memory") }
func (r response) warning() string { return r.header.Get("X-Remrag-Warning") }

func newRig(t testing.TB, options ...func(*rig)) *rig {
	r := &rig{TB: t, store: enginetest.Config(t), clock: enginetest.NewClock(time.Now()), answer: says("Noted.")}
	r.provider = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		r.mu.Lock()
		r.got = append(r.got, request{in.Method + " " + in.RequestURI, string(body), in.Header})
		answer := r.answer
		r.mu.Unlock()
		answer(w, in)
	}))
	t.Cleanup(r.provider.Close)
	r.store.Reader, r.store.Logger = "plain", slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.cfg = proxy.Config{Upstream: r.provider.URL + "/base", Timeout: time.Minute, Logger: r.store.Logger, Clock: r.clock.Now}
	for _, option := range options {
		option(r)
	}
	r.engine = enginetest.Open(t, r.store)
	r.restart()
	return r
}

// restart begins anew with nothing but the store, as another replica would.
func (r *rig) restart() {
	var err error
	if r.proxy, err = proxy.New(r.cfg); err != nil {
		r.Fatal(err)
	}
	api := httpapi.New(r.engine, httpapi.Config{Logger: r.cfg.Logger})
	r.proxy.Mount(api)
	r.server = httptest.NewServer(api)
	r.server.Client().CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	r.Cleanup(r.proxy.Close)
	r.Cleanup(r.server.Close)
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) answers(answer http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// forwarded returns the provider's last request, and forgets it. It is zero if there was none.
func (r *rig) forwarded() (last request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.got) > 0 {
		last, r.got = r.got[len(r.got)-1], nil
	}
	return last
}

// open makes a request such as "GET /models" as ana. headers alternate names and values.
func (r *rig) open(line, body string, headers ...string) *http.Response {
	r.Helper()
	method, path, _ := strings.Cut(line, " ")
	out, err := http.NewRequestWithContext(r.Context(), method, r.server.URL+httpapi.ProxyPrefix+path, strings.NewReader(body))
	if err != nil {
		r.Fatal(err)
	}
	out.Header.Set("X-Remrag-User", "ana")
	for i := 0; i < len(headers); i += 2 {
		out.Header.Set(headers[i], headers[i+1])
	}
	reply, err := r.server.Client().Do(out)
	if err != nil {
		r.Fatal(err)
	}
	return reply
}

// call is open that reads the reply.
func (r *rig) call(line, body string, headers ...string) response {
	r.Helper()
	reply := r.open(line, body, headers...)
	defer reply.Body.Close()
	read, err := io.ReadAll(reply.Body)
	if err != nil {
		r.Fatal(err)
	}
	return response{reply.StatusCode, string(read), reply.Header}
}

// send is call that waits for the store too.
func (r *rig) send(line, body string, headers ...string) response {
	r.Helper()
	defer r.proxy.Close()
	return r.call(line, body, headers...)
}

func (r *rig) knows(texts ...string) []string {
	return enginetest.Remember(r, r.engine, each.Map(texts, func(text string) memory.Message { return memory.Message{User: "ana", Text: text} })...)
}

func (r *rig) key(grant memory.Grant) memory.APIKey {
	key, err := r.engine.CreateKey(r.Context(), grant)
	if err != nil {
		r.Fatal(err)
	}
	return key
}

func (r *rig) stored() []memory.Episode {
	page, err := r.engine.List(r.Context(), memory.Listing{User: "ana"})
	if err != nil {
		r.Fatal(err)
	}
	return page.Items
}

// wantStored compares all of ana's messages, each as "role action outcome: text".
func (r *rig) wantStored(want ...string) {
	r.Helper()
	got := each.Map(r.stored(), func(m memory.Episode) string {
		return strings.Join(strings.Fields(fmt.Sprint(m.Role, " ", m.Action, " ", m.Outcome)), " ") + ": " + m.Text
	})
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		r.Errorf("stored (-want +got):\n%s", diff)
	}
}

func (r *rig) sessions() int {
	return len(each.Distinct(each.Map(r.stored(), func(m memory.Episode) string { return m.Session })))
}

func quote(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// talk returns a chat's request whose turns alternate, and end with the user's.
func talk(turns ...string) string {
	list := make([]string, len(turns))
	for i, text := range turns {
		list[i] = fmt.Sprintf(`{"role":%q,"content":%s}`, []string{"assistant", "user"}[(len(turns)-i)%2], quote(text))
	}
	return `{"model":"m","messages":[` + strings.Join(list, ",") + `]}`
}

func whole(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}
}

func says(text string) http.HandlerFunc {
	return whole(`{"choices":[{"message":{"role":"assistant","content":` + quote(text) + `}}]}`)
}

func streamed(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		for _, event := range events {
			_, _ = io.WriteString(w, "data: "+event+"\n\n")
			w.(http.Flusher).Flush()
		}
	}
}
