// Package backends turns the URLs of servers into an engine's back ends. It is
// the one place that links all four drivers.
package backends

import (
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/redis/go-redis/v9/logging"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/episodic/postgres"
	"github.com/rem-rag/remrag/graphmem/neo4j"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/semantic/qdrant"
	"github.com/rem-rag/remrag/working/redis"
)

// URLs names the servers. A layer whose URL is blank stays embedded.
type URLs struct {
	Postgres, Redis, Qdrant, Neo4j string
	Namespace                      string
}

// OrCompose fills each blank URL with the address that compose.yaml publishes.
func (u URLs) OrCompose() URLs {
	u.Postgres = cmp.Or(u.Postgres, "postgres://remrag:remrag-local@127.0.0.1:5432/remrag?sslmode=disable")
	u.Redis = cmp.Or(u.Redis, "redis://:remrag-local@127.0.0.1:6379/0")
	u.Qdrant = cmp.Or(u.Qdrant, "http://:remrag-local@127.0.0.1:6334")
	u.Neo4j = cmp.Or(u.Neo4j, "bolt://neo4j:remrag-local@127.0.0.1:7687")
	return u
}

// The engine reports every failure, which go-redis would print a second time.
var quietRedis = sync.OnceFunc(logging.Disable)

// Attach sets cfg's back ends, without connecting yet. Call release once the
// engine is closed.
func (u URLs) Attach(cfg *engine.Config) (release func() error, err error) {
	var clients []io.Closer
	release = func() error { return errors.Join(each.Map(clients, io.Closer.Close)...) }
	if u.Postgres != "" {
		if cfg.Record, err = postgres.New(u.Postgres, u.Namespace); err != nil {
			return nil, err
		}
	}
	if u.Redis != "" {
		quietRedis()
		store, err := redis.New(u.Redis, u.Namespace)
		if err != nil {
			return nil, err
		}
		cfg.Working, clients = store, append(clients, store)
	}
	if u.Qdrant != "" {
		index, err := qdrant.New(u.Qdrant, u.Namespace)
		if err != nil {
			return nil, errors.Join(err, release())
		}
		cfg.Vectors, clients = index, append(clients, index)
	}
	if u.Neo4j != "" {
		server, err := neo4j.New(u.Neo4j, u.Namespace)
		if err != nil {
			return nil, errors.Join(err, release())
		}
		cfg.Graph, clients = server, append(clients, server)
	}
	return release, nil
}
