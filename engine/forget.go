package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// Forget erases memories for good, with their history and all that was made
// from them. The user's traces go too, since they may quote them.
func (e *Engine) Forget(ctx context.Context, erasure memory.Erasure) (memory.Erased, error) {
	erased := memory.Erased{IDs: []string{}, Pending: []string{}}
	if err := e.mayWrite(erasure.User); err != nil {
		return erased, err
	}
	if erasure.All == (len(erasure.IDs) > 0) {
		return erased, valid.Errorf("ids", "give either some ids or all, and not both")
	}
	// An interrupted batch would bring messages back.
	if err := e.finishBatches(ctx); err != nil {
		return erased, err
	}
	f, err := e.newFinder(ctx, erasure.User, erasure.IDs)
	if err != nil {
		return erased, err
	}
	user, err := sqldb.Write(ctx, e.db, func(tx *sqldb.Tx) (journal.User, error) { return e.erase(tx, erasure, f, &erased) })
	if err == nil {
		e.finishErasing(ctx, user, erasure.All, &erased)
	}
	return erased, err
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

// An eraser erases the memory with this id, if it is of its kind. One that
// stands on messages returns their keys instead, to be erased.
type eraser func(w *journal.Write, id string) (found bool, messages []memory.Key, err error)

func (e *Engine) eraseIDs(w *journal.Write, ids []string, f *finder, erased *memory.Erased) error {
	var keys []memory.Key
	seen := map[string]bool{}
	for _, id := range ids {
		if seen[id] {
			continue
		}
		seen[id] = true
		found, messages, err := eraseOne(w, id, f)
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
	slices.Sort(keys)
	return e.encoder.EraseMessages(w, slices.Compact(keys))
}

func eraseOne(w *journal.Write, id string, f *finder) (found bool, messages []memory.Key, err error) {
	if err := valid.Name("ids", id, false); err != nil {
		return false, nil, err
	}
	for _, erase := range []eraser{eraseMessage, f.eraseFact, f.eraseProcedure, eraseSummary, eraseCheckpoint} {
		if found, messages, err = erase(w, id); found || err != nil {
			break
		}
	}
	return found, messages, err
}

func eraseMessage(w *journal.Write, id string) (bool, []memory.Key, error) {
	episode, err := episodic.Find(w.Tx, w.User, id)
	return err == nil, []memory.Key{episode.Key}, sqldb.IgnoreMissing(err)
}

// eraseSummary leaves the summary's sources as they are.
func eraseSummary(w *journal.Write, id string) (bool, []memory.Key, error) {
	found, err := semantic.EraseSummary(w, id)
	return found, nil, err
}

func eraseCheckpoint(w *journal.Write, id string) (bool, []memory.Key, error) {
	found, err := working.EraseCheckpoint(w.Tx, w.User.ID, id)
	return found, nil, err
}

// Compact rewrites the embedded store, which gives free space back. Writers wait meanwhile.
func (e *Engine) Compact(ctx context.Context) error {
	if err := e.mayOperate(); err != nil {
		return err
	}
	return e.db.Compact(ctx)
}

// Erase is [Engine.Forget] for one memory, which must exist.
func (e *Engine) Erase(ctx context.Context, item memory.Item) (memory.Erased, error) {
	erased, err := e.Forget(ctx, memory.Erasure{User: item.User, IDs: []string{item.ID}})
	if err == nil && erased.Erased == 0 {
		err = valid.NotFound(memory.ErrNotFound, "memory", item.ID)
	}
	return erased, err
}

// eraseFact stands for the messages that state a fact, since they hold its words.
func (f *finder) eraseFact(w *journal.Write, id string) (bool, []memory.Key, error) {
	found, err := f.fact(w, id, nil, time.Time{})
	if err != nil {
		return false, nil, sqldb.IgnoreMissing(err)
	}
	return true, found.Messages(), found.DropInference(w)
}

// eraseProcedure names the messages that tell a procedure, or that are its steps.
func (f *finder) eraseProcedure(w *journal.Write, id string) (bool, []memory.Key, error) {
	messages, found := f.procedures[id]
	return found && f.user == w.User.ID, messages, nil
}
