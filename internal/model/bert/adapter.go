package bert

import (
	"bytes"
	"math"

	"github.com/rem-rag/remrag/internal/model/bert/safetensors"
)

// An adapter holds, for each linear layer, two thin matrices whose product is
// added to the weights, and a small network that compares two embeddings.
const (
	adapterRank  = 12
	hiddenWidth  = 64
	cosineWeight = 12
)

type comparer struct{ hidden, hiddenBias, out, outBias []float32 }

// adapt gives m an adapter's comparer, and has r adapt the linear layers that it reads.
func (m *Model) adapt(r *reader, adapter []byte) error {
	tensors, err := safetensors.Open(bytes.NewReader(adapter), int64(len(adapter)))
	if err != nil {
		return err
	}
	r.adapter = &reader{file: tensors}
	m.comparer = &comparer{
		r.adapter.floats("hidden.weight", hiddenWidth, 3*Width), r.adapter.floats("hidden.bias", hiddenWidth),
		r.adapter.floats("out.weight", 1, hiddenWidth), r.adapter.floats("out.bias", 1),
	}
	return r.adapter.err
}

// addUpdate adds an adapter's update to the weights of the named layer.
func (r *reader) addUpdate(weights []float32, name string, in, out int) error {
	up, down := r.floats(name+".up", out, adapterRank), r.floats(name+".down", adapterRank, in)
	for i, scale := range up {
		target := weights[i/adapterRank*in:][:in]
		for j, x := range down[i%adapterRank*in:][:in] {
			target[j] += float32(scale * x) // the conversion rules out a fused multiply, which only some CPUs have
		}
	}
	return r.err
}

// Compare returns an adapter's logit for two of m's embeddings. m must have an adapter.
func (m *Model) Compare(a, b []float32) float32 {
	inputs := append(append(make([]float32, 0, 3*Width), a...), b...)
	for i := range a {
		inputs = append(inputs, max(a[i]-b[i], b[i]-a[i]))
	}
	c, scale := m.comparer, float32(math.Sqrt(Width))
	logit := cosineWeight*dot(a, b) + c.outBias[0]
	for i, bias := range c.hiddenBias {
		logit += c.out[i] * max(scale*dot(inputs, c.hidden[i*len(inputs):])+bias, 0)
	}
	return logit
}

func dot(a, b []float32) (sum float32) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}
