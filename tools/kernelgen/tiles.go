package main

// The layout of weights, as package kernel describes it.
const (
	panelLanes = 16
	lineBytes  = 4 * panelLanes
)

// A shape is the part of a matrix product that one call keeps in registers.
type shape struct{ rows, columns int }

// A tile is the registers of a product: sums[r][c] += left[r] * right[c].
type tile struct {
	*builder
	sums  [][]vector
	right []vector
	left  vector
}

func newTile(b *builder, s shape) tile {
	t := tile{builder: b, right: b.vectors(s.columns / b.lanes()), left: b.vector()}
	for range s.rows {
		t.sums = append(t.sums, b.zeros(len(t.right)))
	}
	return t
}

// step takes one element of each row against one line of each panel.
func (t tile) step(rows, panels []address, accumulate func(sum, left, right vector)) {
	for c, v := range t.right {
		t.load(v, panels[c*t.size()/lineBytes].plus(c*t.size()%lineBytes))
	}
	for r, sums := range t.sums {
		t.broadcast(t.left, rows[r])
		for c, sum := range sums {
			accumulate(sum, t.left, t.right[c])
		}
	}
}

func (t tile) mulAdd(sum, left, right vector) { t.do(mulAdd, sum, left, right) }

// overWeights runs the tile down packed weights, for rows of src that are rowBytes long.
func (t tile) overWeights(rowBytes word, accumulate func(sum, left, right vector), eachStep func()) {
	panelBytes := t.copyWord(rowBytes)
	t.shiftLeft(panelBytes, 4) // a line for every four bytes of a row
	rows, rowBases := t.strided(t.param("src"), rowBytes, len(t.sums))
	panels, panelBases := t.strided(t.param("weights"), panelBytes, len(t.right)*t.size()/lineBytes)
	t.loop(t.copyWord(rowBytes), 4, func() {
		t.step(rows, panels, accumulate)
		eachStep()
		for _, base := range rowBases {
			t.addConstant(base, 4)
		}
		for _, base := range panelBases {
			t.addConstant(base, lineBytes)
		}
	})
}

func (t tile) storeSums() {
	dst, stride := t.param("dst"), t.bytesParam("dstStride")
	for _, sums := range t.sums {
		for c, sum := range sums {
			t.store(at(dst).plus(c*t.size()), sum)
		}
		t.addWord(dst, stride)
	}
}

func floatTile(b *builder, s shape) {
	t := newTile(b, s)
	t.overWeights(b.bytesParam("depth"), t.mulAdd, func() {})
	bias := b.param("bias")
	for c, v := range t.right {
		b.load(v, at(bias).plus(c*b.size()))
		for _, sums := range t.sums {
			b.do(add, sums[c], sums[c], v)
		}
	}
	t.storeSums()
}

// prefetcher returns what an int8 tile does at each step to fetch later weights.
// It is enough for two tiles to fetch as many as one reads.
func (b *builder) prefetcher(s shape) func() {
	ahead, aheadStep := b.param("ahead"), b.param("aheadStep")
	b.addWord(ahead, b.param("weights"))
	return func() {
		for column := 0; column < s.columns; column += 2 * panelLanes {
			b.prefetch(at(ahead))
			b.addWord(ahead, aheadStep)
		}
	}
}

func int8Tile(b *builder, s shape) {
	t := newTile(b, s)
	b.beginDots()
	prefetch := b.prefetcher(s)
	t.overWeights(b.param("depth"), b.dot, prefetch)
	t.storeScaled()
}

// storeScaled stores an int8 tile's sums as the numbers that they stand for.
func (t tile) storeScaled() {
	b := t.builder
	// sum*scale*step + (low*weightSum + bias), in the registers that the loop has done with.
	columns, ranges := b.param("columns"), b.param("ranges")
	x, y, offset := t.left, t.right[0], t.right[1]
	for _, sums := range t.sums {
		for c, sum := range sums {
			scale := at(columns).plus(c*b.size()/lineBytes*3*lineBytes + c*b.size()%lineBytes)
			b.load(offset, scale.plus(2*lineBytes))
			b.load(y, scale.plus(lineBytes))
			b.broadcast(x, at(ranges).plus(4))
			b.do(mulAdd, offset, x, y)
			b.unary(intToFloat, sum, sum)
			b.load(y, scale)
			b.do(multiply, sum, sum, y)
			b.broadcast(x, at(ranges))
			b.horner(sum, x, offset)
		}
		b.addConstant(ranges, 8)
	}
	t.storeSums()
}

func product(b *builder, s shape) {
	t := newTile(b, s)
	rows, bases := b.strided(b.param("a"), b.bytesParam("aRow"), s.rows)
	aStep, right, bStep := b.bytesParam("aStep"), b.param("b"), b.bytesParam("bStep")
	var lines []address
	for offset := 0; offset < 4*s.columns; offset += lineBytes {
		lines = append(lines, at(right).plus(offset))
	}
	b.loop(b.param("depth"), 1, func() {
		t.step(rows, lines, t.mulAdd)
		for _, base := range bases {
			b.addWord(base, aStep)
		}
		b.addWord(right, bStep)
	})
	t.storeSums()
}

// transpose turns panelLanes rows of src into the columns of dst, in squares of four.
func transpose(b *builder) {
	v, stride := [4]vector(b.vectors(4)), b.bytesParam("srcStride")
	dst, src := b.param("dst"), b.param("src")
	b.loop(b.param("columns"), 4, func() {
		row := b.copyWord(src)
		for first := 0; first < panelLanes; first += 4 {
			for _, x := range v {
				b.loadFour(x, at(row))
				b.addWord(row, stride)
			}
			b.transposeFours(v)
			for i, x := range v {
				b.storeFour(at(dst).plus(i*lineBytes+4*first), x)
			}
		}
		b.addConstant(src, 16)
		b.addConstant(dst, 4*lineBytes)
	})
}
