// Package bert runs the MiniLM family of BERT encoders: as a sentence
// embedder with mean pooling, as a tagger of tokens, or as a cross-encoder with one output.
package bert

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/safetensors"
)

// The family's dimensions. Loading checks every tensor against them.
const (
	// Width is the length of an embedding.
	Width = 384
	// MaxTokens is the length of the longest sequence.
	MaxTokens = 512

	headWidth  = 32
	innerWidth = 1536
)

// Options say how to load a model.
type Options struct {
	// Vocabulary is the number of word embeddings.
	Vocabulary, Layers int
	// Int8 rounds the linear layers' weights and inputs to bytes.
	Int8 bool
	// CacheDir, if set, keeps the rounded weights between runs. It must be used
	// for this one weights file and adapter only.
	CacheDir string
	// Adapter, if set, tunes an embedder for [Model.Tag].
	Adapter *Adapter
	// Kernels defaults to the best for this CPU.
	Kernels *kernel.Set
}

// A Model is a loaded encoder. It is safe for concurrent use.
type Model struct {
	kernels    *kernel.Set
	words      wordTable
	positions  []float32
	inputNorm  norm
	layers     []layer
	head       *scoringHead         // nil in an embedder
	tagger     *kernel.FloatWeights // nil without an adapter
	workspaces sync.Pool
}

type layer struct {
	qkv, merge, expand, contract linear
	attentionNorm, outputNorm    norm
}

// A linear layer holds its weights in one of the two precisions.
type linear struct {
	float *kernel.FloatWeights
	int8  *kernel.Int8Weights
}

type norm struct{ gain, bias []float32 }

type scoringHead struct {
	pooler        linear
	weights, bias []float32
}

// Load reads a model.safetensors.
func Load(path string, opts Options) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("load model: %w", err)
	}
	m, err := load(file, opts)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("load model %s: %w", path, err), file.Close())
	}
	return m, nil
}

func load(file *os.File, opts Options) (*Model, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	tensors, err := safetensors.Open(file, info.Size())
	if err != nil {
		return nil, err
	}
	m := &Model{kernels: cmp.Or(opts.Kernels, kernel.Best()), layers: make([]layer, opts.Layers)}
	r := &reader{file: tensors}
	if tensors.Has("classifier.weight") {
		m.head = &scoringHead{weights: r.floats("classifier.weight", 1, Width), bias: r.floats("classifier.bias", 1)}
		r.prefix = "bert."
		m.head.pooler = r.floatLinear(linearSpec{[]string{"pooler.dense"}, Width, Width})
	}
	m.words.words = r.tensor("embeddings.word_embeddings.weight", opts.Vocabulary, Width)
	m.positions = r.floats("embeddings.position_embeddings.weight", MaxTokens, Width)
	m.words.segments = r.floats("embeddings.token_type_embeddings.weight", 2, Width)
	m.inputNorm = r.norm("embeddings.LayerNorm")
	if opts.Adapter != nil {
		if err := m.adapt(r, opts.Adapter); err != nil {
			return nil, fmt.Errorf("the adapter: %w", err)
		}
	}

	var specs []linearSpec
	for i := range m.layers {
		specs = append(specs, layerSpecs(i)...)
	}
	linears := r.linears(specs, opts)
	for i := range m.layers {
		name := fmt.Sprintf("encoder.layer.%d.", i)
		m.layers[i] = layer{
			qkv: linears[4*i], merge: linears[4*i+1], expand: linears[4*i+2], contract: linears[4*i+3],
			attentionNorm: r.norm(name + "attention.output.LayerNorm"),
			outputNorm:    r.norm(name + "output.LayerNorm"),
		}
	}
	return m, r.err
}

// A linearSpec names the stored layers, each in by out, that run side by side as one.
type linearSpec struct {
	names   []string
	in, out int
}

func (s linearSpec) outputs() int { return len(s.names) * s.out }

func layerSpecs(i int) []linearSpec {
	name := fmt.Sprintf("encoder.layer.%d.", i)
	self := name + "attention.self."
	return []linearSpec{
		{[]string{self + "query", self + "key", self + "value"}, Width, Width},
		{[]string{name + "attention.output.dense"}, Width, Width},
		{[]string{name + "intermediate.dense"}, Width, innerWidth},
		{[]string{name + "output.dense"}, innerWidth, Width},
	}
}
