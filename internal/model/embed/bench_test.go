package embed_test

import (
	"math/rand/v2"
	"testing"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
)

// sentences returns count texts of so many tokens each, with [CLS] and [SEP].
func sentences(count, tokens int) []string {
	r := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, count)
	for i := range texts {
		texts[i] = sentence(r, tokens-2)
	}
	return texts
}

// BenchmarkEmbed has the shapes that tools/embed_speed.py gives to ONNX Runtime. The lone text is a query.
func BenchmarkEmbed(b *testing.B) {
	embedtest.Local(b)
	for _, precision := range []string{embed.Float32, embed.Int8} {
		local := embed.NewLocal(embed.LocalConfig{Precision: precision})
		for _, c := range []struct {
			name  string
			texts []string
		}{{"32x32", sentences(32, 32)}, {"8x256", sentences(8, 256)}, {"1x16", sentences(1, 16)}} {
			b.Run(precision+"/"+c.name, func(b *testing.B) {
				must(b, local.Load(b.Context()))
				for b.Loop() {
					var err error
					if len(c.texts) == 1 {
						_, err = local.EmbedQuery(b.Context(), c.texts[0])
					} else {
						_, err = local.EmbedDocuments(b.Context(), c.texts)
					}
					must(b, err)
				}
			})
		}
	}
}

func BenchmarkQuery(b *testing.B) {
	local := embedtest.Local(b)
	for b.Loop() {
		_, err := local.EmbedQuery(b.Context(), "When did Ana's sister start her new job?")
		must(b, err)
	}
}

func BenchmarkLoadAndQuery(b *testing.B) {
	embedtest.Local(b)
	b.ReportAllocs()
	for b.Loop() {
		_, err := embed.NewLocal(embed.LocalConfig{}).EmbedQuery(b.Context(), "When did Ana's sister start her new job?")
		must(b, err)
	}
}

func BenchmarkRerank24(b *testing.B) {
	reranker, passages := embedtest.Reranker(b), sentences(24, 50)
	for b.Loop() {
		_, err := reranker.Score(b.Context(), "When did Ana's sister start her new job?", passages)
		must(b, err)
	}
}
