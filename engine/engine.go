// Package engine is remrag's front door. Hand [Engine.Ingest] every message,
// and before each reply put the block from [Engine.Query] in the prompt.
package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/feed"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/transfer"
	"github.com/rem-rag/remrag/internal/store/webhook"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// An Engine is an open store, as one tenant sees it. It is safe for concurrent
// use, and several processes may open one store.
type Engine struct {
	*core
	access Access
	trial  rank.Trial
}

// core is what all views of an Engine share.
type core struct {
	cfg       Config
	db        *sqldb.DB
	minds     *mind.Cache
	servers   *feed.Servers
	encoder   *encoder.Encoder
	retriever *retrieval.Retriever
	sleeper   *consolidation.Consolidator

	embedder  *embed.Guarded        // nil when recall is by keyword alone
	provider  Embedding             // what "auto" needs to pick embedder again; empty for a caller's own
	llm       *llm.Client           // nil unless one is configured
	second    *encoder.SecondReader // nil likewise
	redactor  *redact.Redactor      // nil when redaction is off
	receivers []webhook.Receiver

	factCounter      semantic.FactCounter
	procedureCounter procedural.Counter

	lifetime  lifetime
	tasks     *background.Tasks
	closeOnce sync.Once
}

// Open opens a store, creating or migrating it as needed. It refuses one whose
// vectors come from another model; see [Reindex].
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	e, err := open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := e.db.Read(ctx, func(tx *sqldb.Tx) error { return cmp.Or(transfer.CheckWhole(tx), e.encoder.CheckModel(tx)) }); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.tasks.Every(time.Second, "save traces", func(ctx context.Context) error {
		e.retriever.SaveLog(ctx)
		return nil
	})
	e.resume(ctx)
	e.servers.Start()
	e.lifetime.start()
	return e, nil
}

func open(ctx context.Context, cfg Config) (*Engine, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	e := &Engine{core: &core{cfg: cfg}}
	if e.receivers, err = webhook.Receivers(cfg.Webhooks.URLs, cfg.Webhooks.Secret); err != nil {
		return nil, err
	}
	if e.redactor, err = cfg.Redaction.redactor(); err != nil {
		return nil, err
	}
	if e.db, err = openRecord(ctx, cfg); err != nil {
		return nil, err
	}
	if err := e.assemble(ctx); err != nil {
		return nil, errors.Join(err, e.db.Close())
	}
	return e, nil
}

// assemble sets up the services over the open record, and starts none.
func (e *Engine) assemble(ctx context.Context) (err error) {
	cfg := e.cfg
	e.lifetime, e.tasks, e.minds = lifetimeOf(e), background.New(ctx, cfg.Logger), mind.NewCache(e.db, cfg.CacheBytes)
	e.minds.UseFiles(e.tasks.Warn, retrieval.IndexPart, semantic.ScanPart, semantic.LedgerPart, graphmem.IndexPart, consolidation.UsagePart)
	e.servers, err = feed.Attach(ctx, e.db, e.tasks, feed.Config{
		Vectors: cfg.Vectors, Graph: cfg.Graph, Timeout: cfg.ServerTimeout, Progress: cfg.Progress,
		Sessions: working.Keeper{DB: e.db, Server: cfg.Working, Turns: cfg.SessionTurns, TTL: cfg.SessionTTL, Now: e.now},
	})
	if err != nil {
		return err
	}
	e.llm, err = llm.New(llm.Config(cfg.LLM), e.llmAccounts())
	if err := errors.Join(e.chooseEmbedder(ctx), err); err != nil {
		return err
	}
	if cfg.Reranker == nil {
		cfg.Reranker = embed.NewReranker(e.localModels(false)) // it loads at the first deep query
	}
	e.encoder = &encoder.Encoder{
		DB: e.db, Minds: e.minds, Servers: e.servers, Embedder: e.embedder, Reader: e.chooseReader(), Provider: e.provider, Receivers: e.receivers,
		MaxBacklog: cfg.MaxBacklog, Progress: cfg.Progress, Tasks: e.tasks, Clock: e.now,
	}
	e.retriever = &retrieval.Retriever{
		DB: e.db, Minds: e.minds, Servers: e.servers, Backlog: e.encoder, Embedder: e.embedder, Reranker: cfg.Reranker, RerankerHealth: embed.NewHealth(),
		AskerHealth:  embed.NewHealth(),
		AllowedRules: cfg.Rules, MaxTraces: cfg.MaxTraces, Tasks: e.tasks, Clock: e.now,
	}
	if e.encoder.Reader != nil {
		e.retriever.Asker = reader.NewAsker(e.localModels(e.readsMultilingual()))
	}
	e.second = e.newSecondReader()
	e.sleeper = &consolidation.Consolidator{
		Settings: consolidation.Settings(cfg.Sleep), DB: e.db, Minds: e.minds, Servers: e.servers, Sessions: e.sessions(), Encoder: e.encoder, Index: e.retriever,
		Embedder: e.embedder, LLM: e.llm, ReadSecond: e.second.ReadAll, Redactor: e.redactor, Receivers: e.receivers, Tasks: e.tasks, Now: e.now,
	}
	return nil
}

func openRecord(ctx context.Context, cfg Config) (db *sqldb.DB, err error) {
	if r := cfg.Record; r != nil {
		return sqldb.OpenPostgres(ctx, r, r.Schema(), r.Connections())
	}
	if cfg.Dir == "" {
		if cfg.Dir, err = DefaultDir(); err != nil {
			return nil, err
		}
	}
	return sqldb.OpenSQLite(ctx, cfg.Dir)
}

// now is the clock, at the precision that the record keeps.
func (e *Engine) now() time.Time { return e.cfg.Clock().UTC().Truncate(time.Microsecond) }

// Close stops background work and closes the store, for every view of it.
// What is still in the backlog is encoded after the next Open.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.tasks.Stop()
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		e.retriever.SaveLog(ctx)
		e.lifetime.finish(ctx)
		err = e.db.Close()
	})
	return err
}

// Now returns the time by the engine's clock.
func (e *Engine) Now() time.Time { return e.now() }
