package main

// A vector is a SIMD register, by number.
type vector int

// A word is a general register. The zero value is no register.
type word int

// An address is base + index*scale + offset, in bytes.
type address struct {
	base, index   word
	scale, offset int
}

func at(base word) address { return address{base: base} }

func (a address) plus(bytes int) address {
	a.offset += bytes
	return a
}

// An op is an operation on each lane of two vectors.
type op int

const (
	add op = iota
	subtract
	multiply
	divide
	minimum
	maximum
	addInts
	mulAdd // dst += a*b
)

// A unaryOp is an operation on each lane of one vector.
type unaryOp int

const (
	move unaryOp = iota
	squareRoot
	roundToInt
	intToFloat
	intToExponent // a shift into a float32's exponent field
)

// A machine writes assembly for one instruction set. Kernels are written once,
// against this interface. Lanes are 32 bits wide.
type machine interface {
	// lanes is the number in a vector, and registers the number of vectors that a kernel may use.
	lanes() int
	registers() int

	begin(name, signature string)
	end()
	// param loads an integer, a pointer or the base of a slice, and length a slice's length.
	param(name string) word
	length(name string) word
	floatParam(dst vector, name string)
	floatResult(name string, src vector)

	copyWord(src word) word
	addConstant(dst word, n int)
	addWord(dst, src word)
	shiftLeft(dst word, bits int)
	// loop runs body, then takes step from count, until count is used up.
	loop(count word, step int, body func())
	// strided returns n addresses that are stride apart, from base on, and the
	// registers to add to in order to move them all.
	strided(base, stride word, n int) ([]address, []word)

	load(dst vector, src address)
	store(dst address, src vector)
	storeLane(dst address, src vector)
	// loadFour, storeFour and transposeFours work on the first four lanes of a vector.
	loadFour(dst vector, src address)
	storeFour(dst address, src vector)
	transposeFours(v [4]vector)
	broadcast(dst vector, src address)
	broadcastWord(dst vector, src word)
	prefetch(a address)

	constant(dst vector, value float32)
	do(o op, dst, a, b vector)
	unary(o unaryOp, dst, src vector)
	// horner sets p to p*x + c.
	horner(p, x, c vector)
	// reduce folds v's lanes together, and leaves the result in each.
	reduce(o op, v vector)
	// storeBytes narrows four vectors of integers from 0 to 255, which it
	// destroys, to the bytes that dot takes as activations.
	storeBytes(dst address, v [4]vector)

	// beginDots must precede dot, which adds to each lane of sums the products
	// of that lane's four activations and four weights.
	beginDots()
	dot(sums, activations, weights vector)
	// signedDot adds the products of one vector's worth of int8 at a and at b to some lanes of sums.
	signedDot(sums vector, a, b address)
}

// A builder hands out a function's vector registers.
type builder struct {
	machine
	next vector
}

func (b *builder) vector() vector {
	if int(b.next) == b.registers() {
		panic("out of vector registers")
	}
	b.next++
	return b.next - 1
}

func (b *builder) vectors(n int) []vector {
	v := make([]vector, n)
	for i := range v {
		v[i] = b.vector()
	}
	return v
}

func (b *builder) constants(values ...float32) []vector {
	v := b.vectors(len(values))
	for i, value := range values {
		b.constant(v[i], value)
	}
	return v
}

func (b *builder) zeros(n int) []vector { return b.constants(make([]float32, n)...) }

// size is the number of bytes in a vector.
func (b *builder) size() int { return 4 * b.lanes() }

// polynomial evaluates coefficients, highest power first, at x.
func (b *builder) polynomial(dst, x vector, coefficients []vector) {
	b.unary(move, dst, coefficients[0])
	for _, c := range coefficients[1:] {
		b.horner(dst, x, c)
	}
}

// fold combines all lanes of all of v, and returns the vector that has the result in each lane.
func (b *builder) fold(o op, v []vector) vector {
	for _, other := range v[1:] {
		b.do(o, v[0], v[0], other)
	}
	b.reduce(o, v[0])
	return v[0]
}

// sweep walks float32 slices together, step elements at a time, for the length
// of the first. body is given where each has got to.
func (b *builder) sweep(step int, slices []string, body func(at []address)) {
	count := b.length(slices[0])
	addresses := make([]address, len(slices))
	for i, name := range slices {
		addresses[i] = at(b.param(name))
	}
	b.loop(count, step, func() {
		body(addresses)
		for _, a := range addresses {
			b.addConstant(a.base, 4*step)
		}
	})
}

// bytesParam loads a count of four-byte elements as a count of bytes.
func (b *builder) bytesParam(name string) word {
	w := b.param(name)
	b.shiftLeft(w, 2)
	return w
}
