package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

// A finder looks up facts and procedures for one write of a user. Both follow
// from a whole history, so it is made before the write, while nobody waits.
type finder struct {
	user       int64
	procedures map[string][]memory.Key // the messages that each stands on
	before     semantic.LedgerCopy
	// ledger is what write found when it first asked.
	write  *journal.Write
	ledger *semantic.Ledger
	// survey is nil unless the write is an erasure that tells all that it does.
	survey *survey
}

// newFinder returns one for these ids of a user whom this view may change.
func (e *Engine) newFinder(ctx context.Context, name string, ids []string) (*finder, error) {
	user, err := e.writer(ctx, name)
	f := &finder{user: user.ID, procedures: map[string][]memory.Key{}}
	if err != nil || user.ID == 0 {
		return f, err
	}
	if slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, "m_") && strings.Contains(id, ".") }) {
		f.before, err = semantic.CopyLedger(ctx, e.minds, user)
	}
	if ids = each.Where(ids, procedural.IsID); err != nil || len(ids) == 0 {
		return f, err
	}
	m, err := e.minds.Hold(ctx, user, procedural.BookPart)
	if err != nil {
		return f, err
	}
	defer m.Release()
	for _, id := range ids {
		if _, messages, found := procedural.BookPart.Of(m).Find(id); found {
			f.procedures[id] = messages
		}
	}
	return f, nil
}

func (f *finder) fact(w *journal.Write, id string, allowed []memory.RuleKind, now time.Time) (semantic.Found, error) {
	ref, _, ok := strings.Cut(id, ".")
	if !ok {
		return semantic.Found{}, memory.ErrNotFound
	}
	if _, err := episodic.Find(w.Tx, w.User, ref); err != nil {
		return semantic.Found{}, err
	}
	ledger, err := f.ledgerIn(w)
	if err != nil {
		return semantic.Found{}, err
	}
	return ledger.FindAt(id, allowed, now)
}

// ledgerIn returns the ledger as it stood when w first asked.
func (f *finder) ledgerIn(w *journal.Write) (*semantic.Ledger, error) {
	if f.write != w {
		ledger, err := f.before.In(w)
		if err != nil {
			return nil, err
		}
		f.write, f.ledger = w, ledger
	}
	return f.ledger, nil
}
