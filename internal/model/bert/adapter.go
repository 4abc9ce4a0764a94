package bert

import (
	"bytes"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/safetensors"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

// An Adapter tunes an embedder. With a head, it makes it a tagger of tokens.
type Adapter struct {
	// File is in the safetensors format. For each linear layer that it tunes, it holds two thin
	// matrices, "up" and "down", whose product is added to the weights.
	File []byte
	Rank int
	// Head has a row of [Width] weights for each element of Bias. Their number
	// is a multiple of 64, and at most 1,536.
	Head, Bias []float32
}

// adapt gives m an adapter's head, and has r adapt the linear layers that it reads.
func (m *Model) adapt(r *reader, a *Adapter) error {
	tensors, err := safetensors.Open(bytes.NewReader(a.File), int64(len(a.File)))
	if r.adapter = (&reader{file: tensors, rank: a.Rank}); a.Head != nil {
		m.tagger = kernel.PackFloat(a.Head, a.Bias)
	}
	return err
}

// addUpdate adds an adapter's update to the weights of the named layer.
func (r *reader) addUpdate(weights []float32, name string, in, out int) error {
	if !r.file.Has(name + ".up") {
		return nil
	}
	up, down := r.floats(name+".up", out, r.rank), r.floats(name+".down", r.rank, in)
	for i, scale := range up {
		target := weights[i/r.rank*in:][:in]
		for j, x := range down[i%r.rank*in:][:in] {
			target[j] += float32(scale * x) // the conversion rules out a fused multiply, which only some CPUs have
		}
	}
	return r.err
}

// Tag returns, for each sequence, the outputs of an adapter's head for one wanted
// token after another. It runs on the calling goroutine alone.
func (m *Model) Tag(batch []subword.Sequence) ([][]float32, error) {
	if m.tagger == nil {
		return nil, errors.New("the model has no adapter")
	}
	w, err := m.run(batch, nil)
	if err != nil {
		return nil, err
	}
	defer m.workspaces.Put(w)
	tags := &matrix{width: m.tagger.Out, values: w.inner.values}
	w.apply(linear{float: m.tagger}, tags, w.states)
	return each.Map(bySequence(batch, tags.values, tags.width), slices.Clone), nil
}
