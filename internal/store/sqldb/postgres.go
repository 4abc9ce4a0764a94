package sqldb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
	"golang.org/x/sync/singleflight"

	"github.com/rem-rag/remrag/internal/store/servers"
	"github.com/rem-rag/remrag/memory"
)

const (
	// A transaction has no time limit of its own, since some cover the whole
	// store. Once it has run for probeAfter, it lasts only while the server
	// answers a new connection within probeWait.
	probeAfter = time.Second
	probeWait  = 4 * time.Second

	beginRead = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
	// Writers of one user queue on that user's row. The timeout frees it if this process hangs.
	beginWrite = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'`
)

var errNoAnswer = errors.New("it does not answer")

type postgres struct {
	connector   driver.Connector
	schema      string
	connections int
	pool        *sql.DB
	probes      singleflight.Group
	locks       advisoryLocks
}

// OpenPostgres opens the store in a schema, creating or migrating it as needed.
// connector must put that schema on the search path.
func OpenPostgres(ctx context.Context, connector driver.Connector, schema string, connections int) (*DB, error) {
	p := &postgres{connector: connector, schema: schema, connections: connections, pool: sql.OpenDB(connector)}
	p.pool.SetMaxOpenConns(connections)
	p.pool.SetMaxIdleConns(connections)
	p.pool.SetConnMaxIdleTime(5 * time.Minute)
	p.locks.pool = sql.OpenDB(connector)
	if err := p.watched(ctx, p.prepareSchema); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return newDB(p, connections, connections), nil
}

// prepareSchema brings the schema to the current format, one process at a time.
func (p *postgres) prepareSchema(ctx context.Context) error {
	const countTable = `SELECT COUNT(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = '` + versionTable + `'`
	var applied []int64
	exists, err := p.findSchema(ctx, p.pool)
	if exists {
		applied, err = appliedMigrations(ctx, p.pool, countTable)
	}
	if err != nil || len(applied) == len(migrationList()) {
		return explainPostgres(err)
	}
	// One connection both holds the lock and migrates, so neither outlives the other.
	db := sql.OpenDB(p.connector)
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, p.lockKey("migrate")); err != nil {
		return explainPostgres(err)
	}
	// An account that was given its schema need not be allowed to create one.
	if exists, err = p.findSchema(ctx, db); err == nil && !exists {
		if _, err = db.ExecContext(ctx, `CREATE SCHEMA `+quoteName(p.schema)); err == nil {
			_, err = p.findSchema(ctx, db)
		}
	}
	if err == nil {
		applied, err = appliedMigrations(ctx, db, countTable)
	}
	if err == nil {
		err = migrate(ctx, db, goose.DialectPostgres, applied)
	}
	return explainPostgres(err)
}

