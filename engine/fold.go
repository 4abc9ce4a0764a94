package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/working"
)

// Fold sums up a session's turns in a few quoted sentences, which its queries then
// show. A long scratchpad is saved to a checkpoint and cut to its last lines and
// those that mention the task state. The task state and the last turns stay as they are.
func (e *Engine) Fold(ctx context.Context, ref memory.SessionRef) (folded memory.Folded, err error) {
	if err := cmp.Or(e.mayWrite(ref.User), valid.Name("session", ref.Session, true), e.mayKeep(ctx, ref)); err != nil {
		return folded, err
	}
	user, err := e.user(ctx, ref.User)
	if err != nil {
		return folded, err
	}
	unlock, err := e.sleeper.Lock(ctx, user)
	if err != nil {
		return folded, err
	}
	defer unlock()
	folded.Contract, err = e.sleeper.FoldTurns(ctx, user, ref.Session)
	if err == nil && folded.Contract.OK {
		folded.Checkpoint, err = e.foldScratchpad(ctx, ref)
	}
	if err != nil {
		return memory.Folded{}, err
	}
	folded.Session, err = e.Session(ctx, ref)
	return folded, err
}

// foldScratchpad returns the id of the checkpoint that holds what it cut, if anything.
func (e *Engine) foldScratchpad(ctx context.Context, ref memory.SessionRef) (string, error) {
	session, err := e.Session(ctx, ref)
	if err != nil || consolidation.FoldScratchpad(session.Scratchpad, session.Task) == session.Scratchpad {
		return "", err
	}
	saved, err := e.Checkpoint(ctx, ref)
	if err != nil {
		return "", err
	}
	_, err = e.changeSession(ctx, ref, func(s *working.State) {
		// What was added since the checkpoint is in no other place.
		if added, found := strings.CutPrefix(s.Scratchpad, saved.Scratchpad); found {
			s.Scratchpad = consolidation.FoldScratchpad(saved.Scratchpad, s.Task) + added
		}
	})
	return saved.ID, err
}
