// Package embed turns text into vectors, with a model that runs in this process
// or one behind an HTTP API, and scores passages with a local cross-encoder.
package embed

import (
	"context"
	"runtime"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
	"github.com/rem-rag/remrag/memory"
)

// The values of [LocalConfig.Precision].
const (
	Int8    = "int8"
	Float32 = "fp32"
)

// LocalConfig says where a local model is kept and how it runs. The zero value works.
type LocalConfig struct {
	// Dir is a folder that holds the model's files, or a subfolder of the
	// model's name that does. If it is set, nothing is downloaded.
	Dir string
	// CacheDir receives downloads. It defaults to remrag/models in the user's cache folder.
	CacheDir string
	// Progress, if set, is told of downloaded bytes.
	Progress memory.Progress
	// Precision is [Int8], the default, or [Float32].
	Precision string
	// Multilingual chooses [MultilingualModel] in place of [LocalModel]. The reranker has no such twin.
	Multilingual bool
}

// Local is a [memory.Embedder] that runs in this process. It reads the first 254 tokens
// of a text, or 126 if it is multilingual, and its vectors have unit length.
type Local struct{ *lazyModel }

// NewLocal returns an embedder that loads its model when first needed. It does no I/O.
func NewLocal(cfg LocalConfig) *Local { return &Local{newLazyModel(cfg, cfg.embedder())} }

// Model returns [LocalModel] or [MultilingualModel].
func (l *lazyModel) Model() string { return l.files.Repo }

// EmbedDocuments returns one vector per text, working on all cores.
func (l *Local) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	m, err := l.get(ctx)
	if err != nil {
		return nil, err
	}
	sequences := each.Map(texts, func(text string) subword.Sequence { return m.tokenizer.Encode(text, l.files.tokens) })
	return inBatches(ctx, documentCores(), sequences, m.encoder.Embed)
}

// EmbedQuery returns text's vector at once, whatever documents are waiting.
func (l *Local) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	vector, _, err := l.Query(ctx, text)
	return vector, err
}

// Query returns what [bert.Model.Query] does.
func (l *lazyModel) Query(ctx context.Context, text string) (vector, first []float32, err error) {
	m, err := l.get(ctx)
	if err != nil {
		return nil, nil, err
	}
	alone, done := documentCores().beginQuery()
	defer done()
	return m.encoder.Query(m.tokenizer.Encode(text, l.files.tokens), alone)
}

// A Reranker judges how well passages answer a query, with the cross-encoder
// ms-marco-MiniLM-L6-v2. It is safe for concurrent use.
type Reranker struct {
	*lazyModel
	// cores bounds memory when many callers score at once: a running batch holds megabytes.
	cores *cores
}

// NewReranker returns a reranker that loads its model when first needed. It does no I/O.
func NewReranker(cfg LocalConfig) *Reranker {
	return &Reranker{newLazyModel(cfg, crossEncoder), newCores(runtime.GOMAXPROCS(0))}
}

// Score returns one logit per passage, from about -11 for an unrelated one to
// 11 for a direct answer. It works on all cores, and its time grows with the
// passages' length, up to 512 tokens a pair.
func (r *Reranker) Score(ctx context.Context, query string, passages []string) ([]float32, error) {
	m, err := r.get(ctx)
	if err != nil {
		return nil, err
	}
	pairs := each.Map(passages, func(passage string) subword.Sequence { return m.tokenizer.EncodePair(query, passage, bert.MaxTokens) })
	return inBatches(ctx, r.cores, pairs, m.encoder.Score)
}

// A Tagger runs the local embedder's own weights under an adapter, so it needs
// no other download. It is safe for concurrent use.
type Tagger struct{ *lazyModel }

// NewTagger returns a tagger that loads its model and adapter when first needed. It does no I/O.
func NewTagger(cfg LocalConfig, adapter func() *bert.Adapter) *Tagger {
	t := &Tagger{newLazyModel(cfg, cfg.embedder())}
	t.adapter = adapter
	return t
}

// Tokenizer returns the model's tokenizer.
func (t *Tagger) Tokenizer(ctx context.Context) (*subword.Tokenizer, error) {
	m, err := t.get(ctx)
	if err != nil {
		return nil, err
	}
	return m.tokenizer, nil
}

// Tag returns what [bert.Model.Tag] does, working on all cores.
func (t *Tagger) Tag(ctx context.Context, sequences []subword.Sequence) ([][]float32, error) {
	m, err := t.get(ctx)
	if err != nil {
		return nil, err
	}
	return inBatches(ctx, documentCores(), sequences, m.encoder.Tag)
}
