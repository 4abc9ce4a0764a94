package embed

import (
	"context"

	"github.com/rem-rag/remrag/internal/model/vec"
)

// yardsticks are pairs of sentences on one matter. No two pairs are related.
var yardsticks = [...]string{
	"Where do I keep the spare key?", "I keep the spare key under the blue pot.",
	"What time does my train leave?", "My train leaves at ten past six.",
	"Which database did we choose?", "We chose the smaller database for the shop.",
	"How is my knee healing?", "My knee has been healing slowly since the fall.",
	"Who taught me to bake bread?", "An aunt taught me to bake rye bread.",
	"What does the rent cost?", "The rent costs nine hundred a month.",
}

// The local embedders' mean cosines among the yardsticks.
const (
	localUnrelated, localRelated               = 0.06, 0.73
	multilingualUnrelated, multilingualRelated = 0.01, 0.72
)

// A Scale maps an embedder's cosines to those that the local one would give,
// so that one threshold and one set of weights serve all. The zero value changes nothing.
type Scale struct{ from, to float32 }

// KnownScale returns the scale of a local model, which needs no measuring.
func KnownScale(model string) (s Scale, known bool) {
	if model == MultilingualModel {
		return Scale{multilingualUnrelated, multilingualRelated}, true
	}
	return Scale{}, model == LocalModel
}

// Apply returns the cosine on the local embedder's scale.
func (s Scale) Apply(cosine float32) float32 {
	if s.to == 0 {
		return cosine
	}
	return localUnrelated + (cosine-s.from)*(localRelated-localUnrelated)/(s.to-s.from)
}

// Scale measures the embedder once, by the cosines that it gives related and unrelated sentences.
func (g *Guarded) Scale(ctx context.Context) (Scale, error) {
	if known := g.scale.Load(); known != nil {
		return *known, nil
	}
	s, known := KnownScale(g.Model())
	if !known {
		ctx, cancel := context.WithTimeout(ctx, remoteQueryWait)
		defer cancel()
		vectors, err := g.Documents(ctx, yardsticks[:])
		if err != nil {
			return s, err
		}
		const leastSpread = 0.02 // with less, it cannot tell them apart at all
		if measured := measure(vectors); measured.to-measured.from >= leastSpread {
			s = measured
		}
	}
	g.scale.Store(&s)
	return s, nil
}

func measure(vectors [][]int8) (s Scale) {
	pairs := float32(len(vectors) / 2)
	for i := 0; i < len(vectors); i += 2 {
		for j := 1; j < len(vectors); j += 2 {
			if cosine := vec.Cosine(vectors[i], vectors[j]); j == i+1 {
				s.to += cosine / pairs
			} else {
				s.from += cosine / pairs / (pairs - 1)
			}
		}
	}
	return s
}
