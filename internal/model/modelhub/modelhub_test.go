package modelhub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

var (
	content = bytes.Repeat([]byte("0123456789"), 1000)
	wrong   = bytes.Repeat([]byte("x"), len(content))
	model   = Model{Repo: "acme/tiny", Commit: "abc", Files: []File{
		{Name: "weights", Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))},
	}}
)

func send(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func breakAfter(n int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = w.Write(content[:n])
	}
}

// A mockHub answers each request with its next handler, and then always with the last.
type mockHub struct {
	*httptest.Server
	mu     sync.Mutex
	ranges []string // of each request
}

func setUp(t *testing.T, handlers ...http.HandlerFunc) (Hub, *mockHub) {
	m := &mockHub{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /acme/tiny/resolve/abc/weights", func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.ranges = append(m.ranges, r.Header.Get("Range"))
		handler := handlers[min(len(m.ranges), len(handlers))-1]
		m.mu.Unlock()
		handler(w, r)
	})
	m.Server = httptest.NewServer(mux)
	t.Cleanup(m.Close)
	t.Setenv("HF_ENDPOINT", m.URL+"/")
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_TOKEN", "")
	return Hub{CacheDir: t.TempDir()}, m
}

func (m *mockHub) wantRequests(t *testing.T, ranges ...string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.ranges, ranges) {
		t.Errorf("requests asked for ranges %q, want %q", m.ranges, ranges)
	}
}

func put(t *testing.T, data []byte, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o750), os.WriteFile(name, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return name
}

func wantFetched(t *testing.T, h Hub) {
	t.Helper()
	folder, err := h.Fetch(t.Context(), model)
	if err != nil {
		t.Error(err)
		return
	}
	if got, err := os.ReadFile(filepath.Join(folder, "weights")); err != nil || !bytes.Equal(got, content) {
		t.Errorf("fetched other bytes (error %v), or Has is false", err)
	}
}

func wantFailure(t *testing.T, h Hub, kind error, text string) {
	t.Helper()
	if _, err := h.Fetch(t.Context(), model); !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, kind, text)
	}
}

func TestDownloadsOnceForManyCallers(t *testing.T) {
	h, server := setUp(t, send(content))
	var done, total int64
	h.Progress = func(_ string, d, n int64) { done, total = d, n }
	if h.verifyAll(h.folders(model)[0], model) == nil {
		t.Error("the model is there before the download")
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { wantFetched(t, h) })
	}
	wg.Wait()
	server.wantRequests(t, "")
	if size := int64(len(content)); done != size || total != size {
		t.Errorf("progress ended at %d of %d", done, total)
	}
}

func TestResumes(t *testing.T) {
	ignoreRange := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
	for name, c := range map[string]struct {
		partial  []byte
		handlers []http.HandlerFunc
		ranges   []string
	}{
		"a broken connection":     {nil, []http.HandlerFunc{breakAfter(300), send(content)}, []string{"", "bytes=300-"}},
		"an earlier run":          {content[:70], []http.HandlerFunc{send(content)}, []string{"bytes=70-"}},
		"a finished run":          {content, []http.HandlerFunc{send(content)}, nil},
		"a server without ranges": {content[:70], []http.HandlerFunc{ignoreRange}, []string{"bytes=70-"}},
		"wrong earlier bytes":     {wrong[:70], []http.HandlerFunc{send(content)}, []string{"bytes=70-", ""}},
		"too many earlier bytes":  {slices.Concat(content, wrong), []http.HandlerFunc{send(content)}, []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			h, server := setUp(t, c.handlers...)
			if c.partial != nil {
				put(t, c.partial, h.CacheDir, "tiny-abc", "weights.partial")
			}
			wantFetched(t, h)
			server.wantRequests(t, c.ranges...)
		})
	}
}

func answer(status int, header, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(header, value)
		w.WriteHeader(status)
	}
}

func TestWaitsAsLongAsTheHubAsks(t *testing.T) {
	limited := answer(429, "RateLimit", `"resolvers";r=0;t=240`)
	h, server := setUp(t, breakAfter(300), limited, answer(503, "Retry-After", "7"), send(content))
	var waits []time.Duration
	h.pace = func(wait time.Duration) time.Duration {
		waits = append(waits, wait)
		return 0
	}
	wantFetched(t, h)
	server.wantRequests(t, "", "bytes=300-", "bytes=300-", "bytes=300-")
	if want := []time.Duration{4 * time.Minute, 7 * time.Second}; !slices.Equal(waits, want) {
		t.Errorf("waited %v, want %v", waits, want)
	}

	stubborn, _ := setUp(t, limited)
	stubborn.pace = h.pace
	wantFailure(t, stubborn, ErrUnavailable, "429 Too Many Requests; set HF_TOKEN")
}

