package vec

import "slices"

// chunkRows is how many rows are allocated at a time. The first chunk grows to
// that by doubling, since many matrices stay small.
const chunkRows = 128

// A Matrix is a growing list of vectors that can be scanned quickly. The zero
// value is empty and ready to use. Any number of goroutines may read it, but
// none while Append runs.
type Matrix struct {
	width        int
	chunks       [][]int8 // each ends no sooner than its last vector
	inverseNorms []float64
}

// Len returns the number of rows.
func (m *Matrix) Len() int { return len(m.inverseNorms) }

// Width returns the length of the first non-empty vector appended, or 0.
func (m *Matrix) Width() int { return m.width }

// Bytes returns the memory that the rows hold.
func (m *Matrix) Bytes() int {
	n := 8 * cap(m.inverseNorms)
	for _, chunk := range m.chunks {
		n += len(chunk)
	}
	return n
}

// Append copies v into a new row and returns its index. A v that is empty, or
// not of the matrix's width, takes a row that scores 0 against every query, as
// it would with [Cosine].
func (m *Matrix) Append(v []int8) (row int) {
	row = m.Len()
	if row%chunkRows == 0 {
		m.chunks = append(m.chunks, nil)
	}
	if m.width == 0 {
		m.width = len(v)
	}
	if len(v) == 0 || len(v) != m.width {
		m.inverseNorms = append(m.inverseNorms, 0)
		return row
	}
	chunk, start := &m.chunks[row/chunkRows], row%chunkRows*m.width
	if start >= len(*chunk) {
		grown := make([]int8, min(max(2*row, 4), chunkRows)*m.width)
		copy(grown, *chunk)
		*chunk = grown
	}
	copy((*chunk)[start:], v)
	m.inverseNorms = append(m.inverseNorms, inverseNorm(v))
	return row
}

// Row returns row i, or nil if it holds no vector or only zeros. The caller
// must not change it. It stays valid as the matrix grows.
func (m *Matrix) Row(i int) []int8 {
	if m.inverseNorms[i] == 0 {
		return nil
	}
	return m.chunks[i/chunkRows][i%chunkRows*m.width:][:m.width:m.width]
}

// Cosines returns [Cosine] of q with every row, in order. It overwrites out,
// and grows it if it is too small.
func (m *Matrix) Cosines(q []int8, out []float32) []float32 {
	out = slices.Grow(out[:0], m.Len())[:m.Len()]
	inverseQ := inverseNorm(q)
	var sums [chunkRows]int32
	for c, chunk := range m.chunks {
		first := c * chunkRows
		scores := out[first:min(first+chunkRows, len(out))]
		if chunk == nil || len(q) != m.width {
			clear(scores)
			continue
		}
		filled := min(len(scores), len(chunk)/m.width)
		clear(scores[filled:])
		fastest.dots(q, chunk, sums[:filled])
		for i, inverse := range m.inverseNorms[first:][:filled] {
			scores[i] = cosine(sums[i], inverseQ, inverse)
		}
	}
	return out
}
