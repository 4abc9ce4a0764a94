// Package wire reads requests from JSON and from URL queries into Go structs,
// by their JSON names. Unlike encoding/json it blames the field that is wrong,
// refuses unknown ones, and reads times that have no offset.
package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

var timeType = reflect.TypeFor[time.Time]()

// Decode reads one JSON object into the struct that v points to. Its errors
// are [memory.FieldError]s.
func Decode(data []byte, v any) error {
	if !utf8.Valid(data) {
		return invalid("", "it is not UTF-8; save it in that encoding")
	}
	// PowerShell and Notepad begin a file with a byte order mark.
	return decode(bytes.TrimPrefix(data, []byte("\uFEFF")), reflect.ValueOf(v).Elem(), "")
}

func invalid(path, format string, args ...any) error {
	return memory.Errorf(memory.ErrInvalid, cmp.Or(path, "body"), format, args...)
}

func decode(data []byte, v reflect.Value, path string) error {
	t := v.Type()
	switch {
	case t != timeType && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()): // it decides what null means
	case path != "" && string(data) == "null":
		return nil
	case t == timeType:
		return decodeTime(data, v, path)
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return decode(data, v.Elem(), path)
	case t.Kind() == reflect.Struct:
		return decodeStruct(data, v, path)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return decodeList(data, v, path)
	}
	if t.Kind() != reflect.Map && t.Kind() != reflect.Interface {
		return explain(json.Unmarshal(data, v.Addr().Interface()), t, path)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // large integers in metadata keep their digits
	return explain(decoder.Decode(v.Addr().Interface()), t, path)
}

func decodeTime(data []byte, v reflect.Value, path string) error {
	var s string
	if err := json.Unmarshal(data, &s); err != nil {
		return explain(err, timeType, path)
	}
	if s == "" {
		return nil
	}
	t, err := ParseTime(s, time.UTC)
	if err != nil {
		return invalid(path, "%v", err)
	}
	v.Set(reflect.ValueOf(t))
	return nil
}

func decodeStruct(data []byte, v reflect.Value, path string) error {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		return explain(err, v.Type(), path)
	}
	fields := fieldsByName(v.Type())
	for _, name := range slices.Sorted(maps.Keys(values)) {
		at := strings.TrimPrefix(path+"."+fmt.Sprintf("%.60s", name), ".")
		field, ok := fields[name]
		if !ok {
			return unknown(at, fields)
		}
		if err := decode(values[name], v.FieldByIndex(field.Index), at); err != nil {
			return err
		}
	}
	return nil
}

func unknown(path string, fields map[string]reflect.StructField) error {
	if len(fields) == 0 {
		return invalid(path, "unknown field; this request takes none")
	}
	return invalid(path, "unknown field; use one of %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
}

func decodeList(data []byte, v reflect.Value, path string) error {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return explain(err, v.Type(), path)
	}
	// The list grows item by item, so that a long run of junk costs no memory.
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	for i, item := range items {
		if i == MaxItems {
			return memory.Errorf(memory.ErrTooLarge, path, "it has %d items, over the limit of %d; send them in parts", len(items), MaxItems)
		}
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := decode(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

// MaxItems is the longest list of objects that a request may hold.
const MaxItems = 100_000

func explain(err error, want reflect.Type, path string) error {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return invalid(path, "broken JSON at byte %d: %v", syntax.Offset, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid(path, "want %s, got %s", describe(want), mismatch.Value)
	}
	return invalid(path, "%v", err)
}

func describe(t reflect.Type) string {
	switch {
	case t == timeType:
		return `a time such as "2025-03-01T09:30:00Z"`
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list, each item " + describe(t.Elem())
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "an object"
	case t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

// DecodeQuery reads a URL's query into the struct that v points to. A list is
// given by repeating its name.
func DecodeQuery(query url.Values, v any) error {
	target := reflect.ValueOf(v).Elem()
	fields := fieldsByName(target.Type())
	for _, name := range slices.Sorted(maps.Keys(query)) {
		field, ok := fields[name]
		if !ok {
			return unknown(fmt.Sprintf("%.60s", name), fields)
		}
		values, t := query[name], field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if len(values) > 1 && t.Kind() != reflect.Slice {
			return invalid(name, "it is given %d times; give it once", len(values))
		}
		if slices.ContainsFunc(values, func(s string) bool { return !utf8.ValidString(s) }) {
			return invalid(name, "it is not UTF-8; percent-encode it in that encoding")
		}
		data := []byte(values[0])
		switch {
		case t.Kind() == reflect.Slice:
			data, _ = json.Marshal(values) // strings always marshal
		case t.Kind() == reflect.String || t == timeType || !json.Valid(data):
			data, _ = json.Marshal(values[0])
		}
		if err := decode(data, target.FieldByIndex(field.Index), name); err != nil {
			return err
		}
	}
	return nil
}

// Fields returns the fields of a struct that JSON shows, those of embedded
// structs included, in order. Each one's Name is its JSON name.
func Fields(t reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	for _, field := range reflect.VisibleFields(t) {
		field.Name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		if field.Name != "" && field.Name != "-" {
			fields = append(fields, field)
		}
	}
	return fields
}

var fieldCache sync.Map // reflect.Type to map[string]reflect.StructField

func fieldsByName(t reflect.Type) map[string]reflect.StructField {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, field := range Fields(t) {
		fields[field.Name] = field
	}
	fieldCache.Store(t, fields)
	return fields
}

// NewEncoder returns an encoder that leaves <, > and & as they are.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

var timeLayouts = []string{
	"2006-01-02T15:04:05.999999999Z07:00",
	"2006-01-02T15:04:05.999999999Z0700",
	"2006-01-02T15:04:05.999999999Z07",
	"2006-01-02T15:04:05.999999999",
	"2006-01-02T15:04Z07:00",
	"2006-01-02T15:04",
	"2006-01-02",
}

// ParseTime reads an RFC 3339 time, or a shorter form of one. A time without
// an offset is in zone.
func ParseTime(s string, zone *time.Location) (time.Time, error) {
	clean := strings.ToUpper(strings.TrimSpace(s))
	if !strings.Contains(clean, "T") {
		clean = strings.Replace(clean, " ", "T", 1)
	}
	// In a URL's query an unescaped plus sign arrives as a space.
	if strings.Count(clean, " ") == 1 {
		clean = strings.NewReplacer(" +", "+", " -", "-", " Z", "Z", " ", "+").Replace(clean)
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, clean, zone); err == nil {
			return valid.Given(t), nil
		}
	}
	return time.Time{}, fmt.Errorf("cannot read %.40q as a time; write it like 2025-03-01T09:30:00+01:00 or 2025-03-01", s)
}
