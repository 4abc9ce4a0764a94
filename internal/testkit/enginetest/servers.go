package enginetest

import (
	"context"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/surface/backends"
)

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
	var wanted []string
	for _, name := range servertest.All {
		if servertest.Wanted(name) {
			wanted = append(wanted, name)
		}
	}
	return Servers(t, wanted...)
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
