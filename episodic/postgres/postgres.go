// Package postgres keeps the record in PostgreSQL, where several processes on
// several machines can share it. Give a [Server] to the engine as Config.Record.
package postgres

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/rem-rag/remrag/internal/store/servers"
	"github.com/rem-rag/remrag/memory"
)

const (
	defaultConnections = 16
	connectTimeout     = 5 * time.Second
)

// A Server is the address of a record. It holds no connection: each engine
// that is given it opens and closes its own.
type Server struct {
	connector   driver.Connector
	schema      string
	connections int
	timeout     time.Duration
	// settings are given to each session once it has begun.
	settings map[string]string
	// keepsSessions is set once a connection has been seen to have a session of its own.
	keepsSessions atomic.Bool
}

// New reads a URL such as postgres://user:password@host:5432/database?sslmode=verify-full.
// It takes most of libpq's parameters, the server's own settings, and pool_max_conns,
// which defaults to 16. It may name a pooler that works in session mode. The record
// lives in the schema named namespace, or "remrag" if that is blank.
func New(url, namespace string) (*Server, error) {
	schema, err := servers.Namespace(namespace)
	if err != nil {
		return nil, err
	}
	cfg, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, memory.Errorf(memory.ErrInvalid, "postgres-url", "it cannot be read, or a file that it names cannot; "+
			"write it as postgres://user:password@host:port/database, with special characters percent-encoded")
	}
	params := cfg.RuntimeParams
	connections, err := strconv.Atoi(cmp.Or(params["pool_max_conns"], strconv.Itoa(defaultConnections)))
	if err != nil || connections < 1 {
		return nil, memory.Errorf(memory.ErrInvalid, "postgres-url", "its pool_max_conns is not a positive number; correct it or leave it out")
	}
	delete(params, "pool_max_conns")
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, connectTimeout)
	if err := takeClientParameters(&cfg.Config); err != nil {
		return nil, err
	}
	s := &Server{schema: schema, connections: connections, timeout: cfg.ConnectTimeout, settings: takeSettings(params, schema)}
	// BEGIN already tests a pooled connection.
	noPing := stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return false })
	s.connector = stdlib.GetConnector(*cfg, noPing, stdlib.OptionAfterConnect(s.setUp))
	return s, nil
}

// Connect opens a connection whose search path is the schema.
func (s *Server) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := s.connector.Connect(ctx)
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = failure.Unwrap() // the wrapper names the account
	}
	return conn, err
}

// Driver returns pgx's driver.
func (s *Server) Driver() driver.Driver { return s.connector.Driver() }

// Schema returns the name of the record's schema.
func (s *Server) Schema() string { return s.schema }

// Connections returns how many transactions one engine may run at once.
func (s *Server) Connections() int { return s.connections }
