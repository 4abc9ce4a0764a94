package embed

import (
	"context"

	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/wordpiece"
)

// A Tagger runs the local embedder's own weights under an adapter, so it needs
// no other download. It is safe for concurrent use.
type Tagger struct{ *lazyModel }

// NewTagger returns a tagger that loads its model and adapter when first needed. It does no I/O.
func NewTagger(cfg LocalConfig, adapter func() *bert.Adapter) *Tagger {
	t := &Tagger{newLazyModel(cfg, embedderFiles())}
	t.adapter = adapter
	return t
}

// Tokenizer returns the model's tokenizer.
func (t *Tagger) Tokenizer(ctx context.Context) (*wordpiece.Tokenizer, error) {
	m, err := t.get(ctx)
	if err != nil {
		return nil, err
	}
	return m.tokenizer, nil
}

// Tag returns what [bert.Model.Tag] does, working on all cores.
func (t *Tagger) Tag(ctx context.Context, sequences []wordpiece.Sequence) ([][]float32, error) {
	m, err := t.get(ctx)
	if err != nil {
		return nil, err
	}
	return inBatches(ctx, documentCores(), sequences, m.encoder.Tag)
}
