// Package embedtest supplies embedders for tests.
package embedtest

import (
	"context"
	"hash/fnv"
	"math"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const hashedWidth = 384

// Hashed returns a deterministic bag-of-words embedder that calls itself
// model. Texts are close as far as they share words, whatever their case.
func Hashed(model string) memory.Embedder { return hashed(model) }

type hashed string

func (h hashed) Model() string { return string(h) }

func (h hashed) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return each.Map(texts, hashWords), nil
}

func (h hashed) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return hashWords(text), nil
}

func hashWords(text string) []float32 {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r)
	})
	if len(words) == 0 {
		words = []string{text}
	}
	v := make([]float32, hashedWidth)
	for _, word := range words {
		h := fnv.New64a()
		_, _ = h.Write([]byte(word)) // a hash never fails
		// Four places a word, so that one collision cannot make two words equal.
		for sum, i := h.Sum64(), 0; i < 4; sum, i = sum/hashedWidth, i+1 {
			v[sum%hashedWidth]++
		}
	}
	squares := each.Sum(v, func(x float32) float64 { return float64(x) * float64(x) })
	for i := range v {
		v[i] /= float32(math.Sqrt(squares))
	}
	return v
}
