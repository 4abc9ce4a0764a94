package embed

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
	"github.com/rem-rag/remrag/internal/model/modelhub"
)

// A lazyModel loads on first use, and tries again on the next if that fails.
type lazyModel struct {
	hub       modelhub.Hub
	files     published
	precision string
	adapter   func() *bert.Adapter // nil for the model as it was published
	loading   chan struct{}        // a mutex whose waiters can give up
	loaded    atomic.Pointer[loadedModel]
}

type loadedModel struct {
	tokenizer *subword.Tokenizer
	encoder   *bert.Model
}

func newLazyModel(cfg LocalConfig, files published) *lazyModel {
	return &lazyModel{
		hub:       modelhub.Hub{Dir: cfg.Dir, CacheDir: cfg.CacheDir, Progress: cfg.Progress},
		files:     files,
		precision: cfg.Precision,
		loading:   make(chan struct{}, 1),
	}
}

// Load makes the model ready, and downloads it if it must. After a failure it
// may be called again. The error wraps [modelhub.ErrUnavailable] when offline.
func (l *lazyModel) Load(ctx context.Context) error {
	_, err := l.get(ctx)
	return err
}

func (l *lazyModel) get(ctx context.Context) (*loadedModel, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if m := l.loaded.Load(); m != nil {
		return m, nil
	}
	select {
	case l.loading <- struct{}{}:
		defer func() { <-l.loading }()
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for %s to load: %w", l.files.Name(), ctx.Err())
	}
	if m := l.loaded.Load(); m != nil {
		return m, nil
	}
	m, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	l.loaded.Store(m)
	return m, nil
}

func (l *lazyModel) read(ctx context.Context) (*loadedModel, error) {
	if l.precision != "" && l.precision != Int8 && l.precision != Float32 {
		return nil, fmt.Errorf("the model precision is %q, want %q or %q", l.precision, Int8, Float32)
	}
	folder, err := l.hub.Fetch(ctx, l.files.Model)
	if err != nil {
		return nil, err
	}
	if l.adapter == nil {
		return l.open(folder)
	}
	key := adaptedKey{folder, l.precision == Float32, l.adapter()}
	if m, ok := adapted.Load(key); ok {
		return m.(*loadedModel), nil
	}
	m, err := l.open(folder)
	if err == nil {
		adapted.Store(key, m)
	}
	return m, err
}

// adapted holds each model that has an adapter. Callers can hand one embedder to
// many engines, but not one of these, so the process shares them.
var adapted sync.Map

type adaptedKey struct {
	folder  string
	float32 bool
	adapter *bert.Adapter
}

// tokenizers holds one for each vocabulary's checksum, since the larger takes 15 MB and three models use it.
var tokenizers sync.Map

func (p published) readTokenizer(folder string) (*subword.Tokenizer, error) {
	read, _ := tokenizers.LoadOrStore(p.Files[0].SHA256, sync.OnceValues(func() (*subword.Tokenizer, error) {
		vocabulary, err := os.ReadFile(filepath.Join(folder, p.Files[0].Name))
		if err != nil {
			tokenizers.Delete(p.Files[0].SHA256)
			return nil, err
		}
		return p.tokenizer(vocabulary)
	}))
	return read.(func() (*subword.Tokenizer, error))()
}

func (l *lazyModel) open(folder string) (*loadedModel, error) {
	tokenizer, err := l.files.readTokenizer(folder)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", l.files.Name(), err)
	}
	cacheDir, _ := l.hub.CacheFolder(l.files.Model) // with none, the weights are rounded at each start
	var adapter *bert.Adapter
	if l.adapter != nil {
		if adapter = l.adapter(); cacheDir != "" {
			cacheDir = filepath.Join(cacheDir, fmt.Sprintf("adapter-%08x", crc32.ChecksumIEEE(adapter.File)))
		}
	}
	encoder, err := bert.Load(filepath.Join(folder, weightsFile),
		bert.Options{Vocabulary: l.files.words, Layers: l.files.layers, Int8: l.precision != Float32, CacheDir: cacheDir, Adapter: adapter})
	if err != nil {
		return nil, err
	}
	return &loadedModel{tokenizer, encoder}, nil
}
