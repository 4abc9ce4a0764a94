package proxy_test

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/internal/surface/proxy"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestWhoTheUserIs(t *testing.T) {
	r := newRig(t)
	r.knows(kiln)
	for _, c := range []struct{ header, field, want string }{
		{"", `"x":1`, "no-user"},
		{"", `"user":" "`, "no-user"},
		{"ben", `"user":"ana"`, "empty"},
		{"ana", `"user":"ben"`, "added"},
		{"", `"user":"ana"`, "added"},
		{"", `"safety_identifier":"ana"`, "added"},
		{"", `"metadata":{"user_id":"ana"}`, "added"},
	} {
		body := "{" + c.field + "," + talk(question)[1:]
		got := r.send(chat, body, "X-Remrag-User", c.header)
		if got.status != 200 || got.memory() != c.want || (r.forwarded().body == body) == (c.want == "added") {
			t.Errorf("%+v gave %+v", c, got)
		}
		if stats, err := r.engine.Users(t.Context(), memory.Paging{}); c.want == "no-user" &&
			(err != nil || len(stats.Items) != 1 || len(r.stored()) != 1 || !strings.Contains(got.warning(), "X-Remrag-User")) {
			t.Errorf("%+v stored something, or gave no next step: %+v", c, got)
		}
	}
}

func TestErrorsAndOtherPathsPassUntouched(t *testing.T) {
	r := newRig(t, func(r *rig) { r.cfg.Upstream += "/?api-version=1" })
	for _, c := range []struct {
		line, body, target, memory string
		status                     int
	}{
		{chat, talk("hi"), "POST /base/chat/completions?api-version=1", "empty", 429},
		{messages + "?beta=true", talk("hi"), "POST /base/messages?api-version=1&beta=true", "empty", 529},
		{chat, `{"messages": [`, "", "unreadable", 400},
		{chat, `{"messages": [7, null, {"role": "user", "content": 7}, {"role": "tool"}]}`, "", "empty", 400},
		{chat, talk(strings.Repeat("x", httpapi.MaxBodyBytes)), "", "unreadable", 200},
		{"GET /models/a%2Fb", "", "GET /base/models/a%2Fb?api-version=1", "", 200},
		{"GET /chat/completions", "", "", "", 200},
		{"POST /messages/count_tokens", talk("hi"), "", "", 200},
		{"DELETE /files/f", "", "", "", 404},
	} {
		const reply = `{"error": {"message": "as it was"}}`
		r.answers(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, reply)
		})
		got, sent := r.send(c.line, c.body), r.forwarded()
		if got.status != c.status || got.body != reply || got.header.Get("Retry-After") != "7" || got.memory() != c.memory {
			t.Errorf("%s gave %+v", c.line, got)
		}
		if sent.body != c.body || c.target != "" && sent.target != c.target {
			t.Errorf("%s was forwarded as %s %.200s", c.line, sent.target, sent.body)
		}
	}
	r.wantStored()
}

func TestAStreamPassesAsItArrivesAndEndsWithItsClient(t *testing.T) {
	r, ended := newRig(t), make(chan struct{})
	const event = `{"choices":[{"delta":{"content":"Once upon"}}]}`
	r.answers(func(w http.ResponseWriter, in *http.Request) {
		streamed(event)(w, in)
		<-in.Context().Done()
		close(ended)
	})
	reply := r.open(chat, talk("Tell a story."))
	if line, err := bufio.NewReader(reply.Body).ReadString('\n'); line != "data: "+event+"\n" {
		t.Errorf("read %q, %v", line, err)
	}
	reply.Body.Close()
	<-ended
	r.server.Close()
	r.proxy.Close()
	r.wantStored("user: Tell a story.")

	r.restart()
	r.answers(streamed(event, `{"error":{"message":"overloaded"}}`, "[DONE]"))
	r.send(chat, talk("Tell a story.", "Once", "Go on."))
	r.wantStored("user: Tell a story.", "assistant: Once", "user: Go on.")
}

