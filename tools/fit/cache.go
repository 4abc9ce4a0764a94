package main

import (
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
)

// A cache keeps what a model gave for each text, in a file between runs.
type cache[T any] struct {
	path    string
	mu      sync.Mutex
	values  map[[sha256.Size]byte]T
	changed bool
}

func openCache[T any](path string) (*cache[T], error) {
	c := &cache[T]{path: path, values: map[[sha256.Size]byte]T{}}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := gob.NewDecoder(file).Decode(&c.values); err != nil {
		return nil, fmt.Errorf("%s is damaged, so delete it: %w", path, err)
	}
	return c, nil
}

// get returns a value for each text, computing those that it lacks. Values are
// kept apart by scope.
func (c *cache[T]) get(scope string, texts []string, compute func([]string) ([]T, error)) ([]T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keyOf := func(text string) [sha256.Size]byte { return sha256.Sum256([]byte(scope + "\x00" + text)) }
	missing := each.Where(texts, func(text string) bool {
		_, known := c.values[keyOf(text)]
		return !known
	})
	if len(missing) > 0 {
		computed, err := compute(missing)
		if err != nil {
			return nil, err
		}
		for i, text := range missing {
			c.values[keyOf(text)] = computed[i]
		}
		c.changed = true
	}
	return each.Map(texts, func(text string) T { return c.values[keyOf(text)] }), nil
}

func (c *cache[T]) save() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.changed {
		return nil
	}
	file, err := os.CreateTemp(filepath.Dir(c.path), "partial-*")
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(file).Encode(c.values), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), c.path)
}

// models is the local embedder and reranker behind their caches.
type models struct {
	embedder *embed.Local
	reranker *embed.Reranker
	vectors  *cache[[]float32]
	scores   *cache[float32]
}

func openModels(folder string) (*models, error) {
	m := &models{embedder: embed.NewLocal(embed.LocalConfig{}), reranker: embed.NewReranker(embed.LocalConfig{})}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	var err error
	if m.vectors, err = openCache[[]float32](filepath.Join(folder, "vectors.gob")); err != nil {
		return nil, err
	}
	m.scores, err = openCache[float32](filepath.Join(folder, "scores.gob"))
	return m, err
}

func (m *models) save() error { return errors.Join(m.vectors.save(), m.scores.save()) }

func (m *models) Model() string { return m.embedder.Model() }

func (m *models) Traits() embed.Traits { return embed.TraitsOf(m.embedder) }

func (m *models) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	return m.vectors.get(m.Model(), texts, func(texts []string) ([][]float32, error) { return m.embedder.EmbedDocuments(ctx, texts) })
}

// EmbedQuery relies on the local model's treating queries and documents alike.
func (m *models) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	vectors, err := m.EmbedDocuments(ctx, []string{text})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

func (m *models) Score(ctx context.Context, query string, passages []string) ([]float32, error) {
	return m.scores.get(query, passages, func(passages []string) ([]float32, error) { return m.reranker.Score(ctx, query, passages) })
}
