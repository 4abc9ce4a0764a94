package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/batches"
	"github.com/rem-rag/remrag/internal/store/growth"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/memory"
)

// Stats counts what is stored for one user, or for the whole tenant.
func (e *Engine) Stats(ctx context.Context, scope memory.Scope) (stats memory.Stats, err error) {
	owners, err := e.owners(scope.User)
	if err != nil {
		return stats, err
	}
	e.retriever.SaveLog(ctx)
	e.lifetime.feedServers(ctx)
	stats.Model = "none"
	if e.embedder != nil {
		stats.Model = e.embedder.Model()
	}
	if stats.LanguageAdvice, err = e.LanguageAdvice(ctx, scope); err != nil {
		return stats, err
	}
	err = e.db.Read(ctx, func(tx *sqldb.Tx) error {
		return cmp.Or(
			e.countMessages(tx, owners, &stats),
			consolidation.Count(tx, owners, &stats),
			e.factCounter.Count(tx, owners, e.now(), &stats),
			e.procedureCounter.Count(tx, owners, &stats),
			e.countLLMUsage(tx, &stats),
			traces.CountWarrants(tx, owners, &stats),
		)
	})
	return stats, err
}

func (e *Engine) countMessages(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	totals, err := episodic.Count(tx, owners)
	if err != nil {
		return err
	}
	stats.Messages, stats.Archived = totals.Messages, totals.Archived
	stats.ActiveChars += totals.ActiveChars
	if stats.Users, err = owners.Count(tx); err != nil {
		return err
	}
	if stats.Pending, err = episodic.Pending(tx, owners, e.encoder.Stage()); err != nil {
		return err
	}
	if stats.Rereading, err = episodic.OutdatedOf(tx, owners, e.encoder.ReaderVersion()); err != nil {
		return err
	}
	aside, err := episodic.AsideOf(tx, owners)
	if stats.SetAside = len(aside); err != nil {
		return err
	}
	unsent, err := e.servers.Unsent(tx, owners, e.encoder.Stage())
	stats.Pending += unsent
	return err
}

// Health reports on the store, the models, the servers and the backlogs.
func (e *Engine) Health(ctx context.Context) memory.Health {
	h := memory.Health{Status: "ok", Ready: true, Backlogs: map[string]int{}, Parts: map[string]string{"record": "ok", "embedder": "none"}}
	workers := e.encoder.HasWorker() // they load the model, and check the servers every second
	if e.embedder != nil {
		tried, failure := e.embedder.State()
		switch {
		case failure != nil:
			// Only a caller who insisted on a local model would rather wait than recall by keyword.
			h.Status, h.Parts["embedder"] = "degraded", "failing, so recall is by keyword: "+failure.Error()
			h.Ready = e.cfg.Embedding.Provider != "local" && e.cfg.Embedding.Provider != "multilingual"
		case !tried && workers:
			h.Ready, h.Parts["embedder"] = false, "loading"
		default:
			h.Parts["embedder"] = "ok"
		}
	}
	e.reportReader(&h, workers)
	e.servers.Report(ctx, &h, workers)
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if h.Pending, err = episodic.Backlog(tx, e.encoder.Stage()); err != nil {
			return err
		}
		h.Backlogs["encoding"] = h.Pending
		if h.Backlogs["rereading"], err = episodic.AllOutdated(tx, e.encoder.ReaderVersion()); err != nil {
			return err
		}
		return cmp.Or(e.servers.CountWaiting(tx, h.Backlogs), countUnfinished(tx, h.Backlogs), reportAside(tx, &h), e.llmHealth(tx, &h), e.countWebhooks(tx, h.Backlogs))
	})
	if users, err := sqldb.Read(ctx, e.db, e.minds.Unscrubbed); len(users) > 0 {
		h.Backlogs["erasures"] += len(users)
	} else if errors.Is(err, os.ErrPermission) {
		h.Status, h.Parts["indexes"] = "degraded", "no erasure can reach them: "+err.Error()
	}
	if err != nil {
		h.Status, h.Ready, h.Parts["record"] = "unavailable", false, err.Error()
	} else if err := e.db.Writable(ctx); err != nil {
		h.Status, h.Parts["record"] = "degraded", "it can be read, but not written: "+err.Error()
	}
	return h
}

func countUnfinished(tx *sqldb.Tx, backlogs map[string]int) error {
	unscrubbed, scrubErr := sqldb.Unscrubbed(tx)
	leaving, leavingErr := journal.Leaving(tx)
	parts, err := batches.Waiting(tx)
	backlogs["erasures"], backlogs["batches"] = unscrubbed+leaving, parts
	return cmp.Or(scrubErr, leavingErr, err)
}

func reportAside(tx *sqldb.Tx, h *memory.Health) error {
	n, err := episodic.AllAside(tx)
	if n > 0 {
		h.Status, h.Parts["encoder"] = "degraded", fmt.Sprintf("messages that made it fail are set aside (%d); `remrag check` names them", n)
	}
	return err
}

func (e *Engine) reportReader(h *memory.Health, workers bool) {
	switch tried, failure := e.encoder.ReaderState(); {
	case e.encoder.Reader == nil:
		h.Parts["reader"] = "plain"
	case failure != nil:
		h.Status, h.Parts["reader"] = "degraded", "failing, so only plain wording is understood: "+failure.Error()
	case !tried && workers:
		h.Parts["reader"] = "loading"
	default:
		h.Parts["reader"] = "ok"
	}
}

// Growth returns the size of each layer of a user's memory over time.
func (e *Engine) Growth(ctx context.Context, owner memory.Owner) (memory.Growth, error) {
	user, err := e.user(ctx, owner.User)
	if err != nil {
		return memory.Growth{}, err
	}
	return growth.Of(ctx, e.db, e.minds, user, e.now())
}