func TestCompressedRepliesAreRead(t *testing.T) {
	for kind, reply := range map[string]string{
		"application/json":  `{"choices":[{"message":{"content":"Hello."}}]}`,
		"text/event-stream": `data: {"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}` + "\r\n\r\n",
	} {
		r := newRig(t)
		r.answers(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			_, _ = io.WriteString(packed, reply)
		})
		got := r.send(chat, talk("hi"), "Accept-Encoding", "br, zstd")
		if asked := r.forwarded().header.Get("Accept-Encoding"); got.body != reply || got.header.Get("Content-Encoding") != "" || asked != "gzip" {
			t.Errorf("asked for %q, and gave %+v", asked, got)
		}
		r.wantStored("user: hi", "assistant: Hello.")
	}
}

// A stalled embedder answers no query until it is released.
type stalled struct {
	memory.Embedder
	release chan struct{}
}

func (s stalled) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	<-s.release
	return s.Embedder.EmbedQuery(ctx, text)
}

func TestSlowMemoryIsLeftOut(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, func(r *rig) {
		r.store.Embedder, r.cfg.Timeout = stalled{r.store.Embedder, release}, 50*time.Millisecond
	})
	r.knows(kiln)
	got := r.call(chat, talk(question))
	close(release)
	if got.status != 200 || got.memory() != "timeout" || !strings.Contains(got.warning(), "REMRAG_PROXY_TIMEOUT") || r.forwarded().body != talk(question) {
		t.Errorf("got %+v", got)
	}
}

func TestFailingMemoryIsLeftOut(t *testing.T) {
	r := newRig(t)
	got := r.send(chat, talk("hi"), "X-Remrag-Session", strings.Repeat("s", 2000))
	if got.status != 200 || got.memory() != "failed" || !strings.HasPrefix(got.warning(), "session: ") || !strings.Contains(r.logged(), "could not store") {
		t.Errorf("with a bad session: %+v\n%s", got, r.logged())
	}
	if err := r.engine.Close(); err != nil {
		t.Fatal(err)
	}
	if got := r.send(chat, talk("again")); got.status != 200 || got.memory() != "failed" || r.forwarded().body != talk("again") {
		t.Errorf("with no store: %+v", got)
	}
}

func TestWithoutItsStoreTheProxyAdmitsOnlyKnownKeys(t *testing.T) {
	r := newRig(t)
	good, revoked := r.key(memory.Grant{}), r.key(memory.Grant{})
	r.send("GET /models", "", "X-Remrag-Key", good.Secret)
	r.send("GET /models", "", "X-Remrag-Key", revoked.Secret)
	if _, err := r.engine.RevokeKey(t.Context(), revoked.ID); err != nil {
		t.Fatal(err)
	}
	r.send("GET /models", "", "X-Remrag-Key", revoked.Secret)
	if err := r.engine.Close(); err != nil {
		t.Fatal(err)
	}
	r.forwarded()
	for secret, passes := range map[string]bool{good.Secret: true, revoked.Secret: false, "": false} {
		got := r.send(chat, talk("hi"), "X-Remrag-Key", secret)
		if (got.memory() == "failed") != passes || (r.forwarded().body != "") != passes {
			t.Errorf("key %q gave %+v", secret, got)
		}
	}
}

func TestKeysAndTenantsAreObeyed(t *testing.T) {
	for name, c := range map[string]struct {
		grant          memory.Grant
		header, memory string
		status, stored int
	}{
		"a full key":     {memory.Grant{}, "X-Remrag-Key", "added", 200, 3},
		"her own":        {memory.Grant{User: "ana"}, "X-Remrag-Key", "added", 200, 3},
		"read-only":      {memory.Grant{ReadOnly: true}, "X-Remrag-Key", "added", 200, 1},
		"another tenant": {memory.Grant{Tenant: "other"}, "X-Remrag-Key", "empty", 200, 1},
		"another user's": {memory.Grant{User: "ben"}, "X-Remrag-Key", "", 403, 1},
		"the provider's": {memory.Grant{}, "X-Api-Key", "", 401, 1},
	} {
		r := newRig(t)
		r.knows(kiln)
		got, sent := r.send(chat, talk(question), c.header, r.key(c.grant).Secret), r.forwarded().body
		if got.status != c.status || got.memory() != c.memory || len(r.stored()) != c.stored || (sent != "") != (c.status == 200) ||
			strings.Contains(sent, kiln) != (c.memory == "added") || strings.Contains(got.warning(), "read-only") != c.grant.ReadOnly ||
			strings.Contains(got.body, "X-Remrag-Key") != (c.status == 401) {
			t.Errorf("%s gave %+v, forwarded %q and left %d messages", name, got, sent, len(r.stored()))
		}
	}
}

