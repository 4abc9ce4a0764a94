package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// Config sets up an [Engine]. The zero value keeps memories in [DefaultDir]
// and embeds them with the local model. It never reads REMRAG_ variables.
type Config struct {
	// Dir is the folder of the embedded store.
	Dir string
	// Record, if set, holds the record instead of Dir. See package episodic/postgres.
	Record episodic.Server
	// Vectors, if set, answers the vector search. See package semantic/qdrant.
	Vectors semantic.Server
	// Graph, if set, answers the graph walk. See package graphmem/neo4j.
	Graph graphmem.Server
	// ServerTimeout is how long a query waits for Vectors, Graph or Working,
	// before it goes on without. The default is 2 seconds.
	ServerTimeout time.Duration

	// Embedding chooses a built-in embedder.
	Embedding Embedding
	// Embedder, if set, is used instead.
	Embedder memory.Embedder
	// Reader chooses what understands messages. It is one of:
	//   - "auto", the default: "learned", unless the embedder is "none"
	//   - "learned": the local model, downloaded on first use whichever embedder is chosen
	//   - "multilingual": the multilingual one, which "learned" also means if that is the embedder
	//   - "plain": no model, so only plain wording is understood
	Reader string
	// Reranker, if set, serves deep queries instead of the local cross-encoder.
	Reranker memory.Reranker
	// LLM, if set, is a second reader in the background, and writes summaries during sleep.
	LLM          LLM
	SecondReader SecondReader

	// Redaction is what is taken out of text before it is stored or sent.
	Redaction Redaction

	// Working, if set, holds working memory instead of the record. See package working/redis.
	Working working.Store
	// SessionTurns is how many turns a session keeps. The default is 10.
	SessionTurns int
	// SessionTTL is how long a session lasts after its last change. The default is a day.
	SessionTTL time.Duration

	// Rules, unless nil, lists the only kinds of rule that users may set. Any
	// other is kept as an ordinary fact, and enters a block only where it is relevant.
	Rules []memory.RuleKind

	// CacheBytes caps the memory that holds users' indexes. The latest user
	// stays even if larger. The default is 256 MB.
	CacheBytes int
	// MaxBacklog is how many messages may wait to be encoded before every write
	// waits for its own. The default is 50,000.
	MaxBacklog int
	// MaxTraces is how many traces are kept for each user. The default is 100;
	// a negative number keeps none.
	MaxTraces int

	Sleep    Sleep
	Webhooks Webhooks

	// ShortLived starts no background workers. Every write then waits for its
	// own encoding, and calls work off a little of any backlog.
	ShortLived bool

	// Clock replaces time.Now.
	Clock func() time.Time
	// Logger gets warnings, never the text of a memory. The default is slog's.
	Logger *slog.Logger
	// Progress, if set, is told of downloads and other long work.
	Progress memory.Progress
}

// DefaultDir returns remrag's folder within the OS's per-user data folder.
func DefaultDir() (string, error) {
	base := os.Getenv("XDG_DATA_HOME")
	var err error
	switch {
	case filepath.IsAbs(base):
	case runtime.GOOS == "windows":
		base, err = os.UserCacheDir() // LocalAppData: a database must not roam
	case runtime.GOOS == "darwin":
		base, err = os.UserConfigDir()
	default:
		base, err = os.UserHomeDir()
		base = filepath.Join(base, ".local", "share")
	}
	if err != nil {
		return "", fmt.Errorf("find a folder for the store: %w; set REMRAG_DATA", err)
	}
	return filepath.Join(base, "remrag"), nil
}

