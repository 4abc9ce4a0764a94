// Package enginetest opens engines for tests.
package enginetest

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/surface/backends"
	"github.com/rem-rag/remrag/memory"
)

// Config returns the settings of an empty store with a fake embedder and no
// background work. Opening it again reaches the same store.
// It is on the servers that REMRAG_TEST_SERVERS names, and otherwise embedded.
func Config(t testing.TB) engine.Config {
	cfg := Embedded(t)
	Attach(t, WantedServers(t), &cfg)
	return cfg
}

// Embedded is [Config] for a test of the embedded store itself, such as of its files.
func Embedded(t testing.TB) engine.Config {
	return engine.Config{
		Dir:        t.TempDir(),
		Embedder:   embedtest.Hashed("hashed"),
		ShortLived: true,
		Sleep:      engine.Sleep{Every: -1},
		Logger:     slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

// Open opens an engine that is closed when the test ends.
func Open(t testing.TB, cfg engine.Config) *engine.Engine {
	t.Helper()
	e, err := engine.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// New opens an empty store with [Config].
func New(t testing.TB) *engine.Engine { return Open(t, Config(t)) }

// NewPlain is [New] with the plain reader, for a test that must not hang on what a model has learned.
func NewPlain(t testing.TB) *engine.Engine {
	cfg := Config(t)
	cfg.Reader = "plain"
	return Open(t, cfg)
}

// Remember stores messages, waits for their encoding and returns their ids.
func Remember(t testing.TB, e *engine.Engine, messages ...memory.Message) []string {
	t.Helper()
	receipt, err := e.Remember(t.Context(), messages...)
	if err != nil || receipt.Pending > 0 {
		t.Fatalf("Remember = %+v, %v", receipt, err)
	}
	return receipt.IDs
}

// Ask answers a query, which must not fail.
func Ask(t testing.TB, e *engine.Engine, q memory.Query) memory.Answer {
	t.Helper()
	answer, err := e.Query(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// A Clock moves only when it is told to.
type Clock struct {
	mu  sync.Mutex
	now time.Time
}

// NewClock returns a clock that stands at now.
func NewClock(now time.Time) *Clock { return &Clock{now: now} }

// Now is what to give as Config.Clock.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Advance moves the clock on.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

// Servers returns a fresh namespace on these test servers, and removes it when
// the test ends. It skips the test if one of them is not running.
func Servers(t testing.TB, names ...string) backends.URLs {
	t.Helper()
	urls := backends.URLs{Namespace: servertest.Namespace()}
	fields := map[string]*string{
		servertest.Postgres: &urls.Postgres, servertest.Redis: &urls.Redis, servertest.Qdrant: &urls.Qdrant, servertest.Neo4j: &urls.Neo4j,
	}
	for _, name := range names {
		*fields[name] = servertest.URL(t, name)
	}
	if urls.Postgres != "" {
		servertest.Record(t, urls.Namespace)
	}
	// Redis's keys expire by themselves.
	var cfg engine.Config
	Attach(t, urls, &cfg)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		for _, index := range []interface{ Destroy(context.Context) error }{cfg.Vectors, cfg.Graph} {
			if index == nil {
				continue
			}
			if err := index.Destroy(ctx); err != nil {
				t.Error(err)
			}
		}
	})
	return urls
}

// WantedServers is [Servers] for those that REMRAG_TEST_SERVERS names, if any.
func WantedServers(t testing.TB) backends.URLs {
	return Servers(t, each.Where(servertest.All, servertest.Wanted)...)
}

// Attach gives cfg its own clients of these servers, which are closed when the test ends.
func Attach(t testing.TB, urls backends.URLs, cfg *engine.Config) {
	t.Helper()
	release, err := urls.Attach(cfg)
	if err != nil {
		t.Fatal(err)
	}
	// A busy machine must not look like an outage.
	cfg.ServerTimeout = time.Minute
	t.Cleanup(func() {
		if err := release(); err != nil {
			t.Error(err)
		}
	})
}
