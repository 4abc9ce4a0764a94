package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func normal(r *rand.Rand, n int, deviation float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(r.NormFloat64() * deviation)
	}
	return x
}

func wantClose(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	for i := range want {
		if difference := math.Abs(float64(got[i] - want[i])); !(difference <= tolerance*max(1, math.Abs(float64(want[i])))) {
			t.Fatalf("element %d of %d is %v, want %v", i, len(want), got[i], want[i])
		}
	}
}

// wantPortable runs compute on every set with the same random numbers, and compares the results.
func wantPortable(t *testing.T, tolerance float64, compute func(*Set, *rand.Rand) []float32) {
	t.Helper()
	want := compute(portable(), rand.New(rand.NewPCG(1, 2)))
	for _, s := range accelerated() {
		t.Run(s.Name, func(t *testing.T) { wantClose(t, compute(s, rand.New(rand.NewPCG(1, 2))), want, tolerance) })
	}
}

func mulFloat(s *Set, src, weights, bias []float32) []float32 {
	w := PackFloat(weights, bias)
	rows := len(src) / w.In
	dst := make([]float32, (rows+Slack)*w.Out)
	s.MulFloat(Part{dst, w.Out, 0, w.Out}, slices.Concat(src, make([]float32, Slack*w.In)), rows, w)
	return dst[:rows*w.Out]
}

func mulInt8(s *Set, src, weights, bias []float32) []float32 {
	in, out := shape(weights, bias)
	rows := len(src) / in
	quantized, ranges := make([]uint8, (rows+Slack)*in), make([]Range, rows+Slack)
	for i := range rows {
		ranges[i] = s.Quantize(quantized[i*in:], src[i*in:][:in])
	}
	dst := make([]float32, (rows+Slack)*out)
	w := PackInt8(Aligned[byte](Int8Size(in, out)), weights, bias)
	for from := 0; from < out; from += 2 * Block {
		s.MulInt8(Part{dst[from:], out, from, min(from+2*Block, out)}, quantized, ranges, rows, w)
	}
	return dst[:rows*out]
}

func TestPortableLinearMatchesTheDefinition(t *testing.T) {
	const rows, in, out = 3, 128, 64
	r := rand.New(rand.NewPCG(1, 2))
	src, weights, bias := normal(r, rows*in, 1), normal(r, in*out, 0.1), normal(r, out, 1)
	want := slices.Repeat(bias, rows)
	for i := range want {
		for k := range in {
			want[i] += src[i/out*in+k] * weights[i%out*in+k]
		}
	}
	wantClose(t, mulFloat(portable(), src, weights, bias), want, 1e-5)
	wantClose(t, mulInt8(portable(), src, weights, bias), want, 0.05)
}

func TestLinear(t *testing.T) {
	for name, mul := range map[string]func(*Set, []float32, []float32, []float32) []float32{"float": mulFloat, "int8": mulInt8} {
		t.Run(name, func(t *testing.T) {
			wantPortable(t, 2e-5, func(s *Set, r *rand.Rand) (all []float32) {
				for _, c := range []struct{ rows, in, out int }{{1, 64, 64}, {6, 384, 128}, {7, 1536, 64}, {23, 128, 192}} {
					all = append(all, mul(s, normal(r, c.rows*c.in, 1), normal(r, c.in*c.out, 0.05), normal(r, c.out, 1))...)
				}
				return all
			})
		})
	}
}

func TestInt8FillsAnyNumberOfRows(t *testing.T) {
	wantPortable(t, 2e-5, func(s *Set, r *rand.Rand) (all []float32) {
		for rows := 1; rows <= 25; rows++ {
			all = append(all, mulInt8(s, normal(r, rows*Block, 1), normal(r, Block*Block, 0.05), normal(r, Block, 1))...)
		}
		return all
	})
}

// The largest activations against the largest weights would overflow a careless 16-bit sum.
func TestInt8DoesNotSaturate(t *testing.T) {
	wantPortable(t, 2e-5, func(s *Set, _ *rand.Rand) []float32 {
		src := slices.Concat(slices.Repeat([]float32{1}, Block-1), []float32{0, 1}, make([]float32, Block-1))
		var weights []float32
		for _, pair := range [][]float32{{1, 1}, {-1, -1}, {1, -1}, {1, 0}} {
			weights = append(weights, slices.Repeat(pair, Block/2*Block/4)...)
		}
		return mulInt8(s, src, weights, make([]float32, Block))
	})
}

// Lines are paired only where the largest activations cannot overflow their sum.
func TestPlansPairLinesSafely(t *testing.T) {
	const in = 6 * Block
	weights, bias := normal(rand.New(rand.NewPCG(1, 2)), in*Block, 1), make([]float32, Block)
	if pairs := PackInt8(Aligned[byte](Int8Size(in, Block)), weights, bias).plans[0]; pairs < in/4/4 {
		t.Errorf("only %d pairs among %d lines", pairs, in/4)
	}
	// For each output, one row is largest at just its positive weights, and one at its negative ones.
	src := make([]float32, 2*len(weights))
	for i, x := range weights {
		if x < 0 {
			i += len(weights)
		}
		src[i] = 1
	}
	wantPortable(t, 2e-5, func(s *Set, _ *rand.Rand) []float32 { return mulInt8(s, src, weights, bias) })
}

func TestQuantizeRoundTrips(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, s := range Available() {
		for _, row := range [][]float32{normal(r, 384, 3), make([]float32, Block), slices.Repeat([]float32{-2.5}, Block)} {
			quantized := make([]uint8, len(row))
			span := s.Quantize(quantized, row)
			for i, q := range quantized {
				got := span.Low + span.Step*(float32(q+uint8(s.zero))-s.zero)
				if !(math.Abs(float64(got-row[i])) <= float64(slices.Max(row)-slices.Min(row))/509+1e-20) {
					t.Fatalf("%s: element %d came back as %v, want %v", s.Name, i, got, row[i])
				}
			}
		}
	}
}

func TestGELU(t *testing.T) {
	wantPortable(t, 3e-6, func(s *Set, r *rand.Rand) []float32 {
		x := normal(r, 64*Block, 3)
		copy(x, []float32{0, 1e-20, 12, -12, 1e4, -1e4, 1e30, -1e30})
		s.GELU(x)
		return x
	})
}

func TestAddNorm(t *testing.T) {
	wantPortable(t, 1e-5, func(s *Set, r *rand.Rand) (all []float32) {
		for _, x := range [][]float32{normal(r, Block, 1), normal(r, 384, 50), make([]float32, 384)} {
			s.AddNorm(x, normal(r, len(x), float64(x[0])), normal(r, len(x), 1), normal(r, len(x), 1))
			all = append(all, x...)
		}
		return all
	})
}

func TestSoftmax(t *testing.T) {
	wantPortable(t, 2e-6, func(s *Set, r *rand.Rand) (all []float32) {
		for _, x := range [][]float32{normal(r, Lanes, 1), normal(r, 7*Lanes, 10), normal(r, 512*Lanes, 5), normal(r, 9*Lanes, 1e6)} {
			s.Softmax(x, 0.25)
			all = append(all, x...)
		}
		return all
	})
}

func TestProduct(t *testing.T) {
	wantPortable(t, 1e-5, func(s *Set, r *rand.Rand) (all []float32) {
		for _, c := range []struct{ rows, depth, row, step, columns int }{{1, 1, 1, 1, Lanes}, {13, 32, 100, 1, Lanes}, {16, 45, 1, Lanes, 2 * Lanes}} {
			const dstStride, bStride = 40, 50
			a := View{normal(r, (c.rows+Slack)*c.row+c.depth*c.step, 1), c.row, c.step}
			dst := make([]float32, (c.rows+Slack)*dstStride)
			s.Product(dst, dstStride, a, normal(r, c.depth*bStride, 1), bStride, c.rows, c.columns, c.depth)
			all = append(all, dst[:c.rows*dstStride]...)
		}
		return all
	})
}

func TestCombine(t *testing.T) {
	const rows, width = 7, 3 * Block
	r := rand.New(rand.NewPCG(1, 2))
	weights, b, want := normal(r, rows, 1), normal(r, rows*width, 1), make([]float32, width)
	for i, x := range b {
		want[i%width] += weights[i/width] * x
	}
	for _, s := range Available() {
		got := normal(r, width, 1)
		s.Combine(got, weights, b)
		t.Run(s.Name, func(t *testing.T) { wantClose(t, got, want, 1e-5) })
	}
}

func TestTranspose(t *testing.T) {
	const columns, stride = 12, 19
	src, want := normal(rand.New(rand.NewPCG(1, 2)), Lanes*stride, 1), []float32(nil)
	for column := range columns {
		for row := range Lanes {
			want = append(want, src[row*stride+column])
		}
	}
	for _, s := range Available() {
		got := make([]float32, len(want))
		s.Transpose(got, src, stride)
		t.Run(s.Name, func(t *testing.T) { wantClose(t, got, want, 0) })
	}
}
