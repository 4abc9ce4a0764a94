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
	"github.com/rem-rag/remrag/internal/model/bert/wordpiece"
	"github.com/rem-rag/remrag/internal/model/modelhub"
)

const (
	vocabularyFile = "vocab.txt"
	weightsFile    = "model.safetensors"
)

func embedderFiles() modelhub.Model {
	return miniLM(LocalModel, "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
		90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db")
}

func rerankerFiles() modelhub.Model {
	return miniLM("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a",
		90_870_598, "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae")
}

// miniLM pins a model's weights, and the vocabulary that the family shares.
func miniLM(repo, commit string, size int64, sha256 string) modelhub.Model {
	return modelhub.Model{Repo: repo, Commit: commit, Files: []modelhub.File{
		{Name: vocabularyFile, Size: 231_508, SHA256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"},
		{Name: weightsFile, Size: size, SHA256: sha256},
	}}
}

// A lazyModel loads on first use, and tries again on the next if that fails.
type lazyModel struct {
	hub       modelhub.Hub
	files     modelhub.Model
	precision string
	adapter   func() *bert.Adapter // nil for the model as it was published
	loading   chan struct{}        // a mutex whose waiters can give up
	loaded    atomic.Pointer[loadedModel]
}

type loadedModel struct {
	tokenizer *wordpiece.Tokenizer
	encoder   *bert.Model
}

func newLazyModel(cfg LocalConfig, files modelhub.Model) *lazyModel {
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
	folder, err := l.hub.Fetch(ctx, l.files)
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

func (l *lazyModel) open(folder string) (*loadedModel, error) {
	vocabulary, err := os.ReadFile(filepath.Join(folder, vocabularyFile))
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", l.files.Name(), err)
	}
	tokenizer, err := wordpiece.New(string(vocabulary))
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", l.files.Name(), err)
	}
	cacheDir, _ := l.hub.CacheFolder(l.files) // with none, the weights are rounded at each start
	var adapter *bert.Adapter
	if l.adapter != nil {
		if adapter = l.adapter(); cacheDir != "" {
			cacheDir = filepath.Join(cacheDir, fmt.Sprintf("adapter-%08x", crc32.ChecksumIEEE(adapter.File)))
		}
	}
	encoder, err := bert.Load(filepath.Join(folder, weightsFile),
		bert.Options{Vocabulary: tokenizer.Size(), Int8: l.precision != Float32, CacheDir: cacheDir, Adapter: adapter})
	if err != nil {
		return nil, err
	}
	return &loadedModel{tokenizer, encoder}, nil
}
