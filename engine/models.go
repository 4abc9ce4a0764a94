package engine

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"regexp"

	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Embedding chooses a built-in embedder.
type Embedding struct {
	// Provider is one of:
	//   - "auto", the default: the one that filled the store, or else the local model
	//   - "local": all-MiniLM-L6-v2, downloaded on first use
	//   - "multilingual": paraphrase-multilingual-MiniLM-L12-v2, likewise
	//   - "openai": any OpenAI-compatible endpoint, such as Ollama's
	//   - "voyage"
	//   - "none": recall by keyword alone
	Provider string `json:"provider"`
	// Model and URL override a remote provider's defaults.
	Model string `json:"model,omitempty"`
	URL   string `json:"url,omitempty"`
	// BatchSize is the most texts in one request to a remote provider, 128 by default,
	// and TextBytes the most that is sent of each, 8,000 by default.
	BatchSize int `json:"batch_size,omitempty"`
	TextBytes int `json:"text_bytes,omitempty"`
	// APIKeys holds the remote providers' keys, by provider. They are never stored.
	APIKeys map[string]string `json:"-"`
	// ModelDir is a folder that holds the local model's files, to use instead of a download.
	ModelDir string `json:"-"`
	// ModelCache receives downloaded models. It defaults to remrag/models in the user's cache folder.
	ModelCache string `json:"-"`
	// Precision is the local models' arithmetic: "int8", the default, or "fp32". A store works with either.
	Precision string `json:"-"`
}

// Embedder returns the embedder in use, or nil if recall is by keyword alone.
func (e *Engine) Embedder() memory.Embedder {
	if e.embedder == nil {
		return nil
	}
	return e.embedder.Embedder
}

func (e *Engine) chooseEmbedder(ctx context.Context) error {
	if e.cfg.Embedder != nil {
		e.embedder = embed.Guard(e.cfg.Embedder)
		return nil
	}
	choice := e.cfg.Embedding
	err := cmp.Or(valid.Choice("embedder", choice.Provider, "auto", "local", "multilingual", "openai", "voyage", "none"),
		valid.Choice("model-precision", choice.Precision, embed.Int8, embed.Float32),
		notNegative("embedder-batch-size", choice.BatchSize), notNegative("embedder-text-bytes", choice.TextBytes))
	if err != nil {
		return err
	}
	if cmp.Or(choice.Provider, "auto") == "auto" {
		var stored Embedding
		err := e.db.Read(ctx, func(tx *sqldb.Tx) error {
			value, err := sqldb.Setting(tx, encoder.ProviderSetting)
			return cmp.Or(err, sqldb.FromJSON(value, &stored))
		})
		if err != nil {
			return err
		}
		choice.Provider = cmp.Or(stored.Provider, "local")
		choice.Model, choice.URL = cmp.Or(choice.Model, stored.Model), cmp.Or(choice.URL, stored.URL)
		choice.BatchSize, choice.TextBytes = cmp.Or(choice.BatchSize, stored.BatchSize), cmp.Or(choice.TextBytes, stored.TextBytes)
	}
	if choice.Provider == "none" {
		return nil
	}
	built, err := e.buildEmbedder(choice)
	if err != nil {
		return err
	}
	choice.URL = withoutCredentials(choice.URL)
	e.embedder, e.provider = embed.Guard(built), choice
	return nil
}

// credentialParameter matches the names under which services take a key in a URL's query.
var credentialParameter = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|cred|sig|code|jwt`)

// withoutCredentials returns as much of a URL as a store may remember.
func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	query := u.Query()
	maps.DeleteFunc(query, func(name string, values []string) bool {
		asKey := "key=" + values[0]
		return credentialParameter.MatchString(name) || new(redact.Redactor).Text(asKey, nil) != asKey
	})
	u.User, u.RawQuery = nil, query.Encode()
	return u.String()
}

func (e *Engine) buildEmbedder(choice Embedding) (memory.Embedder, error) {
	remote := embed.RemoteConfig{BaseURL: choice.URL, APIKey: choice.APIKeys[choice.Provider], Model: choice.Model, BatchSize: choice.BatchSize, TextBytes: choice.TextBytes}
	switch choice.Provider {
	case "openai":
		return embed.NewOpenAI(remote)
	case "voyage":
		return embed.NewVoyage(remote)
	}
	return embed.NewLocal(e.localModels(choice.Provider == "multilingual")), nil
}

// chooseReader returns the learned reader, which runs on a local model whichever
// embedder is in use, or nil if only the plain one is wanted.
func (e *Engine) chooseReader() reader.Reader {
	if e.cfg.Reader == "plain" || cmp.Or(e.cfg.Reader, "auto") == "auto" && e.embedder == nil {
		return nil
	}
	return reader.NewLearned(e.localModels(e.readsMultilingual()))
}

func (e *Engine) readsMultilingual() bool {
	return e.cfg.Reader == "multilingual" || e.embedder != nil && e.embedder.Model() == embed.MultilingualModel
}

// localModels holds the settings of the local embedder, the reader and the reranker.
func (e *Engine) localModels(multilingual bool) embed.LocalConfig {
	c := e.cfg.Embedding
	return embed.LocalConfig{Dir: c.ModelDir, CacheDir: c.ModelCache, Precision: c.Precision, Progress: e.cfg.Progress, Multilingual: multilingual}
}
