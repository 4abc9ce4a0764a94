package sqldb

import (
	"cmp"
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

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"

	"github.com/rem-rag/remrag/memory"
)

// FileName is the database's name within its folder.
const FileName = "remrag.db"

// file follows a link, since SQLite keeps the log beside its target.
func (s *sqlite) file() string {
	path := filepath.Join(s.dir, FileName)
	target, _ := filepath.EvalSymlinks(path) // blank if there is none yet
	return cmp.Or(target, path)
}

func (s *sqlite) logFile() string { return s.file() + "-wal" }

// lockFile returns the path of one of the empty files by which processes tell each other things.
func (s *sqlite) lockFile(name string) string { return filepath.Join(s.dir, "locks", name) }

// OpenSQLite opens the store in dir, creating or migrating it as needed. One on
// a disk that is full or read-only is opened for reading, and its writes fail.
func OpenSQLite(ctx context.Context, dir string) (*DB, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &sqlite{dir: dir, readers: make(chan struct{}, sqliteReaders), idle: make(chan *sqliteConn, sqliteReaders)}
	db := newDB(s, sqliteReaders, 1)
	if err := explainSQLite(dir, s.open(ctx)); err != nil {
		if !errors.Is(err, errUnwritable) || s.openForReading(ctx) != nil {
			return nil, err
		}
		s.unwritable = fmt.Errorf("%w; it is open for reading only, until remrag is started again", err)
		return db, nil
	}
	go s.commitLoop()
	_ = db.wipeAll(ctx) // the next erasure tries again, and reports a failure
	return db, nil
}

// Checkpoints are ours to make: see [sqlite.checkpoint].
var writePragmas = []string{
	"synchronous(FULL)", "foreign_keys(1)", "secure_delete(1)", "temp_store(MEMORY)",
	"cache_size(-8000)", "wal_autocheckpoint(0)", "journal_size_limit(8388608)",
}

var readPragmas = []string{"query_only(1)", "cache_size(-1000)"}

func (s *sqlite) connect(pragmas ...string) (*sql.DB, error) {
	return connect(s.file(), s.access, pragmas...)
}

func connect(path, access string, pragmas ...string) (*sql.DB, error) {
	dsn := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: access + url.Values{"_pragma": append([]string{busyTimeout(writeWait)}, pragmas...)}.Encode(),
	}
	return sql.Open("sqlite", dsn.String())
}

