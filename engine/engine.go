// Package engine is remrag's front door. Hand [Engine.Ingest] every message,
// and before each reply put the block from [Engine.Query] in the prompt.
package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/model/llm"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/transfer"
	"github.com/rem-rag/remrag/internal/store/webhook"
)

// An Engine is an open store, as one tenant sees it. It is safe for concurrent
// use, and several processes may open one store.
type Engine struct {
	*core
	access Access
}

// core is what all views of an Engine share.
type core struct {
	cfg        Config
	db         *sqldb.DB
	embedder   *embedder // nil when recall is by keyword alone
	reranker   rerankerState
	minds      *mind.Cache
	encoder    encoderState
	traces     traceBuffer
	recalls    recallBuffer
	drowsy     drowsyUsers
	warrants   warrantTally
	factCounts factCounts
	redactor   *redact.Redactor // nil when redaction is off

	procedureCounts procedureCounts
	llm             *llm.Client // nil unless one is configured

	feeders   feeders
	receivers []webhook.Receiver

	// background ends when Close is called, which then waits for workers.
	background context.Context
	stop       context.CancelFunc
	workersMu  sync.Mutex
	workers    sync.WaitGroup
	closeOnce  sync.Once
}

// Open opens a store, creating or migrating it as needed. It refuses one whose
// vectors come from another model; see [Reindex].
func Open(ctx context.Context, cfg Config) (*Engine, error) {
	e, err := open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := e.db.Read(ctx, func(tx *sqldb.Tx) error { return cmp.Or(transfer.CheckWhole(tx), e.checkModel(tx)) }); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.start()
	return e, nil
}

func open(ctx context.Context, cfg Config) (*Engine, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	e := &Engine{core: &core{cfg: cfg}}
	e.encoder.wake = make(chan struct{}, 1)
	if e.receivers, err = webhook.Receivers(cfg.Webhooks.URLs, cfg.Webhooks.Secret); err != nil {
		return nil, err
	}
	if e.redactor, err = cfg.Redaction.redactor(); err != nil {
		return nil, err
	}
	if e.db, err = openRecord(ctx, cfg); err != nil {
		return nil, err
	}
	e.minds = mind.NewCache(e.db, cfg.CacheBytes)
	e.background, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := e.attachServers(ctx); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if err := errors.Join(e.chooseEmbedder(ctx), e.chooseLLM()); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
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

func (e *Engine) start() {
	e.every(time.Second, "save traces", e.flushTraces)
	e.startFeeders()
	if e.cfg.ShortLived {
		return
	}
	e.spawn(e.encodeLoop)
	e.startWebhooks()
	e.startSleep()
}

// spawn runs fn in the background, unless the engine is closing. Close cancels
// its context and waits for it.
func (e *Engine) spawn(fn func(context.Context)) bool {
	e.workersMu.Lock()
	defer e.workersMu.Unlock()
	if e.background.Err() != nil {
		return false
	}
	e.workers.Go(func() { fn(e.background) })
	return true
}

// every runs pass in the background at an interval, and logs its failures.
func (e *Engine) every(interval time.Duration, task string, pass func(context.Context) error) {
	e.spawn(func(ctx context.Context) {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				e.warn(ctx, task, pass(ctx))
			}
		}
	})
}

// warn logs a failure that no caller is there to hear of.
func (e *Engine) warn(ctx context.Context, task string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		e.cfg.Logger.WarnContext(ctx, "could not "+task, "error", err)
	}
}

// now is the clock, at the precision that the record keeps.
func (e *Engine) now() time.Time { return e.cfg.Clock().UTC().Truncate(time.Microsecond) }

// closeWait bounds how long Close waits for the write lock to save what was buffered.
const closeWait = 2 * time.Second

// Close stops background work and closes the store, for every view of it.
// What is still in the backlog is encoded after the next Open.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.workersMu.Lock()
		e.stop()
		e.workersMu.Unlock()
		e.workers.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), closeWait)
		defer cancel()
		e.warn(ctx, "save traces", e.flushTraces(ctx))
		if e.cfg.ShortLived {
			e.deliverWebhooks(ctx)
			e.finishFeeding()
		}
		err = e.db.Close()
	})
	return err
}
