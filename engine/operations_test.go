package engine_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestWebhooksAreSignedAndRetried(t *testing.T) {
	var mu sync.Mutex
	var bodies, eventIDs []string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte("shared secret"))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if got, want := r.Header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)); got != want {
			t.Errorf("signature %q, want %q", got, want)
		}
		mu.Lock()
		defer mu.Unlock()
		bodies, eventIDs = append(bodies, string(body)), append(eventIDs, r.Header.Get("Webhook-Id"))
		if len(bodies) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer receiver.Close()
	clock := enginetest.NewClock(time.Date(2025, 3, 1, 9, 0, 0, 0, time.UTC))
	cfg := enginetest.Config(t)
	cfg.Clock, cfg.Webhooks = clock.Now, engine.Webhooks{URLs: []string{receiver.URL}, Secret: "shared secret"}

	// A short-lived engine delivers what is due when it closes.
	visit := func(wantWaiting int, messages ...memory.Message) {
		t.Helper()
		e := enginetest.Open(t, cfg)
		if len(messages) > 0 {
			enginetest.Remember(t, e, messages...)
		}
		if got := e.Health(t.Context()).Backlogs["webhooks"]; got != wantWaiting {
			t.Errorf("%d events wait, want %d", got, wantWaiting)
		}
		if err := e.Close(); err != nil {
			t.Fatal(err)
		}
	}
	visit(1, memory.Message{User: "u", ID: "note-1", Text: "ok ta"})
	visit(1)
	clock.Advance(time.Minute)
	visit(1)
	visit(0)

	mu.Lock()
	defer mu.Unlock()
	if len(bodies) != 2 || eventIDs[0] != eventIDs[1] {
		t.Fatalf("got events %q, want one event twice", eventIDs)
	}
	if body := bodies[1]; !strings.Contains(body, `"message.stored"`) || !strings.Contains(body, "note-1") || strings.Contains(body, "ok ta") {
		t.Errorf("body = %s", body)
	}
}

func TestAWebhookTellsOfEachSleepThatChangedAnything(t *testing.T) {
	type event struct {
		Type string
		Data struct {
			ID            string
			Merged, Faded int
		}
	}
	var mu sync.Mutex
	var sleeps []event
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var got event
		if err := json.NewDecoder(r.Body).Decode(&got); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		if got.Type == "sleep.finished" {
			sleeps = append(sleeps, got)
		}
	}))
	defer receiver.Close()
	cfg := enginetest.Config(t)
	cfg.Webhooks = engine.Webhooks{URLs: []string{receiver.URL}, Secret: "shared secret"}
	e := awakeSam(t, cfg)
	must(e.Consolidate(t.Context(), memory.SleepRequest{Now: yearOn, DryRun: true}))(t)
	report := sleepAt(t, e, yearOn)
	sleepAt(t, e, yearOn)
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	mu.Lock()
	defer mu.Unlock()
	if len(sleeps) != 1 || sleeps[0].Data.ID != report.ID || sleeps[0].Data.Merged != 1 || sleeps[0].Data.Faded != report.Faded {
		t.Errorf("got %+v for the pass %s", sleeps, report.ID)
	}
}

func TestWebhooksNeedASecret(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Webhooks.URLs = []string{"http://localhost/hook"}
	_, err := engine.Open(t.Context(), cfg)
	wantFieldError(t, err, memory.ErrInvalid, "webhook secret")
}

func TestBackupOfALiveStoreIsWhole(t *testing.T) {
	cfg := engine.Config{Dir: t.TempDir(), Embedding: engine.Embedding{Provider: "none"}, ShortLived: true}
	e := enginetest.Open(t, cfg)
	notes := numberedNotes(60)
	enginetest.Remember(t, e, notes[:30]...)
	var writer sync.WaitGroup
	writer.Go(func() {
		for _, note := range notes[30:] {
			if _, err := e.Remember(t.Context(), note); err != nil {
				t.Error(err)
			}
		}
	})
	cfg.Dir = t.TempDir()
	must(e.Backup(t.Context(), cfg.Dir))(t)
	writer.Wait()

	restored := enginetest.Open(t, cfg)
	if n := statsOf(t, restored).Messages; n < 30 {
		t.Errorf("the backup has %d messages", n)
	}
	wantHealthy(t, restored)
}
