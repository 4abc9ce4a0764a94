package vec

import (
	"math/bits"
	"slices"
	"unsafe"
)

// A Sketch is the signs of a vector after a fixed random rotation. The more of
// them two vectors share, the closer they are likely to be.
type Sketch [sketchBits / 64]uint64

const sketchBits = 384

// rotated flips the signs of v at random, folds or repeats it to the width of a
// sketch, and mixes each third with a Hadamard transform.
func rotated(v []int8) (r [sketchBits]int32) {
	for i := 0; len(v) > 0 && i < max(len(v), sketchBits); i++ {
		h := uint32(i+1) * 0x9e3779b1
		h = (h ^ h>>15) * 0x85ebca6b
		r[i%sketchBits] += int32(v[i%len(v)]) * (int32(h>>31)*2 - 1)
	}
	for step := 1; step < sketchBits/3; step *= 2 {
		for from := 0; from < sketchBits; from += 2 * step {
			for i := from; i < from+step; i++ {
				r[i], r[i+step] = r[i]+r[i+step], r[i]-r[i+step]
			}
		}
	}
	return r
}

// SketchOf returns the sketch of v, and what [Probe.Cosine] needs to know of its length.
func SketchOf(v []int8) (s Sketch, inverse float64) {
	for i, x := range rotated(v) {
		s[i/64] |= uint64(uint32(x)>>31) << (i % 64)
	}
	return s, inverseNorm(v)
}

// A Probe is a vector that is ready to be compared with many.
type Probe struct {
	vector  []int8
	inverse float64
	signs   Sketch
	// large marks the signs that count. Those of small elements are mostly noise.
	large Sketch
}

// MaxDistance bounds [Probe.Distance].
const MaxDistance = sketchBits

// NewProbe returns the probe for v.
func NewProbe(v []int8) *Probe {
	p := &Probe{vector: v}
	p.signs, p.inverse = SketchOf(v)
	sizes := rotated(v)
	for i, x := range sizes {
		sizes[i] = max(x, -x)
	}
	// Leaving out this share is best for a normal distribution.
	least := slices.Sorted(slices.Values(sizes[:]))[sketchBits*46/100]
	for i, size := range sizes {
		p.large[i/64] |= uint64(Bit[int](size >= least)) << (i % 64)
	}
	return p
}

// Distance is lower for the sketch of a vector that is closer to p's.
func (p *Probe) Distance(s *Sketch) int {
	return bits.OnesCount64((s[0]^p.signs[0])&p.large[0]) + bits.OnesCount64((s[1]^p.signs[1])&p.large[1]) +
		bits.OnesCount64((s[2]^p.signs[2])&p.large[2]) + bits.OnesCount64((s[3]^p.signs[3])&p.large[3]) +
		bits.OnesCount64((s[4]^p.signs[4])&p.large[4]) + bits.OnesCount64((s[5]^p.signs[5])&p.large[5])
}

// Dots sets out[i] to the dot product with the i-th of some stored vectors, which
// lie end to end. If they are of another width than p, all are 0.
func (p *Probe) Dots(stored []byte, out []int32) {
	if len(stored) != len(out)*len(p.vector) {
		clear(out)
		return
	}
	fastest.dots(p.vector, unsafe.Slice((*int8)(unsafe.Pointer(unsafe.SliceData(stored))), len(stored)), out)
}

// Cosine returns [Cosine] from a vector's dot product, and the inverse that [SketchOf] gave for it.
func (p *Probe) Cosine(dot int32, inverse float64) float32 { return cosine(dot, p.inverse, inverse) }
