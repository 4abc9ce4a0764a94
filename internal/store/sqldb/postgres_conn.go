package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
)

// A postgresConn is a connection within a transaction.
type postgresConn struct {
	conn *sql.Conn
	// failure is the error that aborted the transaction.
	failure   error
	committed bool
}

func (c *postgresConn) exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	return c.conn.ExecContext(ctx, numberArguments(query), escapeArguments(args)...)
}

func (c *postgresConn) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	return c.conn.QueryContext(ctx, numberArguments(query), escapeArguments(args)...)
}

func (c *postgresConn) scan(rows *sql.Rows, dest []any) error {
	if err := rows.Scan(dest...); err != nil {
		return err
	}
	for _, d := range dest {
		unescapeInto(d)
	}
	return nil
}

func (c *postgresConn) explain(err error) error {
	explained := explainPostgres(err)
	if c.failure == nil && (sqlState(err) != "" || isNetworkFault(err)) {
		c.failure = explained
	}
	return explained
}

// commit fails if a statement has, since PostgreSQL would answer COMMIT by
// rolling back without an error.
func (c *postgresConn) commit(ctx context.Context) error {
	if c.failure != nil {
		return c.failure
	}
	if _, err := c.conn.ExecContext(ctx, `COMMIT`); err != nil {
		return explainPostgres(err)
	}
	c.committed = true
	return nil
}

func (c *postgresConn) release(ctx context.Context) {
	if !c.committed && runBriefly(ctx, c.conn, `ROLLBACK`) != nil {
		discard(c.conn)
		return
	}
	_ = c.conn.Close() // only returns it to the pool
}

// isNetworkFault tells a lost connection from a mistake in a statement's arguments.
func isNetworkFault(err error) bool {
	for _, fault := range []error{errNoAnswer, io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrConnDone, context.Canceled} {
		if errors.Is(err, fault) {
			return true
		}
	}
	var timeout net.Error
	var unsent interface{ SafeToRetry() bool }
	return errors.As(err, &timeout) || errors.As(err, &unsent)
}

// numberArguments turns each ? outside quotes into $1, $2 and so on.
func numberArguments(query string) string {
	var b strings.Builder
	b.Grow(len(query) + 32)
	n, quote := 0, byte(0)
	for i := range len(query) {
		switch c := query[i]; {
		case c == '?' && quote == 0:
			n++
			b.WriteByte('$')
			b.WriteString(strconv.Itoa(n))
			continue
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		}
		b.WriteByte(query[i])
	}
	return b.String()
}
