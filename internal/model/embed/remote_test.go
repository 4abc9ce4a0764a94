package embed

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// mockAPI embeds each text as its length, and lists the vectors in reverse.
type mockAPI struct {
	failures int
	requests []embeddingRequest
	path     string
	auth     string
}

func (m *mockAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req embeddingRequest
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil || slices.Contains(req.Input, "") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if m.failures > 0 {
		m.failures--
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	m.requests, m.path, m.auth = append(m.requests, req), r.URL.RequestURI(), r.Header.Get("Authorization")
	var data []any
	for i, text := range slices.Backward(req.Input) {
		data = append(data, map[string]any{"index": i, "embedding": []int{len(text), 1}})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

// connect returns an embedder of handler, whose URL goes before cfg.BaseURL.
func connect(t *testing.T, open func(RemoteConfig) (*Remote, error), cfg RemoteConfig, handler http.Handler) *Remote {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cfg.BaseURL = server.URL + cfg.BaseURL
	r, err := open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	r.documents.Pace = func(time.Duration) time.Duration { return 0 }
	r.queries.Pace = r.documents.Pace
	return r
}

func TestRemoteKeepsOrderAndLimits(t *testing.T) {
	api := &mockAPI{failures: 2}
	r := connect(t, NewOpenAI, RemoteConfig{}, api)
	texts, want := []string{""}, []float32{1}
	for i := 1; i < 200; i++ {
		texts, want = append(texts, strings.Repeat("a", i)), append(want, float32(i))
	}
	for range 30 {
		texts, want = append(texts, strings.Repeat("語", 5000)), append(want, 7998)
	}
	vectors, err := r.EmbedDocuments(t.Context(), texts)
	if err != nil || !slices.EqualFunc(vectors, want, func(v []float32, length float32) bool { return v[0] == length }) {
		t.Fatalf("got %v, %v", vectors, err)
	}
	for _, req := range api.requests {
		if size := len(strings.Join(req.Input, "")); len(req.Input) > defaultBatchSize || size > maxBatchBytes {
			t.Errorf("a request had %d texts and %d bytes", len(req.Input), size)
		}
	}
	if len(api.requests) != 4 {
		t.Errorf("made %d requests, want 4", len(api.requests))
	}
}

// limited refuses as a small server does, and hands the rest to api.
func limited(api http.Handler, status int, message string, refuses func(texts []string) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var req embeddingRequest
		if json.Unmarshal(body, &req) != nil || refuses(req.Input) {
			http.Error(w, message, status)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		api.ServeHTTP(w, r)
	}
}

func TestRemoteFitsAServersLimits(t *testing.T) {
	texts := []string{strings.Repeat("a", 4000)}
	for i := 1; i < 100; i++ {
		texts = append(texts, strings.Repeat("a", i))
	}
	for _, c := range []struct {
		status  int
		message string
		cfg     RemoteConfig
	}{
		{413, "batch size 100 > maximum allowed batch size 32", RemoteConfig{}},
		{422, "", RemoteConfig{}},
		{500, "input is too large to process", RemoteConfig{}},
		{500, "", RemoteConfig{}},
		{418, "never asked, since the limits are set", RemoteConfig{BatchSize: 32, TextBytes: 500}},
	} {
		r := connect(t, NewOpenAI, c.cfg, limited(&mockAPI{}, c.status, c.message, func(texts []string) bool {
			return len(texts) > 32 || slices.ContainsFunc(texts, func(text string) bool { return len(text) > 512 })
		}))
		vectors, err := r.EmbedDocuments(t.Context(), texts)
		if err != nil || !slices.EqualFunc(vectors, texts, func(v []float32, text string) bool { return int(v[0]) == min(len(text), 500) }) {
			t.Errorf("%+v: got %v, %v", c, vectors, err)
		}
		if vector, err := r.EmbedQuery(t.Context(), texts[0]); err != nil || vector[0] != 500 {
			t.Errorf("%+v: the query got %v, %v", c, vector, err)
		}
	}
}

func TestOneRefusedTextIsNoOutage(t *testing.T) {
	for refused, alone := range map[string]bool{"poison": true, "": false} {
		requests := 0
		model := Guard(connect(t, NewOpenAI, RemoteConfig{}, limited(&mockAPI{}, 400, "", func(texts []string) bool {
			requests++
			return strings.Contains(texts[0], refused)
		})))
		_, err := model.Query(t.Context(), strings.Repeat("poison ", 100))
		if _, failure := model.State(); err == nil || errors.Is(err, ErrRefused) != alone || (failure == nil) != alone || !alone && requests != 2 {
			t.Errorf("refusing %q: got %v after %d requests, and the model's failure is %v", refused, err, requests, failure)
		}
	}
}

func TestRemoteRequests(t *testing.T) {
	for _, c := range []struct {
		open                     func(RemoteConfig) (*Remote, error)
		cfg                      RemoteConfig
		model, path, auth, types string
	}{
		{NewOpenAI, RemoteConfig{APIKey: "k\n", BaseURL: "/v1/"}, "openai:text-embedding-3-small", "/v1/embeddings", "Bearer k", " "},
		{NewOpenAI, RemoteConfig{Model: "all-minilm"}, "openai:all-minilm", "/v1/embeddings", "", " "},
		{NewOpenAI, RemoteConfig{Model: "m", BaseURL: "/ai/embeddings?version=2"}, "openai:m", "/ai/embeddings?version=2", "", " "},
		{NewVoyage, RemoteConfig{APIKey: "k"}, "voyage:voyage-3.5", "/v1/embeddings", "Bearer k", "document query"},
	} {
		api := &mockAPI{}
		r := connect(t, c.open, c.cfg, api)
		if _, err := r.EmbedDocuments(t.Context(), []string{"tea"}); err != nil {
			t.Fatal(err)
		}
		if _, err := r.EmbedQuery(t.Context(), "tea?"); err != nil {
			t.Fatal(err)
		}
		got := []string{r.Model(), api.path, api.auth, api.requests[0].InputType + " " + api.requests[1].InputType}
		if want := []string{c.model, c.path, c.auth, c.types}; !slices.Equal(got, want) || !strings.HasSuffix(c.model, ":"+api.requests[0].Model) {
			t.Errorf("got %q for model %q, want %q", got, api.requests[0].Model, want)
		}
	}
}

func TestRemoteQueryGivesUpSooner(t *testing.T) {
	r := connect(t, NewOpenAI, RemoteConfig{}, &mockAPI{failures: queryAttempts})
	if _, err := r.EmbedQuery(t.Context(), "tea?"); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("got %v, want the 503", err)
	}
}

func TestRemoteRefusesBadReplies(t *testing.T) {
	for reply, want := range map[string]string{
		`{}`: "0 vectors for 2 texts",
		`{"data":[{"index":0,"embedding":[1]},{"index":0,"embedding":[1]}]}`: "index 0",
		`{"data":[{"index":0,"embedding":[1]},{"index":2,"embedding":[1]}]}`: "index 2",
		`{"data":[{"embedding":[1]},{"embedding":[]}]}`:                      "empty vector",
		`{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`:                   "2 numbers, after ones of 1",
		`{"data":[{"embedding":[1]},{"embedding":[1e99]}]}`:                  "expected JSON",
	} {
		r := connect(t, NewOpenAI, RemoteConfig{}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, reply)
		}))
		if _, err := r.EmbedDocuments(t.Context(), []string{"a", "b"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", reply, err, want)
		}
	}
}

func TestRemoteRefusesBadSettings(t *testing.T) {
	for want, cfg := range map[string]RemoteConfig{
		"no API key": {APIKey: " "},
		"base URL":   {BaseURL: "user:secret@localhost"},
		"BatchSize":  {APIKey: "secret", BatchSize: -1},
		"Timeout":    {APIKey: "secret", Timeout: -1},
	} {
		if _, err := NewVoyage(cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
