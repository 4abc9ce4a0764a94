// Package kernel holds the arithmetic of a transformer, once in portable Go and
// again in assembly for each kind of CPU.
//
// Matrices are row-major. No row's result depends on another row, or on where
// in the matrix it stands, so a text gets the same bits in any batch.
//
// tools/kernelgen writes the assembly. The purego build tag leaves it out.
package kernel

import "sync"

const (
	// Lanes is the number of columns in a panel of weights, and in the operand of [Set.Softmax].
	Lanes = 16
	// Block divides the length of every row of activations or weights.
	Block = 64
	// Slack is how many rows past the last a kernel may read or overwrite, since
	// it works in whole tiles. Every matrix must have that room.
	Slack = 16
)

// A Set is the kernels for one kind of CPU. Its methods check their operands'
// bounds, which the assembly does not.
type Set struct {
	Name string

	floatTile tile[func(dst *float32, dstStride int, src *float32, depth int, weights, bias *float32)]
	// The int8 tiles also load later weights into the cache, from ahead bytes past their own. At each
	// step they move aheadStep bytes on, once for every two panels. Only AVX2's follows the plan.
	int8Tile, shortTile              tile[func(dst *float32, dstStride int, src *uint8, depth int, weights *int8, ranges, columns *float32, plan *uint16, ahead, aheadStep int)]
	product, wideProduct, rowProduct tile[func(dst *float32, dstStride int, a *float32, aRow, aStep int, b *float32, bStep, depth int)]

	// zero is 128 if quantized rows hold signed bytes, and 0 if unsigned.
	zero float32

	bounds    func(x []float32) (low, high float32)
	quantize  func(dst []uint8, x []float32, low, inverseStep float32)
	gelu      func(x []float32)
	addNorm   func(x, y, gain, bias []float32)
	softmax   func(x []float32, scale float32)
	transpose func(dst, src *float32, srcStride, columns int)
}

// A tile is a function that fills so many rows and columns of a product.
type tile[F any] struct {
	rows, columns int
	fill          F
}

// Best returns the fastest set that this CPU runs.
func Best() *Set { return best() }

var best = sync.OnceValue(func() *Set { return Available()[0] })

// Available returns every set that this CPU runs, fastest first. The last is the portable one.
func Available() []*Set { return append(accelerated(), portable()) }

// A Part is some columns of a product, in whole blocks. Parts may be filled at the same time.
type Part struct {
	// Data has the first row's columns, and each next row's Stride further on.
	Data     []float32
	Stride   int
	From, To int
}

// check panics unless p is whole blocks of out columns, and has room for so many rows.
func (p Part) check(rows, out int) {
	if p.From%Block != 0 || p.To > out {
		panic("kernel: a part is not within the product's blocks")
	}
	mustBeBlocks(p.Data[max(rows-1, 0)*p.Stride:][:p.To-p.From])
}

// MulFloat sets the first rows of dst to those of src times w, plus w's bias.
func (s *Set) MulFloat(dst Part, src []float32, rows int, w *FloatWeights) {
	t := s.floatTile
	padded := roundUp(rows, t.rows)
	dst.check(padded, w.Out)
	_ = src[:padded*w.In]
	for column := dst.From; column < dst.To; column += t.columns {
		for row := 0; row < rows; row += t.rows {
			t.fill(&dst.Data[row*dst.Stride+column-dst.From], dst.Stride, &src[row*w.In], w.In, &w.panels[column*w.In], &w.bias[column])
		}
	}
}

