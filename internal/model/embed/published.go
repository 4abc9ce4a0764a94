package embed

import (
	"github.com/rem-rag/remrag/internal/model/bert/subword"
	"github.com/rem-rag/remrag/internal/model/modelhub"
)

// The vector spaces of [Local], each the same at either precision and on any CPU.
const (
	LocalModel        = "sentence-transformers/all-MiniLM-L6-v2"
	MultilingualModel = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)

const weightsFile = "model.safetensors"

// A published model is pinned by its files, of which the first is its vocabulary.
type published struct {
	modelhub.Model
	words, layers int
	// tokens is where its publishers cut a text.
	tokens    int
	tokenizer func(vocabulary []byte) (*subword.Tokenizer, error)
}

var (
	english = miniLM(LocalModel, "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
		90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db")
	crossEncoder = miniLM("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a",
		90_870_598, "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae")
	multilingual = published{
		Model: modelhub.Model{Repo: MultilingualModel, Commit: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", Files: []modelhub.File{
			{Name: "sentencepiece.bpe.model", Size: 5_069_051, SHA256: "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865"},
			{Name: weightsFile, Size: 470_641_600, SHA256: "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"},
		}},
		words: 250_037, layers: 12, tokens: 128, tokenizer: subword.NewSentencePiece,
	}
)

// miniLM pins an English model's weights, and the vocabulary that the family shares.
func miniLM(repo, commit string, size int64, sha256 string) published {
	return published{
		Model: modelhub.Model{Repo: repo, Commit: commit, Files: []modelhub.File{
			{Name: "vocab.txt", Size: 231_508, SHA256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"},
			{Name: weightsFile, Size: size, SHA256: sha256},
		}},
		words: 30_522, layers: 6, tokens: 256,
		tokenizer: func(vocabulary []byte) (*subword.Tokenizer, error) { return subword.NewWordPiece(string(vocabulary)) },
	}
}

// Model returns [LocalModel] or [MultilingualModel].
func (c LocalConfig) Model() string { return c.embedder().Repo }

func (c LocalConfig) embedder() published {
	if c.Multilingual {
		return multilingual
	}
	return english
}
