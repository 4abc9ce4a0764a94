package main

import (
	"context"
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// fill stores a generated history without running a model: its vectors are
// synthetic, and it is read plainly. Filling a store again adds nothing.
func fill(dir string, set *bench.Set) (err error) {
	ctx := context.Background()
	e, err := engine.Open(ctx, engine.Config{Dir: dir, Embedder: synthetic{}, Reader: "plain", ShortLived: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	stats, err := e.Stats(ctx, memory.Scope{})
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(set.Messages[min(stats.Messages, len(set.Messages)):], 1000) {
		if _, err := e.Remember(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// synthetic embeds a text as the sum of a random vector for each of its words. It
// takes the local model's name, so that a binary embeds its queries with the real one.
type synthetic struct{}

func (synthetic) Model() string { return embed.LocalModel }

func (synthetic) EmbedDocuments(_ context.Context, texts []string) ([][]float32, error) {
	return each.Map(texts, sumOfWords), nil
}

func (synthetic) EmbedQuery(_ context.Context, query string) ([]float32, error) {
	return sumOfWords(query), nil
}

func sumOfWords(s string) []float32 {
	v := make([]float32, 384)
	text.EachWord(s, func(word []byte) {
		h := fnv.New64a()
		_, _ = h.Write(word) // a hash never fails
		random := rand.NewPCG(h.Sum64(), 0)
		for part := range slices.Chunk(v, 64) {
			for i, bits := 0, random.Uint64(); i < len(part); i, bits = i+1, bits>>1 {
				part[i] += float32(bits&1) - 0.5
			}
		}
	})
	return v
}