func (c Config) withDefaults() (Config, error) {
	c.SessionTurns = cmp.Or(c.SessionTurns, 10)
	c.SessionTTL = cmp.Or(c.SessionTTL, 24*time.Hour)
	c.ServerTimeout = cmp.Or(c.ServerTimeout, 2*time.Second)
	c.CacheBytes = cmp.Or(c.CacheBytes, 256<<20)
	c.MaxBacklog = cmp.Or(c.MaxBacklog, 50_000)
	c.MaxTraces = cmp.Or(c.MaxTraces, 100)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Clock == nil {
		c.Clock = time.Now
	}
	if c.Progress == nil {
		c.Progress = func(string, int64, int64) {}
	}
	err := cmp.Or(valid.Choice("reader", c.Reader, "auto", "learned", "multilingual", "plain"), c.SecondReader.check(),
		each.Try(c.Rules, func(kind memory.RuleKind) error { return valid.Choice("rules", kind, memory.RuleKinds()...) }),
		notNegative("SessionTurns", c.SessionTurns), notNegative("SessionTTL", c.SessionTTL), notNegative("ServerTimeout", c.ServerTimeout),
		notNegative("CacheBytes", c.CacheBytes), notNegative("MaxBacklog", c.MaxBacklog))
	if err != nil {
		return c, err
	}
	c.Sleep, err = c.Sleep.withDefaults()
	return c, err
}

func notNegative[T ~int | ~int64](setting string, value T) error {
	if value < 0 {
		return valid.Errorf(setting, "it is negative; give a positive value, or 0 for the default")
	}
	return nil
}

// MaxTextBytes is the size limit of a message's text, and of a query's.
const MaxTextBytes = valid.MaxTextBytes

const maxPageSize = 1000

// Validate returns the error that [Engine.Ingest] would give for m's own fields.
func Validate(m memory.Message) error { return valid.Message(m) }

func validateQuery(q memory.Query) error {
	return cmp.Or(
		each.Try(q.Without, func(signal memory.Signal) error {
			return valid.Choice("without", signal, memory.SignalVectors, memory.SignalKeywords, memory.SignalGraph,
				memory.SignalFacts, memory.SignalImportance, memory.SignalArchive)
		}),
		valid.Text("text", q.Text, true, MaxTextBytes),
		valid.Name("session", q.Session, false),
		valid.Range("k", q.K, valid.MaxEvidence),
		valid.Range("max_chars", q.MaxChars, valid.MaxBlockChars),
		valid.Range("max_tokens", q.MaxTokens, valid.MaxBlockChars),
		valid.Time("now", q.Now),
		valid.Time("as_of", q.AsOf),
		valid.Name("project", q.Project, false),
		valid.Tags(q.Tags),
		valid.Choice("effort", q.Effort, memory.EffortFast, memory.EffortDeep),
	)
}

func pageSize(p memory.Paging) (int, error) {
	return cmp.Or(p.Limit, 100), valid.Range("limit", p.Limit, maxPageSize)
}

func validateSearch(s memory.Search) error {
	switch {
	case !s.From.IsZero() && !s.To.IsZero() && !s.From.Before(s.To):
		return valid.Errorf("to", "it is not after from; to is the first moment that is left out, so for one day give the next")
	case s.Layer == memory.LayerWorking && s.Session == "":
		return valid.Errorf("session", "it is blank, and working memory belongs to a session; give one")
	case s.Layer == memory.LayerProcedural && strings.TrimSpace(s.Text) == "":
		return valid.Errorf("text", "it is blank, and procedures are searched by text; give some, or list the procedures")
	case s.Regexp && s.Pattern == "":
		return valid.Errorf("pattern", "it is blank, but regexp is set; give the expression as pattern")
	}
	return cmp.Or(
		valid.Text("text", s.Text, false, MaxTextBytes),
		valid.Name("entity", s.Entity, false),
		valid.Name("edge", s.Edge, false),
		valid.TimeBound("from", s.From),
		valid.TimeBound("to", s.To),
		valid.Tags(s.Tags),
		valid.Choice("layer", s.Layer, memory.LayerWorking, memory.LayerEpisodic, memory.LayerSemantic, memory.LayerProcedural, memory.LayerGraph),
		valid.Name("pattern", s.Pattern, false),
		valid.Name("session", s.Session, false),
		valid.Name("project", s.Project, false),
		valid.Time("as_of", s.AsOf),
		valid.Time("now", s.Now),
		valid.Range("limit", s.Limit, maxPageSize),
	)
}
