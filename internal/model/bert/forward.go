package bert

import (
	"errors"
	"fmt"
	"math"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/wordpiece"
)

// BatchTokens is the batch size that runs fastest: enough rows to pay for
// fetching the weights, and few enough to stay in a core's cache.
const BatchTokens = 192

// Embed returns, for each sequence, the mean of its tokens' states at unit
// length. It runs on the calling goroutine alone.
func (m *Model) Embed(batch []wordpiece.Sequence) ([][]float32, error) {
	w, err := m.run(batch, nil)
	if err != nil {
		return nil, err
	}
	defer m.workspaces.Put(w)
	vectors := make([][]float32, len(batch))
	states := w.states
	for i, s := range batch {
		vectors[i] = unitMean(states[:len(s.IDs)*Width])
		states = states[len(s.IDs)*Width:]
	}
	return vectors, nil
}

// run takes a batch through all layers. The caller puts the workspace back.
func (m *Model) run(batch []wordpiece.Sequence, team *team) (*workspace, error) {
	w, err := m.begin(batch)
	if err != nil {
		return nil, err
	}
	w.team = team
	for i := range m.layers {
		w.attend(&m.layers[i], batch, MaxTokens)
		w.transform(&m.layers[i])
	}
	return w, nil
}

// Score returns a cross-encoder's logit for each pair. It runs on the calling goroutine alone.
func (m *Model) Score(batch []wordpiece.Sequence) ([]float32, error) {
	if m.head == nil {
		return nil, errors.New("the model is not a cross-encoder")
	}
	w, err := m.begin(batch)
	if err != nil {
		return nil, err
	}
	defer m.workspaces.Put(w)
	for i := range layerCount - 1 {
		w.attend(&m.layers[i], batch, MaxTokens)
		w.transform(&m.layers[i])
	}
	// The head reads only each pair's first token, so the last layer drops the rest.
	last := &m.layers[layerCount-1]
	w.attend(last, batch, 1)
	w.keepFirstTokens(batch)
	w.transform(last)

	w.apply(m.head.pooler, w.update, w.states)
	logits := make([]float32, len(batch))
	for i := range logits {
		sum := float64(m.head.bias[0])
		for j, x := range row(w.update, i) {
			sum += math.Tanh(float64(x)) * float64(m.head.weights[j])
		}
		logits[i] = float32(sum)
	}
	return logits, nil
}

// A workspace holds one batch on its way through the layers. The sequences'
// tokens are its rows, end to end and without padding.
type workspace struct {
	kernels        *kernel.Set
	rows, capacity int
	team           *team // nil on one core

	states, context, update []float32 // Width a row
	wide                    []float32 // queries, keys and values; later the inner layer
	quantized               []uint8
	ranges                  []kernel.Range
	queries, scores         []float32 // of one head, with a column for each of Lanes tokens
}

func newWorkspace(kernels *kernel.Set, capacity int) *workspace {
	rows := capacity + kernel.Slack
	return &workspace{
		kernels:   kernels,
		capacity:  capacity,
		states:    kernel.Aligned[float32](rows * Width),
		context:   kernel.Aligned[float32](rows * Width),
		update:    kernel.Aligned[float32](rows * Width),
		wide:      kernel.Aligned[float32](rows * innerWidth),
		quantized: kernel.Aligned[uint8](rows * innerWidth),
		ranges:    make([]kernel.Range, rows),
		queries:   kernel.Aligned[float32](headWidth * kernel.Lanes),
		scores:    kernel.Aligned[float32](rows * kernel.Lanes),
	}
}

// begin returns a workspace that holds the batch's input embeddings.
func (m *Model) begin(batch []wordpiece.Sequence) (*workspace, error) {
	rows := 0
	for _, s := range batch {
		if len(s.IDs) == 0 || len(s.IDs) > MaxTokens {
			return nil, fmt.Errorf("a sequence has %d tokens, want 1 to %d", len(s.IDs), MaxTokens)
		}
		rows += len(s.IDs)
	}
	w, _ := m.workspaces.Get().(*workspace)
	if w == nil || w.capacity < rows {
		const growth = 64
		w = newWorkspace(m.kernels, (rows/growth+1)*growth)
	}
	w.rows, w.team = 0, nil
	for _, s := range batch {
		for position, id := range s.IDs {
			state := row(w.states, w.rows)
			if err := m.words.Read(state, int(id)*Width); err != nil {
				return nil, fmt.Errorf("look up token %d: %w; if the model file has changed, restart to load it again", id, err)
			}
			segment := row(m.segments, 0)
			if position >= s.Second {
				segment = row(m.segments, 1)
			}
			for i, x := range segment {
				state[i] += x
			}
			w.kernels.AddNorm(state, row(m.positions, position), m.inputNorm.gain, m.inputNorm.bias)
			w.rows++
		}
	}
	return w, nil
}

