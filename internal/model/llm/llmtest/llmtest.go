// Package llmtest is a stand-in for an OpenAI-compatible chat endpoint.
package llmtest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// A Request is what a client asked.
type Request struct {
	Instructions, Input, Key string
	// Format is its response_format, as JSON.
	Format string
}

// A Server answers on a loopback port until its test ends.
type Server struct {
	URL      string
	Requests atomic.Int64
}

// The tokens that every reply claims to have used.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// New starts a server that answers with the status and the text that reply returns.
// With a status other than 200, the text is the error's code. A text that ends in "…" is reported as cut off.
func New(t testing.TB, reply func(Request) (status int, content string)) *Server {
	s := new(Server)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		s.Requests.Add(1)
		var body struct {
			Model    string
			Format   json.RawMessage `json:"response_format"`
			Messages []struct{ Role, Content string }
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.Model == "" || len(body.Messages) != 2 {
			t.Errorf("a request with model %q and %d messages: %v", body.Model, len(body.Messages), err)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		status, content := reply(Request{body.Messages[0].Content, body.Messages[1].Content, r.Header.Get("Authorization"), string(body.Format)})
		w.WriteHeader(status)
		if status != http.StatusOK {
			_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"code": content}}) // the client may have gone
			return
		}
		finish := "stop"
		if strings.HasSuffix(content, "…") {
			finish = "length"
		}
		_ = json.NewEncoder(w).Encode(map[string]any{ // the client may have gone
			"choices": []any{map[string]any{"finish_reason": finish, "message": map[string]string{"role": "assistant", "content": content}}},
			"usage":   map[string]int{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens},
		})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}
