package httpretry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const secretKey, privateText = "sk-secret", "my private words"

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// serve answers each request with the next handler, and then always with the last.
func serve(t *testing.T, handlers ...http.HandlerFunc) string {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) != `"`+privateText+`"` || r.Header.Get("Authorization") != "Bearer "+secretKey {
			t.Errorf("got body %q and headers %v", body, r.Header)
		}
		handlers[min(int(calls.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPostJSON(t *testing.T) {
	ok := reply(200, "7")
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	echo := `{"error":{"code":"invalid_api_key","message":"` + secretKey + " " + privateText + `"}}`
	for name, c := range map[string]struct {
		handlers  []http.HandlerFunc
		waits     int
		leastWait time.Duration // of the last
		wantErr   string
	}{
		"success":          {handlers: []http.HandlerFunc{ok}},
		"passing failures": {handlers: []http.HandlerFunc{reply(503, ""), hangUp, reply(429, ""), ok}, waits: 3, leastWait: 1500 * time.Millisecond},
		"Retry-After":      {handlers: []http.HandlerFunc{reply(429, "", "Retry-After", "20"), ok}, waits: 1, leastWait: 20 * time.Second},
		"too long a wait":  {handlers: []http.HandlerFunc{reply(429, "", "Retry-After", "1e30")}, wantErr: "rate limit"},
		"lasting failure":  {handlers: []http.HandlerFunc{reply(500, echo)}, waits: 3, wantErr: "500"},
		"bad key":          {handlers: []http.HandlerFunc{reply(401, echo)}, wantErr: "(invalid_api_key); check the API key"},
		"text as the code": {handlers: []http.HandlerFunc{reply(400, `{"error":{"code":"`+privateText+`"}}`)}, wantErr: "400"},
		"redirect":         {handlers: []http.HandlerFunc{reply(307, "", "Location", "/elsewhere"), ok}, wantErr: "307"},
		"not JSON":         {handlers: []http.HandlerFunc{reply(200, "<html>"+privateText)}, wantErr: "expected JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			var waits []time.Duration
			client := Client{Pace: func(d time.Duration) time.Duration {
				waits = append(waits, d)
				return 0
			}}
			var got int
			err := client.PostJSON(t.Context(), serve(t, c.handlers...), secretKey, privateText, &got)
			if len(waits) != c.waits || c.waits > 0 && waits[c.waits-1] < c.leastWait {
				t.Errorf("waited %v, want %d waits, the last at least %s", waits, c.waits, c.leastWait)
			}
			if c.wantErr == "" {
				if err != nil || got != 7 {
					t.Fatalf("got %d, %v", got, err)
				}
				return
			}
			if err == nil || !strings.Contains(err.Error(), c.wantErr) ||
				strings.Contains(err.Error(), secretKey) || strings.Contains(err.Error(), privateText) {
				t.Errorf("got error %v, want one with %q and no secret", err, c.wantErr)
			}
		})
	}
}

func TestTimeoutHidesTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer server.Close()
	err := Client{Timeout: 20 * time.Millisecond, Attempts: 1}.PostJSON(t.Context(), server.URL+"?key="+secretKey, "", 1, new(int))
	if err == nil || !strings.Contains(err.Error(), "no answer in 20ms") || strings.Contains(err.Error(), secretKey) {
		t.Errorf("got %v", err)
	}
}

func TestCancelEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client := Client{Pace: func(time.Duration) time.Duration {
		cancel()
		return time.Hour
	}}
	err := client.PostJSON(ctx, serve(t, reply(503, "")), secretKey, privateText, new(int))
	if status, ok := errors.AsType[*StatusError](err); !ok || status.Status != 503 || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want both the cancellation and the 503", err)
	}
}

func TestMalformedKeyIsNotSent(t *testing.T) {
	err := Client{}.PostJSON(t.Context(), serve(t, reply(200, "7")), secretKey+"\n", privateText, new(int))
	if err == nil || !strings.Contains(err.Error(), "API key") || strings.Contains(err.Error(), secretKey) {
		t.Errorf("got %v", err)
	}
}
