package kernel

import (
	"math"
	"unsafe"
)

// normEpsilon is added to the variance in a layer normalization.
const normEpsilon = 1e-12

// portable returns the kernels that run anywhere, and that the others are
// tested against. Each tile is one row of one panel.
func portable() *Set {
	s := &Set{Name: "portable", bounds: bounds, quantize: quantize, gelu: gelu, addNorm: addNorm, softmax: softmax, transpose: transpose}
	s.floatTile.set(1, Lanes, floatTile)
	s.int8Tile.set(1, Lanes, int8Tile)
	s.product.set(1, Lanes, product)
	s.shortTile, s.wideProduct, s.rowProduct = s.int8Tile, s.product, s.product
	return s
}

func (t *tile[F]) set(rows, columns int, fill F) { *t = tile[F]{rows, columns, fill} }

func floatTile(dst *float32, _ int, src *float32, depth int, weights, bias *float32) {
	product(dst, 0, src, 0, 1, weights, Lanes, depth)
	out := unsafe.Slice(dst, Lanes)
	for lane, b := range unsafe.Slice(bias, Lanes) {
		out[lane] += b
	}
}

func product(dst *float32, _ int, a *float32, _, aStep int, b *float32, bStep, depth int) {
	out := unsafe.Slice(dst, Lanes)
	left, right := unsafe.Slice(a, (depth-1)*aStep+1), unsafe.Slice(b, (depth-1)*bStep+Lanes)
	for lane := 0; lane < Lanes; lane += 4 {
		var s0, s1, s2, s3 float32
		for k := range depth {
			x, line := left[k*aStep], (*[4]float32)(right[k*bStep+lane:])
			s0 += x * line[0]
			s1 += x * line[1]
			s2 += x * line[2]
			s3 += x * line[3]
		}
		out[lane], out[lane+1], out[lane+2], out[lane+3] = s0, s1, s2, s3
	}
}

func int8Tile(dst *float32, _ int, src *uint8, depth int, weights *int8, ranges, columns *float32, _ *uint16, _, _ int) {
	r := (*Range)(unsafe.Pointer(ranges))
	row, panel := unsafe.Slice(src, depth), unsafe.Slice(weights, depth*Lanes)
	var sums [Lanes]int32
	for k := 0; k < depth; k += 4 {
		a, b, c, d := int32(row[k]), int32(row[k+1]), int32(row[k+2]), int32(row[k+3])
		line := (*[4 * Lanes]int8)(panel[k*Lanes:])
		for lane := range sums {
			sums[lane] += a*int32(line[4*lane]) + b*int32(line[4*lane+1]) + c*int32(line[4*lane+2]) + d*int32(line[4*lane+3])
		}
	}
	out, column := unsafe.Slice(dst, Lanes), unsafe.Slice(columns, columnFields*Lanes)
	for lane, sum := range sums {
		out[lane] = float32(sum)*column[lane]*r.Step + (r.Low*column[Lanes+lane] + column[2*Lanes+lane])
	}
}

func transpose(dst, src *float32, srcStride, columns int) {
	out, in := unsafe.Slice(dst, columns*Lanes), unsafe.Slice(src, (Lanes-1)*srcStride+columns)
	for i := range out {
		out[i] = in[i%Lanes*srcStride+i/Lanes]
	}
}

func bounds(x []float32) (low, high float32) {
	low, high = x[0], x[0]
	for _, v := range x {
		low, high = min(low, v), max(high, v)
	}
	return low, high
}

func quantize(dst []uint8, x []float32, low, inverseStep float32) {
	for i, v := range x {
		dst[i] = uint8(math.RoundToEven(float64((v - low) * inverseStep)))
	}
}

func gelu(x []float32) {
	for i, v := range x {
		x[i] = v * float32(1+math.Erf(float64(v)/math.Sqrt2)) / 2
	}
}

func addNorm(x, y, gain, bias []float32) {
	var sum, squares float64
	for i := range x {
		x[i] += y[i]
		sum += float64(x[i])
	}
	mean := float32(sum / float64(len(x)))
	for _, v := range x {
		squares += float64((v - mean) * (v - mean))
	}
	scale := float32(1 / math.Sqrt(squares/float64(len(x))+normEpsilon))
	for i, v := range x {
		x[i] = (v-mean)*scale*gain[i] + bias[i]
	}
}

func softmax(x []float32, scale float32) {
	for lane := range Lanes {
		peak, sum := x[lane], float32(0)
		for i := lane; i < len(x); i += Lanes {
			peak = max(peak, x[i])
		}
		for i := lane; i < len(x); i += Lanes {
			x[i] = float32(math.Exp(float64((x[i] - peak) * scale)))
			sum += x[i]
		}
		for i := lane; i < len(x); i += Lanes {
			x[i] /= sum
		}
	}
}
