// Package sqldb is the record: one SQL database, SQLite or PostgreSQL, behind
// one small transaction API. Queries use ? for arguments on both.
package sqldb

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/memory"
)

// ErrClosed is returned by a DB that has been closed.
var ErrClosed = memory.Errorf(memory.ErrUnavailable, "store", "it is closed; open it again")

// backend is what differs between the two databases.
type backend interface {
	read(ctx context.Context, fn func(*Tx) error) error
	write(ctx context.Context, fn func(*Tx) error) error
	// tryLock excludes other processes, and is released if this one dies.
	tryLock(ctx context.Context, name string) (unlock func(), err error)
	close() error
}

// A DB is an open record. It is safe for concurrent use.
type DB struct {
	backend backend
	locks   sync.Map // the names that this process holds
	// These have a place for each transaction that may take long.
	longReads, longWrites chan struct{}
	// proven is set while no write has failed for the store's fault since one was tried for [DB.Writable].
	proven atomic.Bool

	mu     sync.Mutex
	closed bool
	active sync.WaitGroup
}

// newDB takes a back end that can run this many reads, and this many writes, at once.
func newDB(b backend, reads, writes int) *DB {
	return &DB{backend: b, longReads: make(chan struct{}, max(1, reads/2)), longWrites: make(chan struct{}, max(1, writes/4))}
}

// Read runs fn on a consistent snapshot. It never waits for a writer. Its
// connection is shared, so fn must not wait for a model, a server or a client.
func (db *DB) Read(ctx context.Context, fn func(*Tx) error) error {
	return db.use(func() error { return db.backend.read(ctx, fn) })
}

// ReadLong is [DB.Read] for work that grows with the store. Such reads leave half of the connections to the rest.
func (db *DB) ReadLong(ctx context.Context, fn func(*Tx) error) error {
	return inPlace(ctx, db.longReads, func() error { return db.Read(ctx, fn) })
}

// WriteLong is [DB.Write] for a step of bulk work. Such steps queue apart, so another write waits for one of them at most.
func (db *DB) WriteLong(ctx context.Context, fn func(*Tx) error) error {
	return inPlace(ctx, db.longWrites, func() error { return db.Write(ctx, fn) })
}

func inPlace(ctx context.Context, places chan struct{}, fn func() error) error {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
		return fn()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Write runs fn in a transaction, and returns nil only once that is committed
// and synced. If fn fails, nothing of it stays. Other writers wait meanwhile,
// so fn must be short and must not call Read or Write.
func (db *DB) Write(ctx context.Context, fn func(*Tx) error) error {
	err := db.use(func() error { return db.backend.write(ctx, fn) })
	if errors.Is(err, memory.ErrUnavailable) {
		db.proven.Store(false)
	}
	return err
}

// Writable returns the error that a write would now meet. It writes to the
// database only at first and after a failure, and waits at most a second for that.
func (db *DB) Writable(ctx context.Context) error {
	if s, ok := db.backend.(*sqlite); ok {
		if err := s.checkRoom(); err != nil {
			return err
		}
	}
	if db.proven.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := db.Write(ctx, func(tx *Tx) error {
		return cmp.Or(SetSetting(tx, "probe", strings.Repeat(".", 4*probeBytes)), dropSetting(tx, "probe"))
	})
	if db.proven.Store(err == nil); ctx.Err() != nil {
		return nil // it is busy, which is no fault
	}
	return err
}

// Read is [DB.Read] for a function that has a result.
func Read[T any](ctx context.Context, db *DB, fn func(*Tx) (T, error)) (T, error) {
	return result(ctx, db.Read, fn)
}

// Write is [DB.Write] for a function that has a result.
func Write[T any](ctx context.Context, db *DB, fn func(*Tx) (T, error)) (T, error) {
	return result(ctx, db.Write, fn)
}

func result[T any](ctx context.Context, transact func(context.Context, func(*Tx) error) error, fn func(*Tx) (T, error)) (v T, err error) {
	err = transact(ctx, func(tx *Tx) (err error) {
		v, err = fn(tx)
		return err
	})
	return v, err
}

// TryLock takes a named lock that excludes every other holder, in any process.
// unlock is nil if someone holds it.
func (db *DB) TryLock(ctx context.Context, name string) (unlock func(), err error) {
	if _, held := db.locks.LoadOrStore(name, true); held {
		return nil, nil
	}
	var release func()
	err = db.use(func() (err error) {
		release, err = db.backend.tryLock(ctx, name)
		return err
	})
	if release == nil {
		db.locks.Delete(name)
		return nil, err
	}
	return func() {
		release()
		db.locks.Delete(name)
	}, nil
}

// Lock is [DB.TryLock] for a caller who waits until the lock is free.
func (db *DB) Lock(ctx context.Context, name string) (unlock func(), err error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if unlock, err = db.TryLock(ctx, name); unlock != nil || err != nil {
			return unlock, err
		}
		if err := background.Pause(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// Close waits for running transactions, and closes the database.
func (db *DB) Close() error {
	db.mu.Lock()
	wasClosed := db.closed
	db.closed = true
	db.mu.Unlock()
	if wasClosed {
		return nil
	}
	db.active.Wait()
	return db.backend.close()
}

func (db *DB) use(fn func() error) error {
	db.mu.Lock()
	if db.closed {
		db.mu.Unlock()
		return ErrClosed
	}
	db.active.Add(1)
	db.mu.Unlock()
	defer db.active.Done()
	return fn()
}

// Setting returns a value that belongs to the whole store, or "".
func Setting(tx *Tx, name string) (string, error) {
	return Optional[string](tx, `SELECT value FROM settings WHERE name = ?`, name)
}

// SetSetting stores a value that belongs to the whole store.
func SetSetting(tx *Tx, name, value string) error {
	return tx.Exec(`INSERT INTO settings (name, value) VALUES (?, ?)
		ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, value)
}

func dropSetting(tx *Tx, name string) error {
	return tx.Exec(`DELETE FROM settings WHERE name = ?`, name)
}

// ModelSetting names the model that made the store's vectors.
const ModelSetting = "model"
