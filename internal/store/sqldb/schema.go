package sqldb

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Table is one table of the store's format.
type Table struct {
	Name    string
	Columns []Field
}

// A Field is one column of a [Table].
type Field struct {
	Name    string
	NotNull bool
}

// Has reports whether t has a column.
func (t Table) Has(column string) bool {
	return slices.ContainsFunc(t.Columns, func(f Field) bool { return f.Name == column })
}

// Tables lists the tables of an embedded store, each after those that it refers to.
func Tables(tx *Tx) ([]Table, error) {
	names, err := Column[string](tx, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND name <> ? ORDER BY name`, versionTable)
	if err != nil {
		return nil, err
	}
	var tables []Table
	seen := map[string]bool{}
	var visit func(name string) error
	visit = func(name string) error {
		if seen[name] {
			return nil
		}
		seen[name] = true
		parents, err := Column[string](tx, `SELECT "table" FROM pragma_foreign_key_list(?)`, name)
		for _, parent := range parents {
			err = errors.Join(err, visit(parent))
		}
		if err != nil {
			return err
		}
		columns, err := All(tx, Fields(func(f *Field) []any { return []any{&f.Name, &f.NotNull} }),
			`SELECT name, "notnull" FROM pragma_table_info(?) ORDER BY cid`, name)
		tables = append(tables, Table{name, columns})
		return err
	}
	for _, name := range names {
		if err := visit(name); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// One INSERT of a copy holds up to this many values, or about this many bytes.
const (
	copyValues = 2000
	copyBytes  = 4 << 20
)

// Copy inserts the rows of t that where selects in one store into another, and counts them.
func (t Table) Copy(from, to *Tx, where string, args ...any) (rows int, err error) {
	names := make([]string, len(t.Columns))
	row, dest := make([]any, len(names)), make([]any, len(names))
	for i, column := range t.Columns {
		names[i], dest[i] = quoteName(column.Name), &row[i]
	}
	list, tuple := strings.Join(names, ", "), ", (?"+strings.Repeat(", ?", len(names)-1)+")"
	var values []any
	size := 0
	flush := func() error {
		if len(values) == 0 {
			return nil
		}
		tuples := strings.Repeat(tuple, len(values)/len(names))[len(", "):]
		err := to.Exec(`INSERT INTO `+quoteName(t.Name)+` (`+list+`) VALUES `+tuples, values...)
		values, size = nil, 0
		return err
	}
	err = from.Each(`SELECT `+list+` FROM `+quoteName(t.Name)+` WHERE `+where, args, func(r Row) error {
		if err := r.Scan(dest...); err != nil {
			return err
		}
		for i, value := range row {
			switch v := value.(type) {
			case string:
				size += len(v)
			case []byte:
				size += len(v)
			}
			// SQLite's driver reads an empty blob as it reads NULL.
			if b, isBlob := value.([]byte); t.Columns[i].NotNull && (value == nil || isBlob && b == nil) {
				value = []byte{}
			}
			values = append(values, value)
		}
		if rows++; len(values) < copyValues && size < copyBytes {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return rows, fmt.Errorf("copy the table %s: %w", t.Name, err)
	}
	return rows, nil
}
