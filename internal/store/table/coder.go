package table

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/rem-rag/remrag/internal/store/sqldb"
)

// A Coder writes or reads a record's body. One function lists the fields for both.
// A query reads hundreds of bodies, so this uses no reflection and copies each once.
type Coder struct {
	reading bool
	bytes   []byte
	at      int
	text    string // a copy of bytes, which the strings that are read share
}

// Encode returns what fields writes.
func Encode(fields func(*Coder)) []byte {
	var c Coder
	fields(&c)
	return c.bytes
}

// Reader returns a coder that reads the start of a body, or all of it. What it reads is a copy.
func Reader(body []byte) *Coder { return &Coder{reading: true, bytes: body} }

// Int codes a whole number.
func Int[T ~int | ~int32 | ~int64](c *Coder, v *T) {
	if !c.reading {
		c.bytes = binary.AppendVarint(c.bytes, int64(*v))
		return
	}
	n, size := binary.Varint(c.bytes[c.at:])
	*v, c.at = T(n), c.at+size
}

// Text codes a string.
func Text[T ~string](c *Coder, v *T) {
	n := len(*v)
	if Int(c, &n); !c.reading {
		c.bytes = append(c.bytes, *v...)
		return
	}
	if c.text == "" {
		c.text = string(c.bytes)
	}
	*v, c.at = T(c.text[c.at:c.at+n]), c.at+n
}

// Texts codes several strings.
func Texts(c *Coder, all ...*string) {
	for _, v := range all {
		Text(c, v)
	}
}

// Raw codes a value that holds no pointer and no padding, as it is in memory.
func Raw[T any](c *Coder, v *T) {
	if raw := unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)); c.reading {
		c.at += copy(raw, c.bytes[c.at:])
	} else {
		c.bytes = append(c.bytes, raw...)
	}
}

// Time codes a time as the record keeps it: to the microsecond, with its offset.
func Time(c *Coder, v *time.Time) {
	at, offset := sqldb.SplitTime(*v)
	Int(c, &at)
	if Int(c, &offset); c.reading {
		*v = sqldb.JoinTime(at, offset)
	}
}

// List codes a slice, with item for each of its items. An empty one is read as nil.
func List[T any](c *Coder, v *[]T, item func(*Coder, *T)) {
	n := len(*v)
	if Int(c, &n); c.reading && n > 0 {
		*v = make([]T, n)
	}
	for i := range *v {
		item(c, &(*v)[i])
	}
}

// Hash stands for some strings in a row. It is never 0.
func Hash(parts ...string) uint64 {
	h := uint64(14695981039346656037) // FNV-1a, without the allocations of hash/fnv
	for _, part := range parts {
		for i := range len(part) {
			h = (h ^ uint64(part[i])) * 1099511628211
		}
		h = (h ^ 0x100) * 1099511628211
	}
	return max(h, 1)
}
