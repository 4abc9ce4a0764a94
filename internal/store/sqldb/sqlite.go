package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the cgo-free driver

	"github.com/rem-rag/remrag/internal/store/ids"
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
