package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// Forget erases memories for good, with their history and all that was made
// from them. The user's traces go too, since they may quote them. It reads all
// of the user's text, to name the messages that hold the same words.
func (e *Engine) Forget(ctx context.Context, erasure memory.Erasure) (memory.Erased, error) {
	return e.forget(ctx, erasure, !erasure.All)
}

// errRehearsed rolls back the write of a dry run, which can thus not differ from a real one.
var errRehearsed = errors.New("the erasure was only rehearsed")

func (e *Engine) forget(ctx context.Context, erasure memory.Erasure, surveyed bool) (memory.Erased, error) {
	erased := memory.Erased{IDs: []string{}, Pending: []string{}, DryRun: erasure.DryRun}
	if err := e.mayWrite(erasure.User); err != nil {
		return erased, err
	}
	if erasure.All == (len(erasure.IDs) > 0) {
		return erased, valid.Errorf("ids", "give either some ids or all, and not both")
	}
	// An interrupted batch would bring messages back.
	err := e.finishBatches(ctx)
	if err == nil && surveyed && erasure.DryRun {
		_, _, err = e.encoder.CatchUp(ctx, e.access.Tenant, erasure.User) // what was just said has no facts yet
	}
	if err != nil {
		return erased, err
	}
	f, err := e.newFinder(ctx, erasure.User, erasure.IDs)
	if err == nil && surveyed {
		f.survey, err = e.newSurvey(ctx, erasure, f)
	}
	if err != nil {
		return erased, err
	}
	var user journal.User
	err = e.db.Write(ctx, func(tx *sqldb.Tx) (err error) {
		if user, err = e.erase(tx, erasure, f, &erased); err == nil && erasure.DryRun {
			return errRehearsed
		}
		return err
	})
	if err != nil && !errors.Is(err, errRehearsed) {
		return erased, err
	}
	if f.survey != nil {
		f.survey.tellFacts(&erased, e.cfg.Rules, e.now())
	}
	if !erasure.DryRun {
		e.finishErasing(ctx, user, erasure.All, &erased)
	}
	return erased, nil
}

// erase carries out an erasure in the record, and returns its user.
func (e *Engine) erase(tx *sqldb.Tx, erasure memory.Erasure, f *finder, erased *memory.Erased) (journal.User, error) {
	user, err := journal.Lookup(tx, e.access.Tenant, erasure.User)
	if err != nil {
		return user, err
	}
	w, err := journal.Begin(tx, user.ID)
	switch {
	case errors.Is(err, memory.ErrNotFound):
		erased.Missing = erasure.IDs
		return user, nil
	case err != nil:
		return user, err
	case erasure.All:
		return user, e.eraseUser(w, erased)
	}
	w.Rehearsal = erasure.DryRun
	return user, e.eraseIDs(w, erasure.IDs, f, erased)
}

// finishErasing removes the copies outside the record's tables, once an erasure is
// committed. If that found nothing, an earlier one may have been cut short.
func (e *Engine) finishErasing(ctx context.Context, user journal.User, all bool, erased *memory.Erased) {
	if all {
		e.minds.Drop(user.ID)
	}
	if user.ID != 0 && (all || erased.Erased > 0) {
		e.servers.DeliverErasure(ctx, user.ID, func(server string, err error) { e.notePending(ctx, erased, server, err) })
	}
	e.notePending(ctx, erased, "indexes", e.minds.Scrub(ctx))
	e.notePending(ctx, erased, "record", cmp.Or(journal.Purge(ctx, e.db, user.Tenant, user.Name), e.db.Scrub(ctx)))
}

// notePending reports a place that still holds a copy of what was erased.
func (e *Engine) notePending(ctx context.Context, erased *memory.Erased, place string, err error) {
	if err != nil {
		erased.Pending = append(erased.Pending, place)
		e.tasks.Warn(ctx, "finish erasing from "+place, err)
	}
}

func (e *Engine) eraseUser(w *journal.Write, erased *memory.Erased) error {
	totals, err := episodic.Count(w.Tx, w.User.Owner())
	if err != nil {
		return err
	}
	erased.Erased = totals.Messages
	return w.Retire()
}

func (e *Engine) eraseIDs(w *journal.Write, ids []string, f *finder, erased *memory.Erased) error {
	var keys []memory.Key
	seen := map[string]bool{}
	for _, id := range ids {
		if seen[id] {
			continue
		}
		seen[id] = true
		messages, err := f.messages(w, id)
		found := len(messages) > 0
		if err == nil && !found {
			found, err = f.eraseOther(w, id)
		}
		if err != nil {
			return err
		}
		if found {
			erased.IDs, keys = append(erased.IDs, id), append(keys, messages...)
		} else {
			erased.Missing = append(erased.Missing, id)
		}
	}
	if erased.Erased = len(erased.IDs); erased.Erased == 0 {
		return nil
	}
	if f.survey == nil || f.user != w.User.ID {
		return e.encoder.EraseMessages(w, each.Distinct(keys))
	}
	return f.survey.watch(w, f, each.Distinct(keys), erased, e.encoder.EraseMessages)
}

// messages returns those that hold the words of a memory: itself, a fact's sources, or a procedure's telling and steps.
func (f *finder) messages(w *journal.Write, id string) ([]memory.Key, error) {
	if err := valid.Name("ids", id, false); err != nil {
		return nil, err
	}
	if key, err := episodic.Identify(w.Tx, w.User, id); !errors.Is(err, memory.ErrNotFound) {
		return []memory.Key{key}, err
	}
	fact, err := f.fact(w, id, nil, time.Time{})
	switch {
	case err == nil:
		return fact.Messages(), nil
	case errors.Is(err, memory.ErrNotFound) && f.user == w.User.ID:
		return f.procedures[id], nil
	}
	return nil, sqldb.IgnoreMissing(err)
}

// eraseOther erases an inferred fact, a summary or a checkpoint, and leaves its sources as they are.
func (f *finder) eraseOther(w *journal.Write, id string) (found bool, err error) {
	if fact, err := f.fact(w, id, nil, time.Time{}); err == nil {
		return true, fact.DropInference(w)
	} else if !errors.Is(err, memory.ErrNotFound) {
		return false, err
	}
	if found, err = semantic.EraseSummary(w, id); found || err != nil {
		return found, err
	}
	return working.EraseCheckpoint(w.Tx, w.User.ID, id)
}

// ForgetRequests lists what a user asked in chat to have forgotten, and is still stored, in order of arrival.
// To carry one out, forget its facts and its own id.
func (e *Engine) ForgetRequests(ctx context.Context, owner memory.Owner) (requests []memory.ForgetRequest, err error) {
	err = withIndex(ctx, e, owner.User, semantic.LedgerPart, func(ledger *semantic.Ledger) error {
		requests = ledger.Views().At(e.now()).Requests()
		return nil
	})
	return requests, err
}

// Compact rewrites the embedded store, which gives free space back. Writers wait meanwhile.
func (e *Engine) Compact(ctx context.Context) error {
	if err := e.mayOperate(); err != nil {
		return err
	}
	return e.db.Compact(ctx)
}

// Erase is [Engine.Forget] for one memory, which must exist. It looks for no copies, and lists nothing.
func (e *Engine) Erase(ctx context.Context, item memory.Item) (memory.Erased, error) {
	erased, err := e.forget(ctx, memory.Erasure{User: item.User, IDs: []string{item.ID}}, false)
	if err == nil && erased.Erased == 0 {
		err = valid.NotFound(memory.ErrNotFound, "memory", item.ID)
	}
	return erased, err
}
