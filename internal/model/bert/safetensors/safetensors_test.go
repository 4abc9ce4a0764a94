package safetensors

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
)

// build returns a file of the numbers 0 to 4, whose tensor "w" has these header fields.
func build(dtype, shape, offsets string) []byte {
	header := `{"__metadata__":{"shape":"any"},"w":{"dtype":"` + dtype + `","shape":` + shape + `,"data_offsets":` + offsets + `}}`
	data := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	for i := range 5 {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(i)))
	}
	return data
}

func openW(data []byte) (Tensor, error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return Tensor{}, err
	}
	return f.Tensor("w", 2, 2)
}

var (
	valid    = build("F32", "[2,2]", "[4,20]")
	badFiles = map[string][]byte{
		"header's length":       valid[:5],
		"truncated: the header": valid[:20],
		"truncated: tensor":     valid[:len(valid)-1],
		"not a safetensors":     []byte("version https://git-lfs"),
		"parse the header":      build("F32", "[2,", "[4,20]"),
		`"F16"`:                 build("F16", "[2,2]", "[4,20]"),
		"[4], want":             build("F32", "[4]", "[4,20]"),
		"-4 to 12":              build("F32", "[2,2]", "[-4,12]"),
		"0 to 20":               build("F32", "[2,2]", "[0,20]"),
		"no tensor":             bytes.Replace(valid, []byte(`"w"`), []byte(`"v"`), 1),
	}
)

func TestRead(t *testing.T) {
	w, err := openW(valid)
	if err != nil {
		t.Fatal(err)
	}
	row := make([]float32, 2)
	if err := w.Read(row, 2); err != nil || !slices.Equal(row, []float32{3, 4}) {
		t.Errorf("got %v, %v", row, err)
	}
	for _, first := range []int{-1, 3} {
		if w.Read(row, first) == nil {
			t.Errorf("read outside the tensor from element %d", first)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for want, data := range badFiles {
		if _, err := openW(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(valid)
	for _, data := range badFiles {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if w, err := openW(data); err == nil {
			if err := w.Read(make([]float32, 4), 0); err != nil {
				t.Errorf("an accepted tensor cannot be read: %v", err)
			}
		}
	})
}
