package bert

import (
	"math"

	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

// A workspace holds one batch on its way through the layers. The sequences'
// tokens are its rows, end to end and without padding.
type workspace struct {
	kernels        *kernel.Set
	rows, capacity int
	team           *team // nil on one core

	states, context, update, inner *matrix
	attention                      [teamSize]attention
}

// A matrix has a row for each token. If it feeds int8 layers, it has each in bytes as well.
type matrix struct {
	width  int
	values []float32
	bytes  []uint8
	ranges []kernel.Range
}

func (m *matrix) row(i int) []float32 { return m.values[i*m.width:][:m.width] }

// attention is one core's room for the heads of a block of columns, which stay in its cache.
type attention struct {
	qkv             []float32 // a block each of queries, keys and values in a row
	queries, scores []float32 // of one head, with a column for each of Lanes tokens
}

const qkvStride = 3 * kernel.Block

func newWorkspace(kernels *kernel.Set, capacity int, quantized bool) *workspace {
	rows := capacity + kernel.Slack
	newMatrix := func(width int, quantized bool) *matrix {
		m := &matrix{width: width, values: kernel.Aligned[float32](rows * width)}
		if quantized {
			m.bytes, m.ranges = kernel.Aligned[uint8](rows*width), make([]kernel.Range, rows)
		}
		return m
	}
	w := &workspace{
		kernels: kernels, capacity: capacity,
		states: newMatrix(Width, quantized), context: newMatrix(Width, quantized),
		update: newMatrix(Width, false), inner: newMatrix(innerWidth, quantized),
	}
	for i := range w.attention {
		w.attention[i] = attention{
			qkv:     w.inner.values[i*rows*qkvStride:][:rows*qkvStride], // which is idle meanwhile
			queries: kernel.Aligned[float32](headWidth * kernel.Lanes),
			scores:  kernel.Aligned[float32](rows * kernel.Lanes),
		}
	}
	return w
}

// attend fills the rows of the context: one for each token, or for each wanted one.
func (w *workspace) attend(l *layer, batch []subword.Sequence, onlyWanted bool) {
	w.team.share(Width/kernel.Block, func(member, first, end int) {
		a := &w.attention[member]
		for column := first * kernel.Block; column < end*kernel.Block; column += kernel.Block {
			for i := range 3 {
				from := i*Width + column
				w.multiply(l.qkv, kernel.Part{Data: a.qkv[i*kernel.Block:], Stride: qkvStride, From: from, To: from + kernel.Block}, w.states)
			}
			// Sequences and tokens go in order, since each step may overwrite the rows after its own.
			qkv, context := a.qkv, w.context.values[column:]
			for _, s := range batch {
				from, to := 0, len(s.IDs)
				if onlyWanted {
					from, to = s.Wanted()
				}
				for head := 0; head < kernel.Block; head += headWidth {
					a.head(w.kernels, context[head:], qkv[head:], len(s.IDs), from, to)
				}
				qkv, context = qkv[len(s.IDs)*qkvStride:], context[(to-from)*Width:]
			}
		}
	})
}

// head runs one head over a sequence of n tokens, for those between from and to.
// Scores have a row for each key and a column for each query, so that the
// softmax runs down whole vectors and needs no mask.
func (a *attention) head(kernels *kernel.Set, context, qkv []float32, n, from, to int) {
	const lanes = kernel.Lanes
	keys, values := kernel.View{Data: qkv[kernel.Block:], Row: qkvStride, Step: 1}, qkv[2*kernel.Block:]
	weights := kernel.View{Data: a.scores, Row: 1, Step: lanes}
	for first := from; first < to; first += lanes {
		kernels.Transpose(a.queries, qkv[first*qkvStride:], qkvStride)
		kernels.Product(a.scores, lanes, keys, a.queries, lanes, n, lanes, headWidth)
		kernels.Softmax(a.scores[:n*lanes], float32(1/math.Sqrt(headWidth)))
		kernels.Product(context[(first-from)*Width:], Width, weights, values, qkvStride, min(lanes, to-first), headWidth, n)
	}
}

// keepWanted drops the other tokens' states.
func (w *workspace) keepWanted(batch []subword.Sequence) {
	states := w.states.values
	w.rows = 0
	for _, s := range batch {
		from, to := s.Wanted()
		copy(w.states.values[w.rows*Width:], states[from*Width:to*Width])
		states, w.rows = states[len(s.IDs)*Width:], w.rows+to-from
	}
}

// transform is the rest of a layer, in which each token is on its own.
func (w *workspace) transform(l *layer) {
	w.eachRow(func(i int) { w.quantize(w.context, i) })
	w.apply(l.merge, w.update, w.context)
	w.eachRow(func(i int) { w.addNorm(i, w.update.row(i), l.attentionNorm) })
	w.apply(l.expand, w.inner, w.states)
	w.eachRow(func(i int) {
		w.kernels.GELU(w.inner.row(i))
		w.quantize(w.inner, i)
	})
	w.apply(l.contract, w.update, w.inner)
	w.eachRow(func(i int) { w.addNorm(i, w.update.row(i), l.outputNorm) })
}

func (w *workspace) eachRow(do func(i int)) {
	w.team.share(w.rows, func(_, first, end int) {
		for i := first; i < end; i++ {
			do(i)
		}
	})
}

// addNorm adds to the state in row i, and normalizes it.
func (w *workspace) addNorm(i int, update []float32, n norm) {
	w.kernels.AddNorm(w.states.row(i), update, n.gain, n.bias)
	w.quantize(w.states, i)
}

func (w *workspace) quantize(m *matrix, i int) {
	if m.bytes != nil {
		m.ranges[i] = w.kernels.Quantize(m.bytes[i*m.width:], m.row(i))
	}
}

// apply sets dst to a linear layer's outputs.
func (w *workspace) apply(l linear, dst, src *matrix) {
	w.team.share(dst.width/kernel.Block, func(_, first, end int) {
		from, to := first*kernel.Block, end*kernel.Block
		w.multiply(l, kernel.Part{Data: dst.values[from:], Stride: dst.width, From: from, To: to}, src)
	})
}

func (w *workspace) multiply(l linear, dst kernel.Part, src *matrix) {
	if l.float != nil {
		w.kernels.MulFloat(dst, src.values, w.rows, l.float)
	} else {
		w.kernels.MulInt8(dst, src.bytes, src.ranges, w.rows, l.int8)
	}
}
