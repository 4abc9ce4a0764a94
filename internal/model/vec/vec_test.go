package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomVector(r *rand.Rand, width int) []int8 {
	v := make([]int8, width)
	for i := range v {
		v[i] = int8(r.Uint32())
	}
	return v
}

func TestQuantize(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, c := range []struct {
		in   []float32
		want []int8
	}{
		{[]float32{0.1, -0.4, 0}, []int8{32, -127, 0}},
		{[]float32{0, 0}, []int8{0, 0}},
		{[]float32{nan, inf, 2}, []int8{0, 0, 127}},
		{[]float32{1e-44}, []int8{127}},
	} {
		if got := Quantize(c.in); !slices.Equal(got, c.want) {
			t.Errorf("Quantize(%v) = %v, want %v", c.in, got, c.want)
		}
	}
}

func TestCosine(t *testing.T) {
	for _, c := range []struct {
		a, b []int8
		want float32
	}{
		{[]int8{3, 4}, []int8{6, 8}, 1},
		{[]int8{3, 4}, []int8{-3, -4}, -1},
		{[]int8{3, 4}, []int8{1, 0}, 0.6},
		{[]int8{3, 4}, []int8{0, 0}, 0},
		{[]int8{3, 4}, []int8{3}, 0},
		{nil, nil, 0},
	} {
		if got := Cosine(c.a, c.b); got != c.want {
			t.Errorf("Cosine(%v, %v) = %v, want %v", c.a, c.b, got, c.want)
		}
	}
}

func TestBytesRoundTripCopies(t *testing.T) {
	v := []int8{-128, -1, 0, 127}
	b := Bytes(v)
	got := FromBytes(b)
	clear(b)
	if want := []int8{-128, -1, 0, 127}; !slices.Equal(got, want) || !slices.Equal(v, want) {
		t.Errorf("got %v from %v, want both %v", got, v, want)
	}
}

func TestMatrixAgreesWithCosine(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{1, 15, 64, 100, 384, 1536} {
		var m Matrix
		rows := make([][]int8, chunkRows+3) // a whole chunk without vectors
		for range 2 * chunkRows {
			rows = append(rows, randomVector(r, width))
		}
		rows = append(rows, nil, randomVector(r, width+1))
		for i, row := range rows {
			if got := m.Append(row); got != i {
				t.Fatalf("Append returned row %d, want %d", got, i)
			}
		}
		q := randomVector(r, width)
		got := m.Cosines(q, []float32{9, 9})
		for i, row := range rows {
			if want := Cosine(q, row); got[i] != want || Cosine(q, m.Row(i)) != want {
				t.Fatalf("width %d, row %d: cosine %v, want %v", width, i, got[i], want)
			}
		}
		if got := m.Cosines(nil, got); slices.Max(got) != 0 || slices.Min(got) != 0 {
			t.Errorf("width %d: an empty query scored other than 0", width)
		}
	}
}

func TestASmallMatrixStaysSmallAndMayEndWithoutVectors(t *testing.T) {
	const width = 384
	v := randomVector(rand.New(rand.NewPCG(1, 2)), width)
	var m Matrix
	rows := append([][]int8{v, nil, nil, nil, nil, v}, make([][]int8, 10)...)
	for _, row := range rows {
		m.Append(row)
	}
	for i, got := range m.Cosines(v, slices.Repeat([]float32{9}, len(rows))) {
		if want := Cosine(v, rows[i]); got != want {
			t.Errorf("row %d: cosine %v, want %v", i, got, want)
		}
	}
	if m.Bytes() < 2*width || m.Bytes() > len(rows)*width {
		t.Errorf("%d rows hold %d bytes", len(rows), m.Bytes())
	}
}

func BenchmarkCosines(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	var m Matrix
	for range 100_000 {
		m.Append(randomVector(r, 384))
	}
	q := randomVector(r, 384)
	b.SetBytes(int64(m.Len() * m.Width()))
	var out []float32
	for b.Loop() {
		out = m.Cosines(q, out)
	}
}
