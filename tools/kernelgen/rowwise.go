package main

import "math"

// unroll is how many vectors a sweep takes at a time, so that sums do not wait on each other.
const unroll = 4

func bounds(b *builder) {
	lows, highs, x := b.vectors(unroll), b.vectors(unroll), b.vector()
	b.load(x, at(b.param("x")))
	for i := range unroll {
		b.unary(move, lows[i], x)
		b.unary(move, highs[i], x)
	}
	b.sweep(unroll*b.lanes(), []string{"x"}, func(at []address) {
		for i := range unroll {
			b.load(x, at[0].plus(i*b.size()))
			b.do(minimum, lows[i], lows[i], x)
			b.do(maximum, highs[i], highs[i], x)
		}
	})
	b.floatResult("low", b.fold(minimum, lows))
	b.floatResult("high", b.fold(maximum, highs))
}

func quantize(b *builder) {
	low, inverseStep, values := b.vector(), b.vector(), [4]vector(b.vectors(4))
	b.floatParam(low, "low")
	b.floatParam(inverseStep, "inverseStep")
	dst := b.param("dst")
	b.sweep(len(values)*b.lanes(), []string{"x"}, func(x []address) {
		for i, v := range values {
			b.load(v, x[0].plus(i*b.size()))
			b.do(subtract, v, v, low)
			b.do(multiply, v, v, inverseStep)
			b.unary(roundToInt, v, v)
		}
		b.storeBytes(at(dst), values)
		b.addConstant(dst, b.size())
	})
}

// gelu computes max(x, 0) - |x| * erfc(|x|/√2)/2, with erfc(z) as 1/P(z)^16 to
// within 3e-7 (Abramowitz and Stegun, formula 7.1.28).
func gelu(b *builder) {
	erfc := []float64{1, 0.0705230784, 0.0422820123, 0.0092705272, 0.0001520143, 0.0002765672, 0.0000430638}
	terms := make([]float32, len(erfc))
	for power, a := range erfc {
		// The division by √2 and the halving are folded into the coefficients.
		terms[len(erfc)-1-power] = float32(a / math.Pow(math.Sqrt2, float64(power)) * math.Pow(2, 1.0/16))
	}
	coefficients := b.constants(terms...)
	// Beyond the limit the tail is nothing, and P^16 would overflow.
	zero, limit := b.zeros(1)[0], b.constants(10)[0]
	x, magnitude, p := b.vector(), b.vector(), b.vector()
	b.sweep(b.lanes(), []string{"x"}, func(at []address) {
		b.load(x, at[0])
		b.do(subtract, magnitude, zero, x)
		b.do(maximum, magnitude, magnitude, x)
		b.do(minimum, magnitude, magnitude, limit)
		b.polynomial(p, magnitude, coefficients)
		for range 4 {
			b.do(multiply, p, p, p)
		}
		b.do(divide, p, magnitude, p)
		b.do(maximum, x, x, zero)
		b.do(subtract, x, x, p)
		b.store(at[0], x)
	})
}

func addNorm(b *builder) {
	step := unroll * b.lanes()
	count, x, y, z := b.vector(), b.vector(), b.vector(), b.vector()
	b.broadcastWord(count, b.length("x"))
	b.unary(intToFloat, count, count)

	sums := b.zeros(unroll)
	b.sweep(step, []string{"x", "y"}, func(at []address) {
		for i, sum := range sums {
			b.load(x, at[0].plus(i*b.size()))
			b.load(y, at[1].plus(i*b.size()))
			b.do(add, x, x, y)
			b.store(at[0].plus(i*b.size()), x)
			b.do(add, sum, sum, x)
		}
	})
	mean := b.fold(add, sums)
	b.do(divide, mean, mean, count)

	squares := b.zeros(unroll)
	b.sweep(step, []string{"x"}, func(at []address) {
		for i, sum := range squares {
			b.load(x, at[0].plus(i*b.size()))
			b.do(subtract, x, x, mean)
			b.do(mulAdd, sum, x, x)
		}
	})
	scale := b.fold(add, squares)
	b.do(divide, scale, scale, count)
	b.constant(x, 1e-12) // normEpsilon in package kernel
	b.do(add, scale, scale, x)
	b.unary(squareRoot, scale, scale)
	b.constant(x, 1)
	b.do(divide, scale, x, scale)

	b.sweep(b.lanes(), []string{"x", "gain", "bias"}, func(at []address) {
		b.load(x, at[0])
		b.load(y, at[1])
		b.load(z, at[2])
		b.do(subtract, x, x, mean)
		b.do(multiply, x, x, scale)
		b.do(mulAdd, z, x, y)
		b.store(at[0], z)
	})
}

// softmax takes 2^t as 2^round(t), which goes into the exponent field, times
// the Taylor series of the rest, which is good to 2e-7.
func softmax(b *builder) {
	const degree = 6
	terms := make([]float32, degree+1)
	for power := range terms {
		terms[degree-power] = float32(math.Pow(math.Ln2, float64(power)) / math.Gamma(float64(power+1)))
	}
	coefficients := b.constants(terms...)
	floor := b.constants(-60)[0] // keeps every later product clear of slow subnormal numbers
	scale, peak, x, whole, p := b.vector(), b.vector(), b.vector(), b.vector(), b.vector()
	sum := b.vector()
	b.floatParam(scale, "scale")
	b.constant(x, math.Log2E)
	b.do(multiply, scale, scale, x)

	for offset := 0; offset < lineBytes; offset += b.size() {
		down := func(body func(address)) {
			b.sweep(panelLanes, []string{"x"}, func(at []address) {
				b.load(x, at[0].plus(offset))
				body(at[0].plus(offset))
			})
		}
		b.constant(peak, -math.MaxFloat32)
		down(func(address) { b.do(maximum, peak, peak, x) })
		b.constant(sum, 0)
		down(func(a address) {
			b.do(subtract, x, x, peak)
			b.do(multiply, x, x, scale)
			b.do(maximum, x, x, floor)
			b.unary(roundToInt, whole, x)
			b.unary(intToFloat, p, whole)
			b.do(subtract, x, x, p)
			b.polynomial(p, x, coefficients)
			b.unary(intToExponent, whole, whole)
			b.do(addInts, p, p, whole)
			b.do(add, sum, sum, p)
			b.store(a, p)
		})
		b.do(divide, sum, coefficients[degree], sum) // the constant term is 1
		down(func(a address) {
			b.do(multiply, x, x, sum)
			b.store(a, x)
		})
	}
}

// dots is package vec's scan: the first n elements of q against each row. n is a multiple of lineBytes.
func dots(b *builder) {
	rows, stride, sums := b.param("rows"), b.param("stride"), b.vectors(2)
	b.sweep(1, []string{"out"}, func(out []address) {
		q, row := b.param("q"), b.copyWord(rows)
		for _, sum := range sums {
			b.constant(sum, 0)
		}
		b.loop(b.param("n"), lineBytes, func() {
			b.prefetch(at(row).plus(2048))
			for i := range lineBytes / b.size() {
				b.signedDot(sums[i%len(sums)], at(q).plus(i*b.size()), at(row).plus(i*b.size()))
			}
			b.addConstant(q, lineBytes)
			b.addConstant(row, lineBytes)
		})
		b.storeLane(out[0], b.fold(addInts, sums))
		b.addWord(rows, stride)
	})
}
