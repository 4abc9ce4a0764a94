package embed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/internal/model/httpretry"
)

// Limits are in bytes, since a token is at least one byte in any tokenizer.
const (
	// defaultTextBytes keeps a text under OpenAI's 8,192 tokens, past which it refuses the request.
	defaultTextBytes = 8000
	// leastTextBytes is a length that no model finds too long.
	leastTextBytes = 120
	// maxBatchBytes keeps a request under the lowest of the providers' limits, Voyage's 120,000 tokens.
	maxBatchBytes    = 100_000
	defaultBatchSize = 128
)

// Someone is waiting for a query, and keywords can answer it, so it gives up sooner.
const (
	queryTimeout  = 10 * time.Second
	queryAttempts = 2
)

// ErrRefused marks a text that an embedder refuses while it takes others.
var ErrRefused = errors.New("the embedder refuses this text")

// RemoteConfig says which embedding API to call. Nothing is read from the environment.
type RemoteConfig struct {
	// BaseURL is the address before /embeddings. It defaults to the provider's
	// own, and /v1 is added to one that has no path.
	BaseURL string
	// APIKey is required unless BaseURL is set.
	APIKey string
	// Model defaults to text-embedding-3-small or voyage-3.5.
	Model string
	// BatchSize is the most texts in one request. It defaults to 128.
	BatchSize int
	// TextBytes is the most that is sent of a text. It defaults to 8,000.
	TextBytes int
	// Timeout limits each request. It defaults to 30 seconds, and 10 for a query.
	Timeout time.Duration
}

// Remote is a [memory.Embedder] that calls an HTTP API. Servers do not tell
// their limits, so what one refuses is sent again in fewer or shorter texts.
type Remote struct {
	provider           provider
	endpoint           string
	cfg                RemoteConfig
	documents, queries httpretry.Client
	width              atomic.Int64 // of the first vector received
}

type provider struct {
	name, baseURL, model string
	// documentType and queryType are the values of input_type, if it has one.
	documentType, queryType string
}

// NewOpenAI returns an embedder for OpenAI or any server that speaks its
// protocol, such as Ollama at http://localhost:11434. It does no I/O.
func NewOpenAI(cfg RemoteConfig) (*Remote, error) {
	return newRemote(cfg, provider{name: "openai", baseURL: "https://api.openai.com/v1", model: "text-embedding-3-small"})
}

// NewVoyage returns an embedder for Voyage AI. It does no I/O.
func NewVoyage(cfg RemoteConfig) (*Remote, error) {
	return newRemote(cfg, provider{
		name: "voyage", baseURL: "https://api.voyageai.com/v1", model: "voyage-3.5",
		documentType: "document", queryType: "query",
	})
}

func newRemote(cfg RemoteConfig, p provider) (*Remote, error) {
	cfg.APIKey = strings.TrimSpace(cfg.APIKey)
	cfg.Model = cmp.Or(cfg.Model, p.model)
	cfg.BatchSize = cmp.Or(cfg.BatchSize, defaultBatchSize)
	cfg.TextBytes = cmp.Or(cfg.TextBytes, defaultTextBytes)
	switch {
	case cfg.APIKey == "" && cfg.BaseURL == "":
		return nil, fmt.Errorf("the %s embedder has no API key; set REMRAG_EMBEDDER_KEY, or the base URL of a server that needs none", p.name)
	case cfg.BatchSize < 0:
		return nil, fmt.Errorf("the BatchSize is %d, want a positive number", cfg.BatchSize)
	case cfg.TextBytes < 0:
		return nil, fmt.Errorf("the TextBytes is %d, want a positive number", cfg.TextBytes)
	case cfg.Timeout < 0:
		return nil, fmt.Errorf("the Timeout is %s, want a positive duration", cfg.Timeout)
	}
	base, err := httpretry.ParseURL(cmp.Or(cfg.BaseURL, p.baseURL))
	if err != nil {
		return nil, fmt.Errorf("the %s embedder: %w", p.name, err)
	}
	base.Path = cmp.Or(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/embeddings"), "/v1")
	return &Remote{
		provider:  p,
		endpoint:  base.JoinPath("embeddings").String(),
		cfg:       cfg,
		documents: httpretry.Client{Timeout: cfg.Timeout},
		queries:   httpretry.Client{Timeout: cmp.Or(cfg.Timeout, queryTimeout), Attempts: queryAttempts},
	}, nil
}

// Model returns the provider and its model, as in "openai:text-embedding-3-small".
func (r *Remote) Model() string { return r.provider.name + ":" + r.cfg.Model }

// Traits states that texts are sent away.
func (*Remote) Traits() Traits { return Traits{Remote: true} }

// EmbedDocuments returns one vector per text, in as many requests as the limits need.
func (r *Remote) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, c := make([][]float32, 0, len(texts)), call{Remote: r, client: r.documents, inputType: r.provider.documentType}
	for len(vectors) < len(texts) {
		batch, err := c.embed(ctx, r.nextBatch(texts[len(vectors):]))
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, batch...)
	}
	return vectors, nil
}