// open brings the file to the current format, one process at a time.
func (s *sqlite) open(ctx context.Context) (err error) {
	if err := os.MkdirAll(s.lockFile(""), 0o700); err != nil {
		return err
	}
	lock := flock.New(s.lockFile("open"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	exists, err := s.checkFile()
	if err == nil && !exists {
		err = s.create(ctx)
	}
	if err != nil {
		return err
	}
	if s.writeDB, err = s.connect(writePragmas...); err != nil {
		return err
	}
	s.present = flock.New(s.lockFile("present"))
	if err = s.present.RLock(); err == nil {
		err = s.migrate(ctx)
	}
	if err == nil {
		s.readDB, err = s.connect(readPragmas...)
	}
	if err == nil {
		s.writer, err = s.newConn(ctx, s.writeDB)
	}
	if err != nil {
		s.distrustPages() // closing may move the log into the file as it is
		return errors.Join(err, s.writeDB.Close(), s.present.Close())
	}
	s.jobs, s.stopped = make(chan *writeJob), make(chan struct{})
	s.queueLock, s.writeLock = flock.New(s.lockFile("queue")), flock.New(s.lockFile("write"))
	return nil
}

// sectorSize divides the size of every whole database.
const sectorSize = 512

// checkFile refuses what SQLite would take for a new store, which needs no keys, or would fill up with zeros.
func (s *sqlite) checkFile() (exists bool, err error) {
	var problem string
	info, err := os.Lstat(s.file())
	switch logged := sizeOf(s.logFile()) > 0; {
	case errors.Is(err, fs.ErrNotExist) && !logged:
		return false, nil
	case errors.Is(err, fs.ErrNotExist):
		problem = "is missing, though its log is there"
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		problem = "is no file, or a link to one that is missing"
	case info.Size() == 0:
		problem = "is empty, so it was truncated or its copying failed"
	case info.Size() < sectorSize || info.Size()%sectorSize != 0 && !logged:
		problem = "is truncated, or is no database"
	default:
		return true, nil
	}
	return false, fmt.Errorf("store %s is %w: the database is damaged: %s %s; restore a backup, or delete %s* to start anew, without its memories and keys",
		s.dir, memory.ErrUnavailable, FileName, problem, FileName)
}

// sizeOf returns 0 for a file that is not there.
func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}

// create makes a database without tables, which only its owner can read. It
// appears whole, so that an empty file is never ours.
func (s *sqlite) create(ctx context.Context) error {
	path := s.lockFile("new")
	f, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	db, err := connect(path, "", "journal_mode(OFF)", "synchronous(OFF)")
	if err == nil {
		// auto_vacuum can only be chosen before the first table exists.
		_, err = db.ExecContext(ctx, `PRAGMA auto_vacuum = INCREMENTAL`)
		err = errors.Join(err, db.Close())
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(path, s.file())
}

// migrate leaves its connection in s.writeDB, to become the writer.
func (s *sqlite) migrate(ctx context.Context) error {
	db := s.writeDB
	db.SetMaxOpenConns(1)
	applied, err := sqliteMigrations(ctx, db)
	if err != nil {
		return err
	}
	var journal string
	if err := db.QueryRowContext(ctx, `PRAGMA journal_mode`).Scan(&journal); err != nil || journal == "wal" && len(applied) == len(migrationList()) {
		return err
	}
	// It is new, a backup, which is written without a log, or an older release's.
	s.distrustPages()
	if _, err := db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return migrate(ctx, db, goose.DialectSQLite3, applied)
}

func sqliteMigrations(ctx context.Context, db *sql.DB) ([]int64, error) {
	return appliedMigrations(ctx, db, `SELECT COUNT(*) FROM sqlite_schema WHERE name = '`+versionTable+`'`)
}

// openForReading opens a store of the current format without writing anything.
// SQLite's readers share an index of the log, in a file. Where that cannot be
// made they do without it, and so without locks.
func (s *sqlite) openForReading(ctx context.Context) error {
	if exists, err := s.checkFile(); !exists {
		return errors.Join(err, fs.ErrNotExist)
	}
	if s.tryAccess(ctx, "mode=ro&") == nil {
		return nil
	}
	if s.frozen = s.stamp(); sizeOf(s.logFile()) == 0 {
		return s.tryAccess(ctx, "mode=ro&immutable=1&")
	}
	lockless := "unix-none"
	if runtime.GOOS == "windows" {
		lockless = "win32-none"
	}
	return s.tryAccess(ctx, "mode=ro&vfs="+lockless+"&_pragma=locking_mode(EXCLUSIVE)&")
}

func (s *sqlite) tryAccess(ctx context.Context, access string) (err error) {
	s.access = access
	if s.readDB, err = s.connect("query_only(1)", "temp_store(MEMORY)"); err != nil {
		return err
	}
	s.readDB.SetMaxIdleConns(0) // every connection that stays must come from newConn
	applied, err := sqliteMigrations(ctx, s.readDB)
	if err == nil && len(applied) < len(migrationList()) {
		err = errors.New("it has to be migrated")
	}
	if err != nil {
		return errors.Join(err, s.readDB.Close())
	}
	return nil
}

// stamp changes whenever the store's files do.
func (s *sqlite) stamp() (stamp string) {
	for _, path := range []string{s.file(), s.logFile()} {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			stamp += fmt.Sprintln(info.Size(), info.ModTime())
		}
	}
	return stamp
}

// checkFrozen fails if a store that is read without locks has been written to, which voids what was read.
func (s *sqlite) checkFrozen() error {
	if s.frozen == "" || s.frozen == s.stamp() {
		return nil
	}
	return fmt.Errorf("store %s is %w: it could only be read when it was opened, and has changed since; start remrag again", s.dir, memory.ErrUnavailable)
}
