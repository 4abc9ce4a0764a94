package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/rem-rag/remrag/memory"
)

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
