package bert

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

// BatchTokens is the batch size that runs fastest: enough rows to pay for
// fetching the weights, and few enough to stay in a core's cache.
const BatchTokens = 192

// Embed returns, for each sequence, the mean of its wanted tokens' states at unit
// length. It runs on the calling goroutine alone.
func (m *Model) Embed(batch []subword.Sequence) ([][]float32, error) {
	w, err := m.run(batch, nil)
	if err != nil {
		return nil, err
	}
	defer m.workspaces.Put(w)
	return each.Map(bySequence(batch, w.states.values, Width), m.unitMean), nil
}

// Score returns a cross-encoder's logit for each pair. It runs on the calling goroutine alone.
func (m *Model) Score(batch []subword.Sequence) ([]float32, error) {
	if m.head == nil {
		return nil, errors.New("the model is not a cross-encoder")
	}
	firstTokens := each.Map(batch, func(s subword.Sequence) subword.Sequence {
		s.From, s.To = 0, 1
		return s
	})
	w, err := m.run(firstTokens, nil)
	if err != nil {
		return nil, err
	}
	defer m.workspaces.Put(w)
	w.apply(m.head.pooler, w.update, w.states)
	logits := make([]float32, len(batch))
	for i := range logits {
		sum := float64(m.head.bias[0])
		for j, x := range w.update.row(i) {
			sum += math.Tanh(float64(x)) * float64(m.head.weights[j])
		}
		logits[i] = float32(sum)
	}
	return logits, nil
}

// run takes a batch through all layers, and leaves the states of its wanted
// tokens in the first rows of a workspace. The caller puts that back.
func (m *Model) run(batch []subword.Sequence, team *team) (*workspace, error) {
	w, err := m.begin(batch)
	if err != nil {
		return nil, err
	}
	w.team = team
	for i := range m.layers {
		// The other tokens are only there to be attended to, which ends within the last layer.
		last := i == len(m.layers)-1
		w.attend(&m.layers[i], batch, last)
		if last {
			w.keepWanted(batch)
		}
		w.transform(&m.layers[i])
	}
	return w, nil
}

// begin returns a workspace that holds the batch's input embeddings.
func (m *Model) begin(batch []subword.Sequence) (*workspace, error) {
	rows := 0
	for _, s := range batch {
		if len(s.IDs) == 0 || len(s.IDs) > MaxTokens {
			return nil, fmt.Errorf("a sequence has %d tokens, want 1 to %d", len(s.IDs), MaxTokens)
		}
		if from, to := s.Wanted(); from < 0 || from >= to || to > len(s.IDs) {
			return nil, fmt.Errorf("tokens %d to %d are wanted of a sequence of %d", from, to, len(s.IDs))
		}
		rows += len(s.IDs)
	}
	w, _ := m.workspaces.Get().(*workspace)
	if w == nil || w.capacity < rows {
		const growth = 64
		w = newWorkspace(m.kernels, (rows/growth+1)*growth, m.layers[0].qkv.int8 != nil)
	}
	w.rows = 0
	for _, s := range batch {
		for position, id := range s.IDs {
			word, err := m.words.lookUp(token{id, position >= s.Second})
			if err != nil {
				return nil, fmt.Errorf("look up token %d: %w; if the model file has changed, restart to load it again", id, err)
			}
			copy(w.states.row(w.rows), word)
			w.addNorm(w.rows, m.positions[position*Width:], m.inputNorm)
			w.rows++
		}
	}
	return w, nil
}

// bySequence cuts the rows of a batch's wanted tokens, each width long, into those of each sequence.
func bySequence(batch []subword.Sequence, rows []float32, width int) [][]float32 {
	return each.Map(batch, func(s subword.Sequence) (own []float32) {
		from, to := s.Wanted()
		own, rows = rows[:(to-from)*width], rows[(to-from)*width:]
		return own
	})
}

func (m *Model) unitMean(states []float32) []float32 {
	sum := make([]float32, Width)
	m.kernels.Combine(sum, slices.Repeat([]float32{1}, len(states)/Width), states)
	squares := each.Sum(sum, func(x float32) float64 { return float64(x) * float64(x) })
	scale := float32(1 / max(math.Sqrt(squares), 1e-12))
	for j := range sum {
		sum[j] *= scale
	}
	return sum
}
