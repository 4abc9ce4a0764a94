// Package safetensors reads float32 tensors from the safetensors format: an
// eight-byte length, a JSON header of that length, and the tensors' bytes.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"unsafe"
)

const maxHeaderBytes = 1 << 20

// A File is an index of tensors. It reads their values only when asked.
type File struct {
	data    *io.SectionReader
	entries map[string]entry
}

type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Open reads the header of the size bytes in r.
func Open(r io.ReaderAt, size int64) (*File, error) {
	var prefix [8]byte
	if _, err := r.ReadAt(prefix[:], 0); err != nil {
		return nil, fmt.Errorf("read the header's length: %w", err)
	}
	length := binary.LittleEndian.Uint64(prefix[:])
	if length > maxHeaderBytes {
		return nil, fmt.Errorf("the header claims %d bytes, over the limit of %d: not a safetensors file", length, maxHeaderBytes)
	}
	start := int64(len(prefix)) + int64(length)
	if start > size {
		return nil, fmt.Errorf("truncated: the header ends at byte %d of %d", start, size)
	}
	header := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(r, int64(len(prefix)), int64(length)), header); err != nil {
		return nil, fmt.Errorf("read the header: %w", err)
	}
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(header, &raw); err != nil {
		return nil, fmt.Errorf("parse the header: %w", err)
	}
	delete(raw, "__metadata__")
	f := &File{data: io.NewSectionReader(r, start, size-start), entries: make(map[string]entry, len(raw))}
	for name, text := range raw {
		var e entry
		if err := json.Unmarshal(text, &e); err != nil {
			return nil, fmt.Errorf("parse the header of %q: %w", name, err)
		}
		f.entries[name] = e
	}
	return f, nil
}

// Has reports whether the file names a tensor so.
func (f *File) Has(name string) bool {
	_, ok := f.entries[name]
	return ok
}

// A Tensor is an array of float32 that lies wholly within its file.
type Tensor struct {
	name string
	data *io.SectionReader
}

// Tensor returns the named tensor, which must be float32 and of this shape.
func (f *File) Tensor(name string, shape ...int) (Tensor, error) {
	e, ok := f.entries[name]
	if !ok {
		return Tensor{}, fmt.Errorf("no tensor %q", name)
	}
	if e.Type != "F32" || !slices.Equal(e.Shape, shape) {
		return Tensor{}, fmt.Errorf("tensor %q is %q %v, want F32 %v", name, e.Type, e.Shape, shape)
	}
	size := int64(4)
	for _, n := range shape {
		size *= int64(n)
	}
	begin, end := e.Offsets[0], e.Offsets[1]
	if begin < 0 || end < begin || end-begin != size {
		return Tensor{}, fmt.Errorf("tensor %q spans bytes %d to %d, want %d bytes", name, begin, end, size)
	}
	if end > f.data.Size() {
		return Tensor{}, fmt.Errorf("truncated: tensor %q ends at byte %d of %d", name, end, f.data.Size())
	}
	return Tensor{name, io.NewSectionReader(f.data, begin, size)}, nil
}

// Read fills dst with the elements from first on. It is safe for concurrent use.
func (t Tensor) Read(dst []float32, first int) error {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(dst))), 4*len(dst))
	if n, err := t.data.ReadAt(bytes, 4*int64(first)); n < len(bytes) {
		return fmt.Errorf("read tensor %q: %w", t.name, err)
	}
	if bigEndian := binary.NativeEndian.Uint16([]byte{0, 1}) == 1; bigEndian {
		for element := range slices.Chunk(bytes, 4) {
			slices.Reverse(element)
		}
	}
	return nil
}

// Len returns the number of elements.
func (t Tensor) Len() int { return int(t.data.Size() / 4) }
