package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the cgo-free driver
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// FileName is the database's name within its folder.
const FileName = "remrag.db"

type sqlite struct {
	dir     string
	readDB  *sql.DB
	readers chan *sqliteConn // nil entries are opened on first use
	writeDB *sql.DB
	writer  *sqliteConn
	jobs    chan *writeJob
	stopped chan struct{}
	// waiting counts the callers inside a write, and crowd is what it was after the last commit.
	waiting atomic.Int64
	crowd   int
}

// OpenSQLite opens the store in dir, creating or migrating it as needed.
func OpenSQLite(ctx context.Context, dir string) (*DB, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &sqlite{dir: dir, jobs: make(chan *writeJob), stopped: make(chan struct{})}
	if err := s.open(ctx); err != nil {
		return nil, explainSQLite(dir, err)
	}
	go s.commitLoop()
	return &DB{backend: s}, nil
}

func (s *sqlite) open(ctx context.Context) (err error) {
	if err := os.MkdirAll(filepath.Join(s.dir, "locks"), 0o700); err != nil {
		return err
	}
	if err := s.prepareFile(ctx); err != nil {
		return err
	}
	if s.writeDB, err = s.connect(writePragmas...); err != nil {
		return err
	}
	if s.readDB, err = s.connect("query_only(1)", "cache_size(-1000)"); err == nil {
		s.writer, err = newSQLiteConn(ctx, s.writeDB, s.dir)
	}
	if err != nil {
		return errors.Join(err, s.writeDB.Close())
	}
	s.readers = make(chan *sqliteConn, max(4, runtime.NumCPU()))
	for range cap(s.readers) {
		s.readers <- nil
	}
	return nil
}

var writePragmas = []string{
	"synchronous(FULL)", "foreign_keys(1)", "secure_delete(1)", "temp_store(MEMORY)",
	"cache_size(-8000)", "wal_autocheckpoint(2000)", "journal_size_limit(8388608)",
}

func (s *sqlite) connect(pragmas ...string) (*sql.DB, error) {
	path := filepath.ToSlash(filepath.Join(s.dir, FileName))
	dsn := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(path, "/"),
		RawQuery: url.Values{"_pragma": append([]string{"busy_timeout(60000)"}, pragmas...)}.Encode(),
	}
	return sql.Open("sqlite", dsn.String())
}

// prepareFile brings the file to the current format, one process at a time.
func (s *sqlite) prepareFile(ctx context.Context) error {
	lock := flock.New(filepath.Join(s.dir, "locks", "open"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if err := createPrivate(filepath.Join(s.dir, FileName)); err != nil {
		return err
	}
	db, err := s.connect(writePragmas...)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	applied, err := appliedMigrations(ctx, db, `SELECT COUNT(*) FROM sqlite_schema WHERE name = '`+versionTable+`'`)
	if err != nil {
		return err
	}
	if len(applied) == 0 {
		// auto_vacuum can only be chosen before the first table exists.
		if _, err := db.ExecContext(ctx, `PRAGMA auto_vacuum = INCREMENTAL`); err != nil {
			return err
		}
	}
	// A backup is written without a log, so this is not only for new files.
	if _, err := db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return migrate(ctx, db, goose.DialectSQLite3, applied)
}

// createPrivate makes an empty file that only its owner can read, if there is
// none. It never opens an existing one: closing that would drop SQLite's locks.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func (s *sqlite) read(ctx context.Context, fn func(*Tx) error) (err error) {
	var conn *sqliteConn
	select {
	case conn = <-s.readers:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { s.readers <- conn }()
	if err := ctx.Err(); err != nil {
		return err
	}
	if conn == nil {
		if conn, err = newSQLiteConn(ctx, s.readDB, s.dir); err != nil {
			return explainSQLite(s.dir, err)
		}
	}
	if err := conn.run("BEGIN"); err != nil {
		return err
	}
	defer conn.rollback()
	return fn(conn.tx(ctx))
}

// lockFileNameLength bounds the number of lock files. Names that share one exclude each other.
const lockFileNameLength = 2

func (s *sqlite) tryLock(_ context.Context, name string) (func(), error) {
	file := strings.TrimPrefix(ids.Derive("", name), "_")[:lockFileNameLength]
	lock := flock.New(filepath.Join(s.dir, "locks", file))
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
	close(s.jobs)
	<-s.stopped
	var errs []error
	for range cap(s.readers) {
		if conn := <-s.readers; conn != nil {
			errs = append(errs, conn.close())
		}
	}
	return errors.Join(append(errs, s.readDB.Close(), s.writer.close(), s.writeDB.Close())...)
}

// maxPrepared bounds a connection's cache of compiled statements.
const maxPrepared = 256

// A sqliteConn is one connection with its compiled statements.
type sqliteConn struct {
	dir      string
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

func newSQLiteConn(ctx context.Context, db *sql.DB, dir string) (*sqliteConn, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return &sqliteConn{dir: dir, conn: conn, prepared: map[string]*sql.Stmt{}}, nil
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

// explainSQLite names the cause and the next step for faults of the machine.
func explainSQLite(dir string, err error) error {
	code := 0
	if e, ok := errors.AsType[*driver.Error](err); ok {
		code = e.Code() & 0xff
	}
	var advice string
	switch {
	case code == codes.SQLITE_FULL || errors.Is(err, syscall.ENOSPC):
		advice = "the disk is full; free some space and try again"
	case code == codes.SQLITE_READONLY || code == codes.SQLITE_CANTOPEN || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		advice = "the folder cannot be written; fix its permissions, or set REMRAG_DATA to another"
	case errors.Is(err, syscall.ENOTDIR):
		advice = "this is not a folder; set REMRAG_DATA to one"
	case code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB:
		advice = "the database is damaged; restore a backup, or recover it with sqlite3's .recover"
	case code == codes.SQLITE_IOERR:
		advice = "the disk failed or is full; check it and try again"
	case code == codes.SQLITE_BUSY:
		advice = "another process has been writing for over a minute; try again"
	default:
		return err
	}
	return fmt.Errorf("store %s is %w: %s (%w)", dir, memory.ErrUnavailable, advice, err)
}
