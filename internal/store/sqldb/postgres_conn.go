package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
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

// PostgreSQL's TEXT holds neither NUL nor invalid UTF-8, while a Go string may.
// Each such byte, and the escape itself, is stored as the escape and the
// character one above the byte's value. Valid strings keep their order.
const escape = '\x01'

func escapeText(s string) string {
	if strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, escape) < 0 && utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r <= escape || r == utf8.RuneError && size == 1 {
			b.WriteByte(escape)
			r = rune(s[0]) + 1
		}
		b.WriteRune(r)
		s = s[size:]
	}
	return b.String()
}

func unescapeText(s string) string {
	if strings.IndexByte(s, escape) < 0 {
		return s
	}
	var b strings.Builder
	escaped := false
	for _, r := range s {
		switch {
		case escaped:
			b.WriteByte(byte(r - 1))
			escaped = false
		case r == escape:
			escaped = true
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// escapeArguments returns args in the plain types that SQLite would store.
func escapeArguments(args []any) []any {
	escaped := make([]any, len(args))
	for i, arg := range args {
		switch v := reflect.ValueOf(arg); {
		case v.Kind() == reflect.String:
			arg = escapeText(v.String())
		case v.CanInt():
			arg = v.Int()
		case v.Kind() == reflect.Bool && v.Bool():
			arg = int64(1)
		case v.Kind() == reflect.Bool:
			arg = int64(0)
		}
		escaped[i] = arg
	}
	return escaped
}

// unescapeInto restores the string, if any, that dest was just given.
func unescapeInto(dest any) {
	switch d := dest.(type) {
	case *int64, *int, *float64, *[]byte:
	case *string:
		*d = unescapeText(*d)
	case *sql.NullString:
		d.String = unescapeText(d.String)
	case *sql.Null[string]:
		d.V = unescapeText(d.V)
	case *any:
		if s, ok := (*d).(string); ok {
			*d = unescapeText(s)
		}
	default:
		v := reflect.ValueOf(dest)
		for v.Kind() == reflect.Pointer {
			v = v.Elem()
		}
		if v.Kind() == reflect.String {
			v.SetString(unescapeText(v.String()))
		}
	}
}
