// Package vec holds embeddings as int8 vectors and compares them by cosine.
//
// Dot products are exact integers, so every result is the same, bit for bit,
// on every CPU.
package vec

import (
	"math"
	"unsafe"
)

// Quantize scales v so that its largest magnitude is 127, and rounds it. The
// scale is not kept, since a cosine does not depend on it. Elements that are
// not finite become 0.
func Quantize(v []float32) []int8 {
	var peak float64
	for _, x := range v {
		if finite(x) {
			peak = max(peak, math.Abs(float64(x)))
		}
	}
	q := make([]int8, len(v))
	if peak == 0 {
		return q
	}
	for i, x := range v {
		if finite(x) {
			q[i] = int8(math.RoundToEven(float64(x) * 127 / peak))
		}
	}
	return q
}

func finite(x float32) bool { return x >= -math.MaxFloat32 && x <= math.MaxFloat32 }

// Cosine returns the cosine of the angle between a and b. It is 0 if either is
// all zeros or their lengths differ.
func Cosine(a, b []int8) float32 {
	if len(a) != len(b) {
		return 0
	}
	return cosine(dot(a, b), inverseNorm(a), inverseNorm(b))
}

func cosine(dot int32, inverseA, inverseB float64) float32 {
	return float32(float64(dot) * (inverseA * inverseB))
}

func inverseNorm(v []int8) float64 {
	squares := dot(v, v)
	if squares == 0 {
		return 0
	}
	return 1 / math.Sqrt(float64(squares))
}

// Bytes returns a copy of v in its stored form, one byte an element. It is nil
// for an empty v.
func Bytes(v []int8) []byte {
	return append([]byte(nil), unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(v))), len(v))...)
}

// FromBytes reverses [Bytes]. The result does not share memory with b.
func FromBytes(b []byte) []int8 {
	return append([]int8(nil), unsafe.Slice((*int8)(unsafe.Pointer(unsafe.SliceData(b))), len(b))...)
}

// Bit returns 1 for true and 0 for false, as a feature of a model holds them.
func Bit[N int | float32 | float64](b bool) N {
	if b {
		return 1
	}
	return 0
}
