// Package neo4j answers the graph walk from Neo4j 5.24 or later. Give a
// [Server] to the engine as Config.Graph.
//
// An entity is a node labelled RemragEntity and with the namespace. Each
// relation that a message states is a STATES relationship. Every key starts
// with the namespace and the user, and every value is a parameter.
package neo4j

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/neo4j/neo4j-go-driver/v5/neo4j"
	"github.com/neo4j/neo4j-go-driver/v5/neo4j/config"
	"github.com/neo4j/neo4j-go-driver/v5/neo4j/notifications"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/servers"
	"github.com/rem-rag/remrag/memory"
)

// A Server is a graphmem.Server.
type Server struct {
	driver    neo4j.DriverWithContext
	database  string
	namespace string
}

// New reads a URL such as bolt://user:password@host:7687, or bolt+s:// for TLS,
// or neo4j:// for a cluster. A path names the database. It connects on first
// use. A blank namespace is "remrag".
func New(address, namespace string) (*Server, error) {
	namespace, err := servers.Namespace(namespace)
	if err != nil {
		return nil, err
	}
	u, err := servers.ParseURL("neo4j-url", address, "bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc")
	if err != nil {
		return nil, err
	}
	auth := neo4j.NoAuth()
	if password, ok := u.User.Password(); ok {
		auth = neo4j.BasicAuth(u.User.Username(), password, "")
	}
	target := url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: u.RawQuery}
	driver, err := neo4j.NewDriverWithContext(target.String(), auth, func(c *config.Config) {
		c.MaxConnectionPoolSize = 32
		c.ConnectionLivenessCheckTimeout = 5 * time.Second
		c.NotificationsMinSeverity = notifications.DisabledLevel
		c.TelemetryDisabled = true
	})
	if err != nil {
		return nil, servers.BadURL("neo4j-url", "bolt")
	}
	return &Server{driver: driver, database: strings.Trim(u.Path, "/"), namespace: namespace}, nil
}

// Close closes the connections. Close the engine first.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return s.driver.Close(ctx)
}

type params = map[string]any

// session goes to the leader even to read, since the outbox's cursor says nothing of a follower.
func (s *Server) session(ctx context.Context) neo4j.SessionWithContext {
	return s.driver.NewSession(ctx, neo4j.SessionConfig{DatabaseName: s.database})
}

// A statement that collides with another transaction, by a deadlock or by reading what
// that one deletes, is rolled back and can be run again.
var untilSettled = retrypolicy.NewBuilder[any]().
	HandleIf(func(_ any, err error) bool {
		failure, answered := errors.AsType[*neo4j.Neo4jError](err)
		return answered && (failure.IsRetriableTransient() && failure.Category() == "Transaction" || failure.Title() == "EntityNotFound")
	}).
	WithMaxAttempts(5).WithBackoff(10*time.Millisecond, 200*time.Millisecond).WithJitterFactor(0.5).ReturnLastFailure().Build()

func settle(ctx context.Context, attempt func() error) error {
	return explain(failsafe.With(untilSettled).WithContext(ctx).Run(attempt))
}

// run runs one statement, and once it has succeeded calls fn, if set, for each row.
func (s *Server) run(ctx context.Context, cypher string, values params, fn func(row []any)) error {
	var rows [][]any
	err := settle(ctx, func() error {
		rows = nil
		return s.stream(ctx, cypher, values, func(row []any) { rows = append(rows, row) })
	})
	for i := 0; err == nil && fn != nil && i < len(rows); i++ {
		fn(rows[i])
	}
	return err
}

// stream runs one statement once, and calls fn for each row as it arrives.
func (s *Server) stream(ctx context.Context, cypher string, values params, fn func(row []any)) error {
	session := s.session(ctx)
	defer session.Close(ctx)
	result, err := session.Run(ctx, cypher, values)
	if err != nil {
		return err
	}
	for result.Next(ctx) {
		fn(result.Record().Values)
	}
	return result.Err()
}

// write runs statements in one transaction. Its commit is a request of its
// own, so a write that was given up on cannot land later.
func (s *Server) write(ctx context.Context, values params, statements ...string) error {
	return settle(ctx, func() error {
		session := s.session(ctx)
		defer session.Close(ctx)
		tx, err := session.BeginTransaction(ctx)
		if err != nil {
			return err
		}
		for _, cypher := range statements {
			if _, err := tx.Run(ctx, cypher, values); err != nil {
				return err
			}
		}
		return tx.Commit(ctx)
	})
}

// Exists looks for the node that Create leaves.
func (s *Server) Exists(ctx context.Context) (exists bool, err error) {
	err = s.run(ctx, `MATCH (n:RemragStore {namespace: $namespace}) RETURN 1`, params{"namespace": s.namespace}, func([]any) { exists = true })
	return exists, err
}

var schema = []string{
	`CREATE CONSTRAINT remrag_store IF NOT EXISTS FOR (n:RemragStore) REQUIRE n.namespace IS UNIQUE`,
	`CREATE CONSTRAINT remrag_entity IF NOT EXISTS FOR (e:RemragEntity) REQUIRE e.uid IS UNIQUE`,
	`CREATE INDEX remrag_entity_id IF NOT EXISTS FOR (e:RemragEntity) ON (e.id)`,
	`CREATE INDEX remrag_entity_named IF NOT EXISTS FOR (e:RemragEntity) ON (e.named_by)`,
	`CREATE INDEX remrag_source IF NOT EXISTS FOR ()-[r:STATES]-() ON (r.source)`,
}

// Create makes the constraints and indexes, which all namespaces share.
func (s *Server) Create(ctx context.Context) error {
	for _, cypher := range schema {
		// Two namespaces that start together collide even with IF NOT EXISTS.
		if s.run(ctx, cypher, nil, nil) != nil {
			if err := s.run(ctx, cypher, nil, nil); err != nil {
				return err
			}
		}
	}
	if err := s.run(ctx, `CALL db.awaitIndexes()`, nil, nil); err != nil {
		return err
	}
	// The server compiles a statement on first use, which no query should wait for.
	nobody := graph{s, 0}
	_, lookupErr := nobody.Lookup(ctx, memory.Filter{}, []string{"warm"}, 1)
	_, hopErr := nobody.Neighbours(ctx, memory.Filter{}, warmHops)
	if err := errors.Join(lookupErr, hopErr); err != nil {
		return err
	}
	return s.write(ctx, params{"namespace": s.namespace}, `MERGE (:RemragStore {namespace: $namespace})`)
}

// Destroy removes the namespace's nodes.
func (s *Server) Destroy(ctx context.Context) error {
	if err := s.write(ctx, params{"namespace": s.namespace}, `MATCH (n:RemragStore {namespace: $namespace}) DELETE n`); err != nil {
		return err
	}
	return s.removeAll(ctx, s.namespace+":")
}

// removeAll deletes in batches, since one transaction could outgrow the server's heap.
func (s *Server) removeAll(ctx context.Context, prefix string) error {
	return each.Try([]string{
		`MATCH ()-[r:STATES]->() WHERE r.source STARTS WITH $prefix CALL (r) { DELETE r } IN TRANSACTIONS OF 5000 ROWS`,
		`MATCH (e:RemragEntity) WHERE e.uid STARTS WITH $prefix CALL (e) { DETACH DELETE e } IN TRANSACTIONS OF 5000 ROWS`,
	}, func(cypher string) error { return s.run(ctx, cypher, params{"prefix": prefix}, nil) })
}

func explain(err error) error {
	failure, answered := errors.AsType[*neo4j.Neo4jError](err)
	switch {
	case err == nil:
		return nil
	case !answered:
		return servers.Unreachable("Neo4j", err)
	case failure.HasSecurityCode():
		return servers.Refused("Neo4j")
	case failure.Classification() != "ClientError" || failure.Category() == "Database" || failure.Category() == "Cluster":
		return servers.Unreachable("Neo4j", errors.New(failure.Code))
	}
	// The server's message may quote a name from a memory.
	return fmt.Errorf("a request to Neo4j was refused with %s; check that it is version 5.24 or later, and see its log", failure.Code)
}
