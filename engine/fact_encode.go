package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
)

func (e *Engine) deriveFacts(ctx context.Context, user journal.User, batch []encoded) (func(*journal.Write) error, error) {
	said := make([]semantic.Said, len(batch))
	for i, m := range batch {
		said[i].Episode = m.Episode
		if m.embedded && e.embedder.Calibrated {
			said[i].Passages = m.passages
		}
	}
	m, err := e.minds.Hold(ctx, user, semantic.LinkerPart)
	if err != nil {
		return nil, err
	}
	defer m.Release()
	plan := semantic.LinkerPart.Of(m).Plan(said, e.pairReader(ctx))
	return func(w *journal.Write) error {
		err := plan.Save(w)
		if errors.Is(err, semantic.ErrStalePlan) {
			return errStale
		}
		if err != nil || len(e.receivers) == 0 {
			return err
		}
		replacements, err := plan.Replacements(w.Tx, w.User)
		for _, r := range replacements {
			if err := e.emitReplacement(w, r); err != nil {
				return err
			}
		}
		return err
	}, nil
}

// pairReader returns the embedder's reader, or nil if it has none.
func (e *Engine) pairReader(ctx context.Context) semantic.Reader {
	reader, ok := e.Embedder().(embed.PairReader)
	if !ok {
		return nil
	}
	return func(pairs [][2]string) []float32 {
		odds, err := reader.ReadPairs(ctx, pairs)
		if err != nil && ctx.Err() == nil {
			e.cfg.Logger.WarnContext(ctx, "replacements are judged by their wording alone, as the local model failed", "error", err)
		}
		return odds
	}
}

func (e *Engine) emitReplacement(w *journal.Write, r semantic.Replacement) error {
	return e.emit(w, "fact.replaced", map[string]any{"id": r.ID, "replaced_by": r.By})
}

func (e *Engine) gatherFacts(_ context.Context, a *asking) error {
	view := semantic.LedgerPart.Of(a.mind).View(a.Query.Project, a.Query.AsOf, e.cfg.Rules).UpTo(a.newest)
	for _, rule := range view.Rules() {
		a.Rules = append(a.Rules, retrieval.Rule{Key: rule.Key, Text: rule.Text, Safety: rule.Vital})
	}
	view.Implied(a.Query.Text, func(key memory.Key, share float64) {
		a.Linked = append(a.Linked, retrieval.Link{Key: key, Score: share})
	})
	a.Standing, a.Doubted = forRetrieval(view.Standing), forRetrieval(view.Doubted)
	return nil
}

func forRetrieval(of func(memory.Key) []semantic.Statement) func(memory.Key) []retrieval.Statement {
	return func(key memory.Key) (statements []retrieval.Statement) {
		for _, s := range of(key) {
			statements = append(statements, retrieval.Statement(s))
		}
		return statements
	}
}

// eraseFact stands for the messages that state a fact, since they hold its words.
func eraseFact(w *journal.Write, id string) (bool, []memory.Key, error) {
	found, err := findFact(w.Tx, w.User, id, nil)
	if errors.Is(err, memory.ErrNotFound) {
		return false, nil, nil
	}
	if err != nil {
		return false, nil, err
	}
	return true, found.Messages(), found.DropInference(w)
}

// factCounts remembers each user's count until their facts change, since
// counting takes their whole ledger.
type factCounts struct {
	mu     sync.Mutex
	byUser map[int64]factCount
}

type factCount struct {
	epoch       int64
	facts, open int
}

// maxFactCounts bounds the users whose counts are remembered.
const maxFactCounts = 100_000

func (e *Engine) countFacts(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	epochs, err := semantic.FactEpochs(tx, owners)
	if err != nil {
		return err
	}
	counts := &e.factCounts
	counts.mu.Lock()
	defer counts.mu.Unlock()
	if counts.byUser == nil || len(counts.byUser) > maxFactCounts {
		counts.byUser = map[int64]factCount{}
	}
	for user, epoch := range epochs {
		count := counts.byUser[user]
		if count.epoch != epoch {
			ledger, err := semantic.LoadLedger(tx, journal.User{ID: user})
			if err != nil {
				return err
			}
			count.epoch = epoch
			count.facts, count.open = ledger.Count()
			counts.byUser[user] = count
		}
		stats.Facts += count.facts
		stats.Commitments += count.open
	}
	return nil
}
