package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// mergeAttempts bounds how often a merge catches up with writes to its source.
const mergeAttempts = 10

// Merge moves one user's memories to another, as when a visitor logs in. Facts
// are worked out anew over both histories. The first user is erased only once
// the second has everything, so an interrupted merge is finished by another.
func (e *Engine) Merge(ctx context.Context, m memory.Merger) (merged memory.Imported, err error) {
	if err := cmp.Or(valid.Name("from", m.From, true), valid.Name("into", m.Into, true), e.mayWrite(m.From), e.mayWrite(m.Into)); err != nil {
		return merged, err
	}
	if off, err := e.isOff(ctx, m.Into); off || err != nil {
		return merged, cmp.Or(err, memory.Errorf(memory.ErrConflict, "into", "%q has memory switched off; switch it on first", m.Into))
	}
	for range mergeAttempts {
		source, err := e.user(ctx, m.From)
		if err != nil {
			return merged, err
		}
		added := merged.Added
		if merged, err = e.CopyUser(ctx, m.From, m.Into); err != nil {
			return merged, err
		}
		merged.Added, merged.Duplicates = merged.Added+added, merged.Duplicates-added
		if err := e.eraseUnchanged(ctx, source); !errors.Is(err, errWritten) {
			return merged, err
		}
	}
	return merged, memory.Errorf(memory.ErrConflict, "from", "%q is still being written to, so it was copied but not erased; merge again later", m.From)
}

var errWritten = errors.New("the user was written to meanwhile")

// eraseUnchanged erases a user, or returns errWritten if they have had a write since.
func (e *Engine) eraseUnchanged(ctx context.Context, user journal.User) error {
	var erased memory.Erased
	err := journal.Step(ctx, e.db, user.ID, func(w *journal.Write) error {
		if w.User.Seq != user.Seq+1 {
			return errWritten
		}
		return e.eraseUser(w, &erased)
	})
	if errors.Is(err, memory.ErrNotFound) {
		return errWritten
	}
	if err == nil {
		e.finishErasing(ctx, user, true, &erased)
	}
	return err
}
