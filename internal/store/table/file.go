package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sync/errgroup"
)

// A file is one segment: the sizes of its columns, and then each column as it is
// in memory. It is named for its checksum and never changes, so it needs no sync:
// whatever is not the very file that was asked for counts as missing.

// A Sum is the size and the checksum of a file. That of a shard without records is 0.
type Sum uint64

func sumOf(size int64, crc uint32) Sum { return Sum(size)<<32 | Sum(crc) }

// FileName names the file of one shard of a table.
func FileName(table string, shard int64, sum Sum) string {
	return fmt.Sprintf("%s-%d-%x", table, shard, uint64(sum))
}

// Stored is what a [Table] of any type does with files.
type Stored interface {
	// Open replaces all records with those of these files, by shard. It returns the
	// shards whose files are missing or damaged, and leaves them empty.
	Open(dir, table string, sums map[int64]Sum) (lost []int64)
	// Save gives one shard a file that only its owner can read, unless it still is its file.
	Save(dir, table string, shard int64) (Sum, error)
}

// alignment is that of every column: a line of the CPU's cache.
const alignment = 64

// A column is one slice of a segment, as bytes.
type column struct {
	bytes []byte
	room  int
	set   func([]byte)
}

func columnOf[T any](items *[]T) column {
	size := int(unsafe.Sizeof(*new(T)))
	return column{
		bytes: unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(*items))), len(*items)*size), room: cap(*items) * size,
		set: func(b []byte) {
			if len(b) > 0 {
				*items = unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/size)
			}
		},
	}
}

func (s *Segment[R]) columns() []column {
	return []column{
		columnOf(&s.keys), columnOf(&s.times), columnOf(&s.rows), columnOf(&s.scopes.ends), columnOf(&s.scopes.items),
		columnOf(&s.terms.ends), columnOf(&s.terms.items), columnOf(&s.postings.ends), columnOf(&s.postings.items),
		columnOf(&s.bodies.ends), columnOf(&s.bodies.items),
	}
}

func padding(size int) int { return -size & (alignment - 1) }

// Save implements [Stored]. Only one process at a time may save to dir.
func (t *Table[R]) Save(dir, table string, shard int64) (Sum, error) {
	stack := t.shards[shard]
	if len(stack) == 0 {
		return 0, nil
	}
	s := stack[0]
	if len(stack) > 1 || s.dead != nil {
		s = merge(stack...)
	} else if s.file != nil {
		return s.file.sum, nil
	}
	f, err := os.CreateTemp(dir, "partial-*")
	if err != nil {
		return 0, err
	}
	defer os.Remove(f.Name())
	var sizes []int64
	for _, c := range s.columns() {
		sizes = append(sizes, int64(len(c.bytes)))
	}
	crc, size := crc32.NewIEEE(), 0
	w := bufio.NewWriter(io.MultiWriter(f, crc)) // it keeps the first error for Flush
	for _, c := range append([]column{columnOf(&sizes)}, s.columns()...) {
		_, _ = w.Write(c.bytes)
		_, _ = w.Write(make([]byte, padding(len(c.bytes))))
		size += len(c.bytes) + padding(len(c.bytes))
	}
	if err := errors.Join(w.Flush(), f.Close()); err != nil {
		return 0, err
	}
	sum := sumOf(int64(size), crc.Sum32())
	return sum, os.Rename(f.Name(), filepath.Join(dir, FileName(table, shard, sum)))
}

// mapsFiles is unset where a mapped file cannot be removed, as an erasure must. Files are then read into the heap.
var mapsFiles = runtime.GOOS != "windows"

// A mapping is a file in memory, until no segment is left that reads it.
type mapping struct {
	data mmap.MMap
	sum  Sum
}

// mapFile returns nil unless path has this sum. It is checked by reading, so that pages which no query needs are never mapped in.
func mapFile(path string, sum Sum) *mapping {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	crc, copied := crc32.NewIEEE(), new(bytes.Buffer)
	to := io.Writer(crc)
	if !mapsFiles {
		copied.Grow(int(sum >> 32))
		to = io.MultiWriter(crc, copied)
	}
	if size, err := io.Copy(to, f); err != nil || sumOf(size, crc.Sum32()) != sum {
		return nil
	}
	if !mapsFiles {
		return &mapping{copied.Bytes(), sum}
	}
	data, err := mmap.Map(f, mmap.RDONLY, 0)
	if err != nil {
		return nil
	}
	m := &mapping{data, sum}
	runtime.AddCleanup(m, func(data mmap.MMap) { _ = data.Unmap() }, data)
	return m
}

func segmentOf[R comparable](m *mapping) *Segment[R] {
	s, rest := &Segment[R]{file: m}, []byte(m.data)
	take := func(c column, size int) {
		c.set(rest[:size])
		rest = rest[size+padding(size):]
	}
	var sizes []int64
	take(columnOf(&sizes), 8*len(s.columns()))
	for i, c := range s.columns() {
		take(c, int(sizes[i]))
	}
	s.live = len(s.keys)
	return s
}

// Open implements [Stored]. It keeps the files that it has mapped already.
func (t *Table[R]) Open(dir, table string, sums map[int64]Sum) (lost []int64) {
	shards := slices.Sorted(maps.Keys(sums))
	files := make([]*mapping, len(shards))
	var opening errgroup.Group
	opening.SetLimit(runtime.GOMAXPROCS(0))
	for i, shard := range shards {
		if stack := t.shards[shard]; len(stack) > 0 && stack[0].file != nil && stack[0].file.sum == sums[shard] {
			files[i] = stack[0].file
		} else if sums[shard] != 0 {
			opening.Go(func() error {
				files[i] = mapFile(filepath.Join(dir, FileName(table, shard, sums[shard])), sums[shard])
				return nil
			})
		}
	}
	_ = opening.Wait()
	t.shards = nil
	for i, shard := range shards {
		if files[i] != nil {
			t.set(shard, []*Segment[R]{segmentOf[R](files[i])})
		} else if sums[shard] != 0 {
			lost = append(lost, shard)
		}
	}
	t.renumber()
	return lost
}
