package sqldb

import (
	"database/sql"
	"reflect"
	"strings"
	"unicode/utf8"
)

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
