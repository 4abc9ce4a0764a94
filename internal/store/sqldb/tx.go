package sqldb

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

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

// A Tx is one transaction, for one goroutine. Once a statement has failed, each
// later one fails likewise without being run. So steps that need nothing of each
// other can be listed in [cmp.Or], which returns the first failure.
type Tx struct {
	ctx      context.Context
	session  session
	postgres bool
	reading  bool
	failure  error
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
	if fault, ok := tx.ctx.Value(faultKey{}).(func(string) error); ok && tx.failure == nil {
		tx.failure = fault(query)
	}
	return tx.failure
}

func (tx *Tx) fail(err error) error {
	tx.failure = tx.session.explain(err)
	return tx.failure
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
		return 0, tx.fail(err)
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
		return tx.fail(err)
	}
	defer rows.Close()
	tx.reading = true
	defer func() { tx.reading = false }()
	row := scanFunc(func(dest ...any) error {
		for i, d := range dest {
			if key, ok := d.(*memory.Key); ok {
				dest[i] = (*int64)(key) // a plain type keeps database/sql off its slow path
			}
		}
		return tx.session.scan(rows, dest)
	})
	for rows.Next() {
		if err := fn(row); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return tx.fail(err)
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
	return All(tx, Fields(func(v *T) []any { return []any{v} }), query, args...)
}

// One returns the only value of a query, or [memory.ErrNotFound].
func One[T any](tx *Tx, query string, args ...any) (v T, err error) {
	err = tx.Row(query, args...).Scan(&v)
	return v, err
}

// Optional is [One], except that a query without a row gives the zero value.
func Optional[T any](tx *Tx, query string, args ...any) (T, error) {
	v, err := One[T](tx, query, args...)
	return v, IgnoreMissing(err)
}

// IgnoreMissing returns err, unless it is [memory.ErrNotFound].
func IgnoreMissing(err error) error {
	if errors.Is(err, memory.ErrNotFound) {
		return nil
	}
	return err
}

// Exists reports whether a query has a row.
func Exists(tx *Tx, query string, args ...any) (bool, error) {
	err := tx.Row(query, args...).Scan(new(any))
	return err == nil, IgnoreMissing(err)
}

// Fields returns a scan for [All] that reads each column into its field of a T.
func Fields[T any](fields func(*T) []any) func(Row) (T, error) {
	return func(row Row) (v T, err error) {
		err = row.Scan(fields(&v)...)
		return v, err
	}
}

// JSON is a scan for [All] that reads a column which [ToJSON] wrote.
func JSON[T any](row Row) (v T, err error) {
	var column string
	if err = row.Scan(&column); err == nil {
		err = FromJSON(column, &v)
	}
	return v, err
}

// Two returns a function for [Tx.Each] that hands fn the two columns of a row.
func Two[A, B any](fn func(A, B)) func(Row) error {
	a, b := new(A), new(B)
	return into(func() { fn(*a, *b) }, a, b)
}

// Three is [Two] for three columns.
func Three[A, B, C any](fn func(A, B, C)) func(Row) error {
	a, b, c := new(A), new(B), new(C)
	return into(func() { fn(*a, *b, *c) }, a, b, c)
}

// Four is [Two] for four columns.
func Four[A, B, C, D any](fn func(A, B, C, D)) func(Row) error {
	a, b, c, d := new(A), new(B), new(C), new(D)
	return into(func() { fn(*a, *b, *c, *d) }, a, b, c, d)
}

func into(then func(), dest ...any) func(Row) error {
	return func(row Row) error {
		err := row.Scan(dest...)
		if err == nil {
			then()
		}
		return err
	}
}

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }

// SplitTime returns a time as it is stored: Unix microseconds, and its offset
// from UTC in seconds.
func SplitTime(t time.Time) (micros int64, offset int) {
	_, offset = t.Zone()
	return t.UnixMicro(), offset
}

// JoinTime reverses [SplitTime].
func JoinTime(micros int64, offset int) time.Time {
	if offset == 0 {
		return time.UnixMicro(micros).UTC()
	}
	return time.UnixMicro(micros).In(time.FixedZone("", offset))
}

// ToJSON returns v as the text of a column. An empty list or map is "".
func ToJSON(v any) (string, error) {
	b, err := json.Marshal(v)
	if s := string(b); err == nil && s != "null" && s != "[]" && s != "{}" {
		return s, nil
	}
	return "", err
}

// FromJSON reverses [ToJSON]. Numbers of unknown type keep all their digits.
func FromJSON(column string, v any) error {
	if column == "" {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader([]byte(column)))
	decoder.UseNumber()
	return decoder.Decode(v)
}