// findSchema reports whether the schema exists. It fails if statements would yet go to another.
func (p *postgres) findSchema(ctx context.Context, db *sql.DB) (exists bool, err error) {
	var current string
	err = db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = $1), COALESCE(current_schema(), '')`, p.schema).Scan(&exists, &current)
	if err == nil && exists && current != p.schema {
		return false, memory.Errorf(memory.ErrConflict, "namespace",
			"connections use the schema %q, not %q; let the account use that one, and set any pooler to session mode", current, p.schema)
	}
	return exists, err
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// watched runs fn, and interrupts it if the server stops answering.
func (p *postgres) watched(ctx context.Context, fn func(context.Context) error) error {
	watch, stop := servers.Watch(ctx, probeAfter, p.probe)
	defer stop()
	err := fn(watch)
	switch {
	case !errors.Is(err, memory.ErrUnavailable) && !errors.Is(err, context.Canceled):
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case watch.Err() != nil:
		return explainPostgres(context.Cause(watch))
	}
	return err
}

// probe fails if the server does not answer a new connection. A refusal is an answer.
func (p *postgres) probe(ctx context.Context) error {
	result := p.probes.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), probeWait)
		defer cancel()
		conn, err := p.connector.Connect(ctx)
		switch {
		case err == nil:
			_ = conn.Close() // it has served its purpose
		case sqlState(err) == "":
			return nil, errNoAnswer
		}
		return nil, nil
	})
	select {
	case r := <-result:
		return r.Err
	case <-ctx.Done():
		return nil
	}
}

func (p *postgres) read(ctx context.Context, fn func(*Tx) error) error {
	return p.transact(ctx, beginRead, fn)
}

func (p *postgres) write(ctx context.Context, fn func(*Tx) error) error {
	return p.transact(ctx, beginWrite, func(tx *Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		return tx.session.(*postgresConn).commit(tx.ctx)
	})
}

// transact rolls back whatever fn has not committed.
func (p *postgres) transact(ctx context.Context, begin string, fn func(*Tx) error) error {
	return p.watched(ctx, func(ctx context.Context) error {
		// Whatever has become of the session's search path, no statement reaches another namespace.
		conn, err := p.begin(ctx, begin+`; SET LOCAL search_path = `+quoteName(p.schema))
		if err != nil {
			return explainPostgres(err)
		}
		defer conn.release(ctx)
		return fn(&Tx{ctx: ctx, session: conn, postgres: true})
	})
}

// begin starts a transaction, passing over pooled connections that have died.
func (p *postgres) begin(ctx context.Context, statement string) (*postgresConn, error) {
	for attempt := 0; ; attempt++ {
		conn, err := p.pool.Conn(ctx)
		if err != nil {
			return nil, err
		}
		if err = runBriefly(ctx, conn, statement); err == nil {
			return &postgresConn{conn: conn}, nil
		}
		discard(conn)
		if attempt == p.connections || sqlState(err) != "" && !isOutage(sqlState(err)) {
			return nil, err
		}
	}
}

// runBriefly runs a statement that a live connection answers at once.
func runBriefly(ctx context.Context, conn *sql.Conn, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, probeWait)
	defer cancel()
	_, err := conn.ExecContext(ctx, statement)
	return err
}

// discard closes a connection instead of returning it to its pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

func (p *postgres) close() error { return errors.Join(p.locks.close(), p.pool.Close()) }

// sqlState returns the code of an error that the server sent, or "".
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// isOutage reports whether a code means that the session was ended.
func isOutage(state string) bool {
	return strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57") || state == "25P03"
}

// protocolViolation is the code that PgBouncer gives all of its own errors.
const protocolViolation = "08P01"

var pooledLoginFailure = regexp.MustCompile(`authentication failed|no such user`)

// explainPostgres names the cause and the next step for faults of the server or the network.
func explainPostgres(err error) error {
	advice := "check that it runs, and that REMRAG_POSTGRES_URL names it"
	switch state := sqlState(err); {
	case err == nil || errors.Is(err, memory.ErrConflict):
		return err
	case strings.HasPrefix(state, "28"), state == protocolViolation && pooledLoginFailure.MatchString(err.Error()):
		// The server's message names the account.
		return fmt.Errorf("PostgreSQL is %w: it refused the credentials; check REMRAG_POSTGRES_URL", memory.ErrUnavailable)
	case state == protocolViolation:
		advice = "it, or a pooler before it, refused the connection; check REMRAG_POSTGRES_URL and the pooler's log"
	case state == "" && !isNetworkFault(err):
		return err
	case state == "" || isOutage(state):
	case state == "3D000":
		advice = "create the database that REMRAG_POSTGRES_URL names"
	case state == "42501":
		advice = "let the account create a schema, or make it the owner of the one that REMRAG_NAMESPACE names"
	case state == "25006":
		advice = "it is read-only; point REMRAG_POSTGRES_URL at the primary"
	case strings.HasPrefix(state, "40"):
		advice = "this write collided with another and nothing of it was stored; try again"
	case strings.HasPrefix(state, "53") || strings.HasPrefix(state, "58"):
		advice = "it is short of connections, memory or disk; free some and try again"
	default:
		return err
	}
	return fmt.Errorf("PostgreSQL is %w: %s (%s)", memory.ErrUnavailable, advice, strings.Join(strings.Fields(err.Error()), " "))
}

// advisoryLocks holds all of a process's locks on one connection, so that they
// take nothing from the pool, and end with the process. If the connection is
// lost, so are they: a lock spares duplicate work, and no write relies on it.
type advisoryLocks struct {
	pool *sql.DB

	mu   sync.Mutex
	conn *sql.Conn
}

// lockKey includes the schema, since advisory locks belong to the whole database.
func (p *postgres) lockKey(name string) int64 {
	sum := sha256.Sum256([]byte(p.schema + "\x00" + name))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func (p *postgres) tryLock(ctx context.Context, name string) (unlock func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l, key := &p.locks, p.lockKey(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	stale := l.conn != nil
	held, err := l.ask(`SELECT pg_try_advisory_lock($1)`, key)
	if err != nil && stale {
		held, err = l.ask(`SELECT pg_try_advisory_lock($1)`, key)
	}
	if err != nil || !held {
		return nil, explainPostgres(err)
	}
	holder := l.conn
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.conn == holder {
			_, _ = l.ask(`SELECT pg_advisory_unlock($1)`, key) // a failure closes the connection, which unlocks too
		}
	}, nil
}

// ask takes no context: one caller's cancellation would end everyone's locks.
func (l *advisoryLocks) ask(query string, key int64) (yes bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), probeWait)
	defer cancel()
	if l.conn == nil {
		if l.conn, err = l.pool.Conn(ctx); err != nil {
			return false, err
		}
	}
	if err = l.conn.QueryRowContext(ctx, query, key).Scan(&yes); err != nil {
		discard(l.conn)
		l.conn = nil
	}
	return yes, err
}

func (l *advisoryLocks) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		discard(l.conn)
		l.conn = nil
	}
	return l.pool.Close()
}