// MulInt8 is [Set.MulFloat] for rows that [Set.Quantize] has made.
func (s *Set) MulInt8(dst Part, src []uint8, ranges []Range, rows int, w *Int8Weights) {
	tall, short := s.int8Tile, s.shortTile
	padded := roundUp(rows, tall.rows)
	dst.check(padded, w.Out)
	_, _ = src[:padded*w.In], ranges[:padded]

	// Short tiles take the place of the last tall ones, while they still cover the rows.
	tiles := padded / tall.rows
	tallRows := padded - (padded-rows)/max(tall.rows-short.rows, 1)*tall.rows
	// Weights come from far away. Each tile fetches its share of the next columns' while it works.
	prefetches, shares := roundUp(tall.columns, 2*Lanes)/(2*Lanes), max(tiles, 2)
	aheadStep := roundUp(4*tall.columns/prefetches, shares) / shares
	for column := dst.From; column < dst.To; column += tall.columns {
		t, ahead := tall, tall.columns*w.In
		for row := 0; row < rows; row += t.rows {
			if row >= tallRows {
				t = short
			}
			t.fill(&dst.Data[row*dst.Stride+column-dst.From], dst.Stride, &src[row*w.In], w.In,
				&w.panels[column*w.In], &ranges[row].Step, &w.columns[column*columnFields], &w.plans[column/Lanes*planSize(w.In)], ahead, aheadStep)
			ahead += w.In / 4 * prefetches * aheadStep
		}
	}
}

// A Range turns a quantized row back into numbers: byte q stands for Low + q*Step.
type Range struct{ Step, Low float32 }

// Quantize spreads the values of row over the 256 values of a byte.
func (s *Set) Quantize(dst []uint8, row []float32) Range {
	mustBeBlocks(row)
	low, high := s.bounds(row)
	step := max((high-low)/255, 1e-30)
	s.quantize(dst[:len(row)], row, low, 1/step)
	return Range{Step: step, Low: low + s.zero*step}
}

// GELU applies the Gaussian error linear unit to each element.
func (s *Set) GELU(x []float32) {
	mustBeBlocks(x)
	s.gelu(x)
}

// AddNorm sets row x to the layer normalization of x + y.
func (s *Set) AddNorm(x, y, gain, bias []float32) {
	mustBeBlocks(x)
	s.addNorm(x, y[:len(x)], gain[:len(x)], bias[:len(x)])
}

// Softmax turns each column of scale * x, whose rows are [Lanes] long, into
// probabilities. scale must be positive.
func (s *Set) Softmax(x []float32, scale float32) {
	if len(x) == 0 || len(x)%Lanes != 0 {
		panic("kernel: softmax of partial rows")
	}
	s.softmax(x, scale)
}

// A View is a matrix whose element (i, k) is Data[i*Row + k*Step].
type View struct {
	Data      []float32
	Row, Step int
}

// Product sets the first rows of dst to those of a times b. The rows of dst and
// b start a stride apart, and have so many columns: a multiple of [Lanes]. b has depth of them.
func (s *Set) Product(dst []float32, dstStride int, a View, b []float32, bStride, rows, columns, depth int) {
	t := &s.wideProduct
	if columns&(t.columns-1) != 0 {
		t = &s.product
	}
	last, width := (rows-1)|(t.rows-1), (columns-1)|(Lanes-1) // these tiles' sides are powers of two
	_, _, _ = dst[last*dstStride+width], a.Data[last*a.Row+(depth-1)*a.Step], b[(depth-1)*bStride+width]
	for row := 0; row < rows; row += t.rows {
		for column := 0; column < columns; column += t.columns {
			t.fill(&dst[row*dstStride+column], dstStride, &a.Data[row*a.Row], a.Row, a.Step, &b[column], bStride, depth)
		}
	}
}

// Combine sets dst to the sum of the first rows of b, each times its weight. They are as long as dst.
func (s *Set) Combine(dst, weights, b []float32) {
	mustBeBlocks(dst)
	t := s.rowProduct
	_ = b[len(weights)*len(dst)-1]
	for column := 0; column < len(dst); column += t.columns {
		t.fill(&dst[column], 0, &weights[0], 0, 1, &b[column], len(dst), len(weights))
	}
}

// Transpose fills dst, whose rows are [Lanes] long and a multiple of four in number,
// with the first columns of Lanes rows of src, which start a stride apart.
func (s *Set) Transpose(dst, src []float32, stride int) {
	mustBeBlocks(dst)
	columns := len(dst) / Lanes
	_ = src[(Lanes-1)*stride+columns-1]
	s.transpose(&dst[0], &src[0], stride, columns)
}

func mustBeBlocks(x []float32) {
	if len(x) == 0 || len(x)%Block != 0 {
		panic("kernel: a row's length is not a multiple of Block")
	}
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
