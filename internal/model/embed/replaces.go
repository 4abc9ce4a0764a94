package embed

import (
	"context"
	_ "embed"

	"github.com/rem-rag/remrag/internal/model/bert/wordpiece"
)

// replacesAdapter is written by tools/fitreplace/tune.py.
//
//go:embed replaces.safetensors
var replacesAdapter []byte

// statementTokens is the length of the longest statement that the adapter was tuned on.
const statementTokens = 64

// A PairReader is an embedder that can also tell whether one statement replaces another.
type PairReader interface {
	// ReadPairs returns, for each earlier and later statement, the log odds
	// that the earlier is no longer true.
	ReadPairs(ctx context.Context, pairs [][2]string) ([]float32, error)
}

// ReadPairs runs the embedder's own weights under an adapter, so it needs no other download.
func (l *Local) ReadPairs(ctx context.Context, pairs [][2]string) ([]float32, error) {
	m, err := l.pairReader.get(ctx)
	if err != nil {
		return nil, err
	}
	var sequences []wordpiece.Sequence
	index := map[string]int{}
	for _, pair := range pairs {
		for _, text := range pair {
			if _, ok := index[text]; !ok {
				index[text], sequences = len(sequences), append(sequences, m.tokenizer.Encode(text, statementTokens))
			}
		}
	}
	vectors, err := inBatches(ctx, documentCores(), sequences, m.encoder.Embed)
	if err != nil {
		return nil, err
	}
	odds := make([]float32, len(pairs))
	for i, pair := range pairs {
		odds[i] = m.encoder.Compare(vectors[index[pair[0]]], vectors[index[pair[1]]])
	}
	return odds, nil
}