func TestTenantsDoNotShareWhatWasHandled(t *testing.T) {
	r := newRig(t)
	for _, tenant := range []string{"acme", "birch"} {
		r.send(chat, talk("a", "A", "b"), "X-Remrag-Key", r.key(memory.Grant{Tenant: tenant}).Secret)
		if page, err := r.engine.As(engine.Access{Tenant: tenant}).List(t.Context(), memory.Listing{User: "ana"}); len(page.Items) != 4 {
			t.Errorf("%s has %d messages, %v", tenant, len(page.Items), err)
		}
	}
}

func TestEachSideKeepsItsKeys(t *testing.T) {
	const theirs = "providers-own-key"
	r := newRig(t)
	ours := r.key(memory.Grant{}).Secret
	headers := []string{"Authorization", "Bearer " + theirs, "X-Api-Key", theirs, "X-Remrag-Key", ours, "X-Remrag-Other", "x", "Api-Key", ours}
	for _, line := range []string{chat + "?key=" + theirs, "GET /models"} {
		r.send(line, talk("hi"), headers...)
		sent := r.forwarded().header
		if sent.Get("Authorization") != "Bearer "+theirs || sent.Get("X-Api-Key") != theirs {
			t.Errorf("%s lost the provider's key: %v", line, sent)
		}
		for name, values := range sent {
			if strings.Contains(strings.ToLower(name+values[0]), "remrag") {
				t.Errorf("%s forwarded %s", line, name)
			}
		}
	}
	r.send("GET /models", "", "X-Remrag-Key", ours, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(":"+ours)))
	if got := r.forwarded().header.Get("Authorization"); got != "" {
		t.Errorf("forwarded a browser's saved key: %s", got)
	}
	r.provider.Close()
	got := r.send(chat+"?key="+theirs, talk("again"), headers...)
	if got.status != 502 || got.memory() == "" || !strings.Contains(r.logged(), "could not reach the provider") {
		t.Errorf("without a provider: %+v", got)
	}
	r.wantStored("user: hi", "assistant: Noted.")
	if files := enginetest.FilesWith(t, r.store.Dir, theirs); strings.Contains(r.logged()+got.body, theirs) || len(files) > 0 {
		t.Errorf("the provider's key is in %v, or in:\n%s", files, r.logged())
	}
}

func TestOnlyTheOperatorsURLIsCalled(t *testing.T) {
	r := newRig(t)
	for _, path := range []string{"/../admin", "/models/%2e%2e/%2E%2E/admin", "/..%2fadmin", "/%252e%252e/admin", "/a%5cb", "/..;/admin"} {
		if got := r.send("GET "+path, ""); got.status != 400 || r.forwarded().target != "" {
			t.Errorf("%s gave %+v", path, got)
		}
	}
	if r.send("GET //models", ""); r.forwarded().target != "GET /base//models" {
		t.Error("a doubled slash left the base")
	}
	r.answers(http.RedirectHandler(r.provider.URL+"/elsewhere", http.StatusTemporaryRedirect).ServeHTTP)
	got := r.send(chat, talk("hi"))
	if got.status != 307 || got.header.Get("Location") != "" || !strings.Contains(got.warning(), "redirect") || r.forwarded().target != "POST /base/chat/completions" {
		t.Errorf("a redirect gave %+v", got)
	}
}

func TestSettings(t *testing.T) {
	for _, cfg := range []proxy.Config{{Upstream: "localhost/v1"}, {Upstream: "ftp://localhost"}, {Upstream: "http://me:hush@localhost"}, {Upstream: "http://me:hush@%"}, {Timeout: -1}} {
		if _, err := proxy.New(cfg); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v gave %v", cfg, err)
		}
	}
	r := newRig(t, func(r *rig) { r.cfg.Upstream = "" })
	if got := r.send(chat, talk("hi")); got.status != 404 || !strings.Contains(got.body, "REMRAG_UPSTREAM_URL") {
		t.Errorf("with no provider: %+v", got)
	}
}
