package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the cgo-free driver
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// sqliteReaders is how many transactions may read at once. Their connections are opened as needed.
const sqliteReaders = 16

type sqlite struct {
	dir     string
	readDB  *sql.DB
	readers chan struct{} // one for each that is at work
	idle    chan *sqliteConn

	// unwritable says why the store was opened for reading only, and access holds the parameters for that.
	// frozen is the stamp of its files if they are read without locks.
	unwritable     error
	access, frozen string

	writeDB *sql.DB
	writer  *sqliteConn
	jobs    chan *writeJob
	stopped chan struct{}
	// waiting counts the callers inside a write, and crowd is what it was after the last commit.
	waiting atomic.Int64
	crowd   int
	// present is shared by all processes that have the store open. For the others, see [sqlite.lock].
	present, queueLock, writeLock *flock.Flock
	// wiped is how far this process has wiped the log's pages.
	wiped logPlace
}

func (s *sqlite) read(ctx context.Context, fn func(*Tx) error) (err error) {
	select {
	case s.readers <- struct{}{}:
		defer func() { <-s.readers }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var conn *sqliteConn
	select {
	case conn = <-s.idle:
	default:
		if conn, err = s.newConn(ctx, s.readDB); err != nil {
			return explainSQLite(s.dir, err)
		}
	}
	defer func() { s.idle <- conn }()
	if err := conn.run("BEGIN"); err != nil {
		return err
	}
	defer conn.rollback()
	err = fn(conn.tx(ctx))
	return cmp.Or(s.checkFrozen(), err)
}

// probeBytes is about what a small write adds to the log.
const probeBytes = 64 << 10

// checkRoom tries the store's disk, without waiting for the writer.
func (s *sqlite) checkRoom() error {
	if s.unwritable != nil {
		return s.unwritable
	}
	f, err := os.CreateTemp(s.lockFile(""), "probe-")
	if err == nil {
		_, err = f.Write(make([]byte, probeBytes))
		err = errors.Join(err, f.Close(), os.Remove(f.Name()))
	}
	return explainSQLite(s.dir, err)
}

// lockFileNameLength bounds the number of lock files. Names that share one exclude each other.
const lockFileNameLength = 2

func (s *sqlite) tryLock(_ context.Context, name string) (func(), error) {
	if s.unwritable != nil {
		return nil, s.unwritable
	}
	file := strings.TrimPrefix(ids.Derive("", name), "_")[:lockFileNameLength]
	lock := flock.New(s.lockFile(file))
	held, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("take a lock: %w", explainSQLite(s.dir, err))
	}
	if !held {
		return nil, nil
	}
	return func() { _ = lock.Close() }, nil
}

func (s *sqlite) close() error {
	var errs []error
	for len(s.idle) > 0 {
		errs = append(errs, (<-s.idle).close())
	}
	if errs = append(errs, s.readDB.Close()); s.unwritable != nil {
		return errors.Join(errs...)
	}
	close(s.jobs)
	<-s.stopped
	// SQLite moves the log into the file when the last process leaves.
	errs = append(errs, s.present.Unlock())
	if last, _ := s.present.TryLock(); last && s.wipeLog() != nil {
		s.distrustPages()
	}
	return errors.Join(append(errs, s.writer.close(), s.writeDB.Close(), s.present.Close())...)
}

// maxPrepared bounds a connection's cache of compiled statements.
const maxPrepared = 256

// A sqliteConn is one connection with its compiled statements.
type sqliteConn struct {
	dir      string
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func (s *sqlite) newConn(ctx context.Context, db *sql.DB) (*sqliteConn, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if s.frozen != "" {
		// Without locks it would take itself for the last, and delete a log that another process has begun to use.
		err = conn.Raw(func(raw any) error {
			_, err := raw.(driver.FileControl).FileControlPersistWAL("main", 1)
			return err
		})
	}
	return &sqliteConn{dir: s.dir, conn: conn, prepared: map[string]*sql.Stmt{}}, err
}

// tx drops ctx's deadline: interrupting one statement would roll back the
// other writes that share its commit.
func (c *sqliteConn) tx(ctx context.Context) *Tx {
	return &Tx{ctx: context.WithoutCancel(ctx), session: c}
}

func (c *sqliteConn) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := c.prepared[query]; ok {
		return stmt, nil
	}
	if len(c.prepared) >= maxPrepared {
		c.dropPrepared()
	}
	stmt, err := c.conn.PrepareContext(ctx, query)
	if err == nil {
		c.prepared[query] = stmt
	}
	return stmt, err
}

func (c *sqliteConn) dropPrepared() {
	for _, stmt := range c.prepared {
		_ = stmt.Close() // repeats the statement's last error, which was reported then
	}
	clear(c.prepared)
}

func (c *sqliteConn) exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	stmt, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args...)
}

func (c *sqliteConn) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	stmt, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args...)
}

func (c *sqliteConn) scan(rows *sql.Rows, dest []any) error { return rows.Scan(dest...) }

func (c *sqliteConn) explain(err error) error { return explainSQLite(c.dir, err) }

func (c *sqliteConn) run(statement string) error {
	if _, err := c.exec(context.Background(), statement, nil); err != nil {
		return c.explain(err)
	}
	return nil
}

// rollback can only fail if SQLite has already rolled back by itself.
func (c *sqliteConn) rollback() { _ = c.run("ROLLBACK") }

func (c *sqliteConn) close() error {
	c.dropPrepared()
	return c.conn.Close()
}

var (
	// errUnwritable marks the faults that may leave a store fit to be read.
	errUnwritable = fmt.Errorf("%w", memory.ErrUnavailable)
	errBusy       = errors.New("the write lock is taken")
)

// explainSQLite names the cause and the next step for faults of the machine.
func explainSQLite(dir string, err error) error {
	code := 0
	if e, ok := errors.AsType[*driver.Error](err); ok {
		code = e.Code() & 0xff
	}
	kind := memory.ErrUnavailable
	var advice string
	switch {
	case code == codes.SQLITE_FULL || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG):
		kind, advice = errUnwritable, "the disk is full; free some space and try again"
	case code == codes.SQLITE_READONLY || code == codes.SQLITE_CANTOPEN || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		kind, advice = errUnwritable, "the folder cannot be written; fix its permissions, or set REMRAG_DATA to another"
	case errors.Is(err, syscall.ENOTDIR):
		advice = "this is not a folder; set REMRAG_DATA to one"
	case code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB:
		advice = "the database is damaged; restore a backup, or recover it with sqlite3's .recover"
	case code == codes.SQLITE_IOERR:
		kind, advice = errUnwritable, "the disk failed or is full; check it and try again"
	case code == codes.SQLITE_BUSY || errors.Is(err, errBusy):
		advice = "another process has been writing for over a minute; try again"
	default:
		return err
	}
	return fmt.Errorf("store %s is %w: %s (%w)", dir, kind, advice, err)
}