func TestTheTokenGoesOnlyToTheHub(t *testing.T) {
	wanting := func(authorization string, then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != authorization {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			then(w, r)
		}
	}
	storage := httptest.NewServer(wanting("", send(content)))
	defer storage.Close()
	h, _ := setUp(t, wanting("Bearer good", answer(302, "Location", storage.URL)))
	wantFailure(t, h, ErrUnavailable, "set HF_TOKEN")
	t.Setenv("HF_TOKEN", "good\n")
	wantFetched(t, h)

	public, _ := setUp(t, wanting("", send(content)))
	t.Setenv("HF_TOKEN", "expired")
	wantFetched(t, public)
}

func TestWrongDownloadIsNotKept(t *testing.T) {
	h, server := setUp(t, send(wrong), send(content))
	wantFailure(t, h, ErrDamaged, "SHA-256")
	wantFetched(t, h)
	server.wantRequests(t, "", "")
}

func TestUnavailable(t *testing.T) {
	t.Run("refused", func(t *testing.T) {
		h, _ := setUp(t, http.NotFound)
		wantFailure(t, h, ErrUnavailable, "404")
	})
	t.Run("always broken", func(t *testing.T) {
		h, _ := setUp(t, breakAfter(300))
		wantFailure(t, h, ErrUnavailable, "after 300 of 10000 bytes")
	})
	t.Run("silent", func(t *testing.T) {
		h, _ := setUp(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.02")
		wantFailure(t, h, ErrUnavailable, "no data for 20ms")
	})
	t.Run("hung up", func(t *testing.T) {
		h, _ := setUp(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		wantFailure(t, h, ErrUnavailable, "check the network")
	})
	t.Run("told to stay offline", func(t *testing.T) {
		h, server := setUp(t, send(content))
		t.Setenv("HF_HUB_OFFLINE", "1")
		wantFailure(t, h, ErrUnavailable, "HF_HUB_OFFLINE")
		server.wantRequests(t)
	})
}

func TestTruncatedCacheIsReportedThenReplaced(t *testing.T) {
	h, _ := setUp(t, http.NotFound, send(content))
	put(t, content[:9], h.CacheDir, "tiny-abc", "weights")
	wantFailure(t, h, ErrDamaged, "9 bytes, want 10000")
	wantFetched(t, h)
}

func TestReusesAHuggingFaceCacheOnlyIfIntact(t *testing.T) {
	for _, c := range []struct {
		data   []byte
		ranges []string
	}{{content, nil}, {wrong, []string{""}}} {
		h, server := setUp(t, send(content))
		put(t, c.data, os.Getenv("HF_HUB_CACHE"), "models--acme--tiny", "snapshots", "abc", "weights")
		wantFetched(t, h)
		server.wantRequests(t, c.ranges...)
	}
}

func TestNamedFolderNeverDownloads(t *testing.T) {
	h, server := setUp(t, send(content))
	h.Dir = t.TempDir()
	wantFailure(t, h, os.ErrNotExist, filepath.Join(h.Dir, "tiny"))
	put(t, content, h.Dir, "weights")
	wantFetched(t, h)
	put(t, wrong, h.Dir, "tiny", "weights")
	wantFailure(t, h, ErrDamaged, "SHA-256")
	put(t, content, h.Dir, "tiny", "weights")
	wantFetched(t, h)
	server.wantRequests(t)
}

func TestHashesAgainOnlyWhenAFileChanges(t *testing.T) {
	h, _ := setUp(t, http.NotFound)
	h.Dir = t.TempDir()
	write := func(data []byte, modified int64) {
		if err := os.Chtimes(put(t, data, h.Dir, "weights"), time.Time{}, time.Unix(modified, 0)); err != nil {
			t.Fatal(err)
		}
	}
	write(content, 1e9)
	wantFetched(t, h)
	write(wrong, 1e9)
	if _, err := h.Fetch(t.Context(), model); err != nil {
		t.Errorf("a file of the same size and time was hashed again: %v", err)
	}
	write(wrong, 1e9+60)
	wantFailure(t, h, ErrDamaged, "SHA-256")
}

func TestWaitForAnotherDownloadCanEnd(t *testing.T) {
	h, server := setUp(t, send(content))
	other := flock.New(put(t, nil, h.CacheDir, "tiny-abc", "download.lock"))
	if err := other.Lock(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = other.Unlock() }()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := h.Fetch(ctx, model); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	server.wantRequests(t)
}