// attend fills in the context of the first limit tokens of each sequence.
func (w *workspace) attend(l *layer, batch []wordpiece.Sequence, limit int) {
	w.apply(l.qkv, w.wide, w.states)
	first := 0
	// Sequences and tokens go in order, since each step may overwrite the rows after its own.
	for _, s := range batch {
		n := len(s.IDs)
		for head := 0; head < Width; head += headWidth {
			w.attendHead(w.context[first*Width+head:], w.wide[first*3*Width+head:], n, min(n, limit))
		}
		first += n
	}
}

// attendHead runs one head over a sequence of n tokens, for the first wanted of
// them. Scores have a row for each key and a column for each query, so that the
// softmax runs down whole vectors and needs no mask.
func (w *workspace) attendHead(context, qkv []float32, n, wanted int) {
	const lanes, stride = kernel.Lanes, 3 * Width
	keys, values := kernel.View{Data: qkv[Width:], Row: stride, Step: 1}, qkv[2*Width:]
	weights := kernel.View{Data: w.scores, Row: 1, Step: lanes}
	queries := (*[headWidth * lanes]float32)(w.queries)
	for first := 0; first < wanted; first += lanes {
		count := min(lanes, wanted-first)
		for token := range count {
			for i, x := range (*[headWidth]float32)(qkv[(first+token)*stride:]) {
				queries[i*lanes+token&(lanes-1)] = x
			}
		}
		w.kernels.Product(w.scores, lanes, keys, w.queries, lanes, n, headWidth)
		w.kernels.Softmax(w.scores[:n*lanes], float32(1/math.Sqrt(headWidth)))
		for column := 0; column < headWidth; column += lanes {
			w.kernels.Product(context[first*Width+column:], Width, weights, values[column:], stride, count, n)
		}
	}
}

// transform is the rest of a layer, in which each token is on its own.
func (w *workspace) transform(l *layer) {
	w.apply(l.merge, w.update, w.context)
	w.addUpdate(l.attentionNorm)
	w.apply(l.expand, w.wide, w.states)
	for i := range w.rows {
		w.kernels.GELU(w.wide[i*innerWidth:][:innerWidth])
	}
	w.apply(l.contract, w.update, w.wide)
	w.addUpdate(l.outputNorm)
}

func (w *workspace) apply(l linear, dst, src []float32) {
	if l.float != nil {
		w.kernels.MulFloat(dst, src, w.rows, l.float)
		return
	}
	in := l.int8.In
	for i := range w.rows {
		w.ranges[i] = w.kernels.Quantize(w.quantized[i*in:], src[i*in:][:in])
	}
	if w.team == nil {
		w.kernels.MulInt8(dst, w.quantized, w.ranges, w.rows, l.int8)
		return
	}
	w.team.share(func(part int) { w.kernels.MulInt8Part(dst, w.quantized, w.ranges, w.rows, l.int8, part, jobParts) })
}

func (w *workspace) addUpdate(n norm) {
	for i := range w.rows {
		w.kernels.AddNorm(row(w.states, i), row(w.update, i), n.gain, n.bias)
	}
}

func (w *workspace) keepFirstTokens(batch []wordpiece.Sequence) {
	first := 0
	for i, s := range batch {
		copy(row(w.states, i), row(w.states, first))
		copy(row(w.context, i), row(w.context, first))
		first += len(s.IDs)
	}
	w.rows = len(batch)
}

func row(matrix []float32, i int) []float32 { return matrix[i*Width:][:Width] }

func unitMean(states []float32) []float32 {
	sum := make([]float32, Width)
	for i := range len(states) / Width {
		for j, x := range row(states, i) {
			sum[j] += x
		}
	}
	squares := each.Sum(sum, func(x float32) float64 { return float64(x) * float64(x) })
	scale := float32(1 / max(math.Sqrt(squares), 1e-12))
	for j := range sum {
		sum[j] *= scale
	}
	return sum
}
