// Package demo plays a generated history into a scratch store, and compares
// what remrag recalls with retrieval from the raw chat. The demo command and
// the dashboard's Demo page both show it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/memory"
)

// User is the one whose history the demo plays.
const User = "u1"

// A Store is an engine in a temporary folder. Its clock follows the history.
type Store struct {
	Engine *engine.Engine
	// Offline says why recall is by keyword, if a model was wanted.
	Offline error

	dir string
	// lag is how far the store's clock is behind the real one.
	lag atomic.Int64
}

// Open makes an empty store. Of the caller's settings it takes only the
// logger, the progress and the local model, so it reaches no store, server,
// webhook or paid embedder of theirs.
func Open(ctx context.Context, own engine.Config) (*Store, error) {
	s := new(Store)
	cfg := engine.Config{
		Embedding: engine.Embedding{
			Provider: "none", ModelDir: own.Embedding.ModelDir, ModelCache: own.Embedding.ModelCache, Precision: own.Embedding.Precision,
		},
		Reader:     own.Reader,
		ShortLived: true,
		Sleep:      engine.Sleep{Every: -1},
		Logger:     own.Logger,
		Clock:      func() time.Time { return time.Now().Add(-time.Duration(s.lag.Load())) },
	}
	cfg.Embedder, s.Offline = localEmbedder(ctx, own)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var err error
	if s.dir, err = os.MkdirTemp("", "remrag-demo-"); err != nil {
		return nil, fmt.Errorf("make a folder for the demo: %w; set TMPDIR to one that can be written", err)
	}
	cfg.Dir = s.dir
	if s.Engine, err = engine.Open(ctx, cfg); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

// localEmbedder returns a loaded model that runs in this process, or nil.
func localEmbedder(ctx context.Context, own engine.Config) (memory.Embedder, error) {
	embedder := own.Embedder
	if embedder == nil && own.Embedding.Provider == "none" {
		return nil, nil
	}
	if embedder == nil || embed.TraitsOf(embedder).Remote {
		c := own.Embedding
		embedder = embed.NewLocal(embed.LocalConfig{Dir: c.ModelDir, CacheDir: c.ModelCache, Precision: c.Precision, Progress: own.Progress})
	}
	if err := embed.Load(ctx, embedder); err != nil {
		return nil, err
	}
	return embedder, nil
}

func (s *Store) setClock(now time.Time) { s.lag.Store(int64(time.Since(now))) }

// Close closes the store and deletes it.
func (s *Store) Close() error { return errors.Join(s.Engine.Close(), os.RemoveAll(s.dir)) }
