package sqldb

import (
	"context"
	"database/sql"
	"errors"

	"github.com/rem-rag/remrag/memory"
)

// session runs the statements of one transaction.
type session interface {
	exec(ctx context.Context, query string, args []any) (sql.Result, error)
	query(ctx context.Context, query string, args []any) (*sql.Rows, error)
	scan(rows *sql.Rows, dest []any) error
	// explain turns a driver's error into one that a user can act on.
	explain(err error) error
}

// A Tx is one transaction, for one goroutine.
type Tx struct {
	ctx      context.Context
	session  session
	postgres bool
	reading  bool
}

// A Row is the current row of a result.
type Row interface {
	Scan(dest ...any) error
}

// Context returns the context that the transaction runs under.
func (tx *Tx) Context() context.Context { return tx.ctx }

type faultKey struct{}

// WithFault returns a context under which every statement first calls fault,
// and fails with its error. Tests use it to fail each step of a job in turn.
func WithFault(ctx context.Context, fault func(query string) error) context.Context {
	return context.WithValue(ctx, faultKey{}, fault)
}

func (tx *Tx) admit(query string) error {
	if tx.reading {
		return errors.New("a statement was run while another's rows were being read")
	}
	if fault, ok := tx.ctx.Value(faultKey{}).(func(string) error); ok {
		return fault(query)
	}
	return nil
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.Affect(query, args...)
	return err
}

// Affect runs a statement and returns how many rows it changed.
func (tx *Tx) Affect(query string, args ...any) (int64, error) {
	if err := tx.admit(query); err != nil {
		return 0, err
	}
	result, err := tx.session.exec(tx.ctx, query, args)
	if err != nil {
		return 0, tx.session.explain(err)
	}
	return result.RowsAffected()
}

// Each calls fn for every row of a query. fn must not use tx.
func (tx *Tx) Each(query string, args []any, fn func(Row) error) error {
	if err := tx.admit(query); err != nil {
		return err
	}
	rows, err := tx.session.query(tx.ctx, query, args)
	if err != nil {
		return tx.session.explain(err)
	}
	defer rows.Close()
	tx.reading = true
	defer func() { tx.reading = false }()
	row := scanFunc(func(dest ...any) error { return tx.session.scan(rows, dest) })
	for rows.Next() {
		if err := fn(row); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return tx.session.explain(err)
	}
	return nil
}

// Row returns the one row of a query. Its Scan runs the query, and returns
// [memory.ErrNotFound] if there is no row.
func (tx *Tx) Row(query string, args ...any) Row {
	return scanFunc(func(dest ...any) error {
		found := false
		err := tx.Each(query, args, func(row Row) error {
			found = true
			return row.Scan(dest...)
		})
		if err == nil && !found {
			return memory.ErrNotFound
		}
		return err
	})
}

// SkipLocked returns the clause that lets several processes share out the rows
// of a SELECT. SQLite has one writer at a time and needs none.
func (tx *Tx) SkipLocked() string {
	if tx.postgres {
		return " FOR UPDATE SKIP LOCKED"
	}
	return ""
}

// All returns every row of a query, each read by scan.
func All[T any](tx *Tx, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := tx.Each(query, args, func(row Row) error {
		v, err := scan(row)
		all = append(all, v)
		return err
	})
	return all, err
}

// Column returns the only column of every row of a query.
func Column[T any](tx *Tx, query string, args ...any) ([]T, error) {
	return All(tx, func(row Row) (v T, err error) {
		err = row.Scan(&v)
		return v, err
	}, query, args...)
}

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }
