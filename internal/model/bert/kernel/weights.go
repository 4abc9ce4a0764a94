package kernel

import (
	"math"
	"slices"
	"unsafe"
)

// Weights are stored in panels of Lanes outputs. A panel is a run of 64-byte
// lines, and each line holds four bytes for each output: one float32, or the
// int8 weights of four inputs. Every CPU uses this one layout.

// FloatWeights are a linear layer's parameters at full precision.
type FloatWeights struct {
	In, Out int
	panels  []float32
	bias    []float32
}

// PackFloat lays out weights, which has one row for each element of bias.
func PackFloat(weights, bias []float32) *FloatWeights {
	in, out := shape(weights, bias)
	w := &FloatWeights{In: in, Out: out, panels: Aligned[float32](in * out), bias: bias}
	for o := range out {
		panel := w.panels[o/Lanes*Lanes*in+o%Lanes:]
		for i, x := range weights[o*in:][:in] {
			panel[i*Lanes] = x
		}
	}
	return w
}

// Int8Weights are a linear layer's parameters, with each output's weights
// rounded to multiples of its own scale.
type Int8Weights struct {
	In, Out int
	panels  []int8
	// columns holds, for each panel, Lanes each of the scales, the sums of the
	// rounded weights times their scale, and the biases.
	columns []float32
	// plans has, for each panel, an order for its lines: the number of pairs, the pairs, the
	// number of other lines, and those. A line is named by its first input. See [planLines].
	plans []uint16
}

// planSize has room for the two counts, and keeps the next layer on a cache line.
func planSize(in int) int { return in/4 + 8 }

const columnFields = 3

// Int8Size returns the number of bytes that a layer of this shape occupies.
func Int8Size(in, out int) int { return in*out + 4*columnFields*out + 2*planSize(in)*out/Lanes }

// Int8View returns the weights held in storage, which must come from [Aligned].
func Int8View(storage []byte, in, out int) *Int8Weights {
	storage = storage[:Int8Size(in, out)]
	return &Int8Weights{
		In: in, Out: out,
		panels:  unsafe.Slice((*int8)(unsafe.Pointer(&storage[0])), in*out),
		columns: unsafe.Slice((*float32)(unsafe.Pointer(&storage[in*out])), columnFields*out),
		plans:   unsafe.Slice((*uint16)(unsafe.Pointer(&storage[in*out+4*columnFields*out])), planSize(in)*out/Lanes),
	}
}

// PackInt8 rounds weights, which has one row for each element of bias, into storage.
func PackInt8(storage []byte, weights, bias []float32) *Int8Weights {
	in, out := shape(weights, bias)
	w := Int8View(storage, in, out)
	for o := range out {
		row := weights[o*in:][:in]
		scale := int8Scale(row)
		first, lane := o/Lanes*Lanes, o%Lanes
		panel := w.panels[first*in+4*lane:]
		sum := 0
		for i, x := range row {
			q := int8(math.RoundToEven(float64(x / scale)))
			panel[i/4*4*Lanes+i%4] = q
			sum += int(q)
		}
		column := w.columns[first*columnFields+lane:]
		column[0], column[Lanes], column[2*Lanes] = scale, scale*float32(sum), bias[o]
	}
	for panel := range out / Lanes {
		copy(w.plans[panel*planSize(in):], planLines(w.panels[panel*Lanes*in:][:Lanes*in]))
	}
	return w
}

// planLines pairs each line of a panel with the first other one that it can share
// 16-bit sums with, which saves AVX2 a quarter of its multiplications. Most find one.
func planLines(panel []int8) []uint16 {
	var left, paired, alone []uint16
	for input := 0; input < len(panel)/Lanes; input += 4 {
		left = append(left, uint16(input))
	}
	for len(left) > 0 {
		line := left[0]
		left = left[1:]
		if i := slices.IndexFunc(left, func(other uint16) bool { return fitTogether(panel[int(line)*Lanes:], panel[int(other)*Lanes:]) }); i >= 0 {
			paired = append(paired, line, left[i])
			left = slices.Delete(left, i, i+1)
		} else {
			alone = append(alone, line)
		}
	}
	return slices.Concat([]uint16{uint16(len(paired) / 2)}, paired, []uint16{uint16(len(alone))}, alone)
}

// fitTogether reports whether, of two neighbours in line a and the same two in
// line b, the weights of either sign always sum to within ±128.
func fitTogether(a, b []int8) bool {
	for i := 0; i < 4*Lanes; i += 2 {
		p, q, r, s := int(a[i]), int(a[i+1]), int(b[i]), int(b[i+1])
		positive := max(p, 0) + max(q, 0) + max(r, 0) + max(s, 0)
		if max(positive, positive-(p+q+r+s)) > 128 {
			return false
		}
	}
	return true
}

// int8Scale returns the finest scale at which each weight is within ±127, and
// each pair of neighbours sums to within ±128 after rounding. AVX2 adds two
// products in 16 bits, and 255 * 128 fits, so its sums are exact like the others'.
func int8Scale(row []float32) float32 {
	peak := 1e-30
	for i := 0; i < len(row); i += 2 {
		a, b := float64(row[i]), float64(row[i+1])
		peak = max(peak, math.Abs(a), math.Abs(b), math.Abs(a+b))
	}
	return float32(peak / 127)
}

func shape(weights, bias []float32) (in, out int) {
	mustBeBlocks(bias)
	in, out = len(weights)/len(bias), len(bias)
	mustBeBlocks(weights[:in])
	return in, out
}

// Aligned returns n zeros that start on a cache line.
func Aligned[T float32 | byte](n int) []T {
	const line = 64
	s := make([]T, n+line)
	skip := -uintptr(unsafe.Pointer(&s[0])) % line / unsafe.Sizeof(s[0])
	return s[skip:][:n:n]
}
