package embed_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
)

// reference is what the Python libraries give. tools/model_fixtures.py writes it.
type reference struct {
	Texts []struct {
		Text   string
		IDs    []int32
		Vector []float32 // of some texts only
	}
	Pairs []struct {
		Query, Passage string
		Logit          float64
	}
}

func readReference(t *testing.T, name string) (r reference) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".json")
	must(t, err)
	must(t, json.Unmarshal(data, &r))
	if len(r.Texts) == 0 || len(r.Pairs) == 0 && name == "reference" {
		t.Fatal("the reference is empty")
	}
	return r
}

func (r reference) embedded() (texts []string, vectors [][]float32) {
	for _, c := range r.Texts {
		if c.Vector != nil {
			texts, vectors = append(texts, c.Text), append(vectors, c.Vector)
		}
	}
	return texts, vectors
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantVectors takes the dot product as the cosine, so it also fails vectors that are not of unit length.
func wantVectors(t *testing.T, got, want [][]float32, leastCosine float64) {
	t.Helper()
	lowest := 1.0
	for i := range want {
		var cosine float64
		for j, x := range want[i] {
			cosine += float64(x) * float64(got[i][j])
		}
		if !(cosine >= leastCosine && cosine < 1.0001) {
			t.Errorf("text %d: cosine %.6f, want at least %v", i, cosine, leastCosine)
		}
		lowest = min(lowest, cosine)
	}
	t.Logf("lowest cosine %.6f", lowest)
}

func TestTokensMatchReference(t *testing.T) {
	check := func(local *embed.Local, name string, limit int) {
		for _, c := range readReference(t, name).Texts {
			if got := local.Tokenizer().Encode(c.Text, limit).IDs; !slices.Equal(got, c.IDs) {
				t.Errorf("%s: %+q:\n got %v\nwant %v", name, c.Text, got, c.IDs)
			}
		}
	}
	check(embedtest.Local(t), "reference", 256)
	check(embedtest.Multilingual(t), "multilingual", 128)
}

func TestPiecesKnowTheirWords(t *testing.T) {
	tokenizer := embedtest.Multilingual(t).Tokenizer()
	const said = "¿Ｖalparaíso, KX-22? 成都了 부산으로"
	_, origins := tokenizer.Split(said)
	got := each.Map(slices.Compact(origins), func(r subword.Range) string { return said[r.Start:r.End] })
	if want := strings.Fields("¿ Ｖalparaíso , KX -22 ? 成都 了 부산 으로"); !slices.Equal(got, want) {
		t.Errorf("the words are %q, want %q", got, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		_, origins := tokenizer.Split(text)
		for i, r := range origins {
			if r.Start >= r.End || r.End > len(text) || i > 0 && (r.Start < origins[i-1].Start || r.End < origins[i-1].End) {
				t.Fatalf("the ranges are %v", origins)
			}
		}
	})
}

var leastCosine = map[string]float64{embed.Float32: 0.9999, embed.Int8: 0.99}

func TestVectorsMatchReference(t *testing.T) {
	embedtest.Local(t)
	embedtest.Multilingual(t)
	for _, name := range []string{"reference", "multilingual"} {
		texts, want := readReference(t, name).embedded()
		for precision, least := range leastCosine {
			t.Run(name+"/"+precision, func(t *testing.T) {
				got, err := embed.NewLocal(embed.LocalConfig{Precision: precision, Multilingual: name == "multilingual"}).EmbedDocuments(t.Context(), texts)
				must(t, err)
				wantVectors(t, got, want, least)
			})
		}
	}
}

func TestEveryKernelSetMatchesReference(t *testing.T) {
	local := embedtest.Local(t)
	folder, err := local.Folder(t.Context())
	must(t, err)
	texts, vectors := readReference(t, "reference").embedded()
	// Short texts, for the portable kernels' sake.
	batch, want := []subword.Sequence{local.Tokenizer().Encode(texts[1], 256), local.Tokenizer().Encode(texts[3], 256)}, [][]float32{vectors[1], vectors[3]}
	cacheDir := t.TempDir()
	for _, kernels := range kernel.Available() {
		for precision, least := range leastCosine {
			t.Run(fmt.Sprint(kernels.Name, "/", precision), func(t *testing.T) {
				m, err := bert.Load(filepath.Join(folder, "model.safetensors"),
					bert.Options{Vocabulary: 30_522, Layers: 6, Int8: precision == embed.Int8, CacheDir: cacheDir, Kernels: kernels})
				must(t, err)
				got, err := m.Embed(batch)
				must(t, err)
				wantVectors(t, got, want, least)
				if shared, _, err := m.Query(batch[0], true); err != nil || !slices.Equal(shared, got[0]) {
					t.Errorf("a text has another vector on two cores (error %v)", err)
				}
			})
		}
	}
}

func TestLogitsMatchReference(t *testing.T) {
	embedtest.Reranker(t)
	for precision, tolerance := range map[string]float64{embed.Float32: 0.002, embed.Int8: 0.3} {
		t.Run(precision, func(t *testing.T) {
			reranker := embed.NewReranker(embed.LocalConfig{Precision: precision})
			worst := 0.0
			for i, c := range readReference(t, "reference").Pairs {
				got, err := reranker.Score(t.Context(), c.Query, []string{c.Passage})
				must(t, err)
				difference := math.Abs(float64(got[0]) - c.Logit)
				if !(difference <= tolerance) {
					t.Errorf("pair %d: logit %v, want %v", i, got[0], c.Logit)
				}
				worst = max(worst, difference)
			}
			t.Logf("largest difference %.4f", worst)
		})
	}
}
