package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A survey finds what an erasure does besides the obvious. All that grows with
// the history is done before or after the write, while nobody waits.
type survey struct {
	copies      consolidation.Copies
	takesCopies bool

	before, after *semantic.Ledger
	changes       journal.Delta
}

// newSurvey looks for the copies of what an erasure names. It returns nil if the user has nothing.
func (e *Engine) newSurvey(ctx context.Context, erasure memory.Erasure, f *finder) (*survey, error) {
	user, err := e.user(ctx, erasure.User)
	if err != nil || user.ID == 0 || user.ID != f.user {
		return nil, err
	}
	if f.before, err = semantic.CopyLedger(ctx, e.minds, user); err != nil {
		return nil, err
	}
	s := &survey{takesCopies: erasure.Copies}
	return s, e.db.ReadLong(ctx, func(tx *sqldb.Tx) error {
		snapshot := &journal.Write{Tx: tx, User: user} // only read through
		keys, err := each.TryMap(erasure.IDs, func(id string) ([]memory.Key, error) { return f.messages(snapshot, id) })
		if err != nil {
			return err
		}
		ledger, err := f.ledgerIn(snapshot)
		if err == nil {
			s.copies, err = consolidation.FindCopies(tx, user, ledger.Views(), each.Distinct(slices.Concat(keys...)))
		}
		return err
	})
}

// watch has erase remove some messages, with their copies if those are to go. It names both, and keeps the facts of before and after.
func (s *survey) watch(w *journal.Write, f *finder, keys []memory.Key, erased *memory.Erased, erase func(*journal.Write, []memory.Key) error) (err error) {
	names := func(keys []memory.Key) []string {
		ids, failure := episodic.IDs(w.Tx, w.User.ID, keys)
		err = cmp.Or(err, failure)
		return ids
	}
	erased.Duplicates, erased.Echoes = names(s.copies.Duplicates), names(s.copies.Echoes)
	if s.takesCopies {
		keys = each.Distinct(slices.Concat(keys, s.copies.Duplicates, s.copies.Echoes))
		erased.Erased += len(erased.Duplicates) + len(erased.Echoes)
	}
	if erased.Messages = names(keys); err != nil {
		return err
	}
	if s.before, err = f.ledgerIn(w); err != nil {
		return err
	}
	if err := erase(w, keys); err != nil {
		return err
	}
	if s.changes, err = journal.Since(w.Tx, w.User, w.User.Seq-1); err == nil {
		s.after, err = f.before.In(w)
	}
	return err
}

// tellFacts says what became of the facts.
func (s *survey) tellFacts(erased *memory.Erased, allowed []memory.RuleKind, now time.Time) {
	if s.after == nil {
		return
	}
	a := semantic.AftermathOf(s.before, s.after, s.changes.Keys, allowed, now)
	erased.Remaining, erased.Reopened, erased.Closed = a.Remaining, a.Reopened, a.Closed
	if erased.DryRun {
		erased.Facts = a.Gone
	}
}
