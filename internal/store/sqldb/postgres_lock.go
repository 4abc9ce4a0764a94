package sqldb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"sync"
)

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