// EmbedQuery returns text's vector.
func (r *Remote) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	c := call{Remote: r, client: r.queries, inputType: r.provider.queryType}
	vectors, err := c.embed(ctx, []string{sendable(text, r.cfg.TextBytes)})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

func (r *Remote) nextBatch(texts []string) (batch []string) {
	size := 0
	for _, text := range texts[:min(len(texts), r.cfg.BatchSize)] {
		text = sendable(text, r.cfg.TextBytes)
		if size += len(text); size > maxBatchBytes && len(batch) > 0 {
			break
		}
		batch = append(batch, text)
	}
	return batch
}

// sendable cuts text to limit, on a character. The providers refuse an empty text, so that becomes a space.
func sendable(text string, limit int) string {
	return cmp.Or(strings.ToValidUTF8(text[:min(len(text), limit)], ""), " ")
}

// A call is the requests for one query, or for one list of documents.
type call struct {
	*Remote
	client    httpretry.Client
	inputType string
	// answers is set once the server is known to take some text.
	answers bool
}

// embed halves a batch that is refused, and then a text, unless the server refuses everything.
func (c *call) embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := c.request(ctx, c.client, c.inputType, texts)
	status, refused := httpretry.Refusal(err)
	if !refused {
		return vectors, err
	}
	if !c.answers {
		if _, failure := c.request(ctx, httpretry.Client{Timeout: c.queries.Timeout, Attempts: 1}, c.inputType, []string{"hello"}); failure != nil {
			return nil, err
		}
		// Its refusals are no faults that pass, so waiting is of no use.
		c.answers, c.client.Final = true, status.Status
	}
	if half := len(texts) / 2; half > 0 {
		if vectors, err = c.embed(ctx, texts[:half]); err != nil {
			return nil, err
		}
		rest, err := c.embed(ctx, texts[half:])
		return append(vectors, rest...), err
	}
	if len(texts[0]) > leastTextBytes {
		return c.embed(ctx, []string{sendable(texts[0], len(texts[0])/2)})
	}
	return nil, fmt.Errorf("%w, though it takes others: %s", ErrRefused, status.Answer())
}

type embeddingRequest struct {
	Model     string   `json:"model"`
	Input     []string `json:"input"`
	InputType string   `json:"input_type,omitempty"`
}

type embeddingReply struct {
	Data []struct {
		Index     *int      `json:"index"`
		Embedding []float32 `json:"embedding"`
	} `json:"data"`
}

func (r *Remote) request(ctx context.Context, client httpretry.Client, inputType string, texts []string) ([][]float32, error) {
	var reply embeddingReply
	if err := client.PostJSON(ctx, r.endpoint, r.cfg.APIKey, embeddingRequest{r.cfg.Model, texts, inputType}, &reply); err != nil {
		return nil, fmt.Errorf("embed with %s: %w", r.Model(), err)
	}
	vectors, err := r.inOrder(reply, len(texts))
	if err != nil {
		return nil, fmt.Errorf("embed with %s: %w; check the base URL, and that the model makes embeddings", r.Model(), err)
	}
	return vectors, nil
}

func (r *Remote) inOrder(reply embeddingReply, n int) ([][]float32, error) {
	if len(reply.Data) != n {
		return nil, fmt.Errorf("the reply has %d vectors for %d texts", len(reply.Data), n)
	}
	vectors := make([][]float32, n)
	for i, item := range reply.Data {
		if item.Index != nil { // some compatible servers leave it out
			i = *item.Index
		}
		if i < 0 || i >= n || vectors[i] != nil {
			return nil, fmt.Errorf("the reply's index %d is repeated or out of range", i)
		}
		width := int64(len(item.Embedding))
		if width == 0 {
			return nil, errors.New("the reply has an empty vector")
		}
		if !r.width.CompareAndSwap(0, width) && r.width.Load() != width {
			return nil, fmt.Errorf("the reply has a vector of %d numbers, after ones of %d", width, r.width.Load())
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}
