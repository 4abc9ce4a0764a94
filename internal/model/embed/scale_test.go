package embed_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/memory"
)

// paired gives neighbouring texts the cosine related, and all others unrelated.
type paired struct {
	memory.Embedder
	unrelated, related float64
	err                error
	calls              int
}

func (p *paired) EmbedDocuments(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	p.calls++
	for i := range texts {
		v := make([]float32, 64)
		v[0], v[1+i/2], v[32+i] = float32(math.Sqrt(p.unrelated)), float32(math.Sqrt(p.related-p.unrelated)), float32(math.Sqrt(1-p.related))
		vectors = append(vectors, v)
	}
	return vectors, p.err
}

func TestScalePutsEveryEmbedderOnTheLocalOnes(t *testing.T) {
	for name, c := range map[string]struct {
		model                                 string
		unrelated, related, wantLow, wantHigh float64
	}{
		"a narrow range is stretched": {"other", 0.7, 0.9, 0.06, 0.73},
		"no range is left alone":      {"other", 0.5, 0.5, 0.5, 0.5},
		"so is the local model":       {embed.LocalModel, 0.7, 0.9, 0.7, 0.9},
	} {
		scale, err := embed.Guard(&paired{Embedder: embedtest.Hashed(c.model), unrelated: c.unrelated, related: c.related}).Scale(t.Context())
		low, high := float64(scale.Apply(float32(c.unrelated))), float64(scale.Apply(float32(c.related)))
		if err != nil || math.Abs(low-c.wantLow) > 0.02 || math.Abs(high-c.wantHigh) > 0.02 {
			t.Errorf("%s: got %.2f to %.2f, %v", name, low, high, err)
		}
	}
}

// renamed hides which model it is, so that its scale is measured.
type renamed struct{ *embed.Local }

func (renamed) Model() string { return "other" }

func TestTheMultilingualScaleIsTheMeasuredOne(t *testing.T) {
	known, _ := embed.KnownScale(embed.MultilingualModel)
	measured, err := embed.Guard(renamed{embedtest.Multilingual(t)}).Scale(t.Context())
	for _, cosine := range []float32{0.1, 0.7} {
		if err != nil || math.Abs(float64(known.Apply(cosine)-measured.Apply(cosine))) > 0.02 {
			t.Errorf("the scale is %v, and measures %v, %v", known, measured, err)
		}
	}
}

func TestScaleIsMeasuredUntilItSucceeds(t *testing.T) {
	model := &paired{Embedder: embedtest.Hashed("other"), unrelated: 0.7, related: 0.9, err: errors.New("down")}
	guarded := embed.Guard(model)
	for _, wantErr := range []bool{true, false, false} {
		if _, err := guarded.Scale(t.Context()); (err != nil) != wantErr {
			t.Errorf("err = %v", err)
		}
		model.err = nil
	}
	if model.calls != 2 {
		t.Errorf("%d calls, want 2", model.calls)
	}
}
