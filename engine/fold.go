package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// Fold sums up a session's turns in a few quoted sentences, which its queries then
// show. A long scratchpad is saved to a checkpoint and cut to its last lines and
// those that mention the task state. The task state and the last turns stay as they are.
func (e *Engine) Fold(ctx context.Context, ref memory.SessionRef) (folded memory.Folded, err error) {
	if err := cmp.Or(e.mayWrite(ref.User), checkName("session", ref.Session, true), e.mayKeep(ctx, ref)); err != nil {
		return folded, err
	}
	user, err := e.user(ctx, ref.User)
	if err != nil {
		return folded, err
	}
	unlock, err := e.awaitSleepLock(ctx, user)
	if err != nil {
		return folded, err
	}
	defer unlock()
	for attempt := 0; attempt == 0 || errors.Is(err, errStale) && attempt < sleepAttempts; attempt++ {
		folded.Contract, err = e.foldTurns(ctx, user, ref.Session)
	}
	if err == nil && folded.Contract.OK {
		folded.Checkpoint, err = e.foldScratchpad(ctx, ref)
	}
	if err != nil {
		return memory.Folded{}, err
	}
	folded.Session, err = e.Session(ctx, ref)
	return folded, err
}

func (e *Engine) foldTurns(ctx context.Context, user journal.User, session string) (memory.Contract, error) {
	s := &sleeping{user: user}
	s.input.Now = e.now()
	err := e.db.Read(ctx, func(tx *sqldb.Tx) error {
		keys, err := episodic.InSession(tx, user.ID, session)
		if err != nil || len(keys) == 0 {
			return err
		}
		if s.user, err = journal.Get(tx, user.ID); err != nil {
			return err
		}
		if s.input.Summaries, err = semantic.SessionSummaries(tx, user.ID, session); err != nil {
			return err
		}
		s.input.Memories, err = consolidation.ReadMemories(tx, user, keys)
		return err
	})
	if err != nil || len(s.input.Memories) == 0 {
		return memory.Contract{OK: true}, err
	}
	if err := e.completeInput(ctx, s.user, &s.input); err != nil {
		return memory.Contract{}, err
	}
	if s.input.Tasks, err = e.liveTasks(ctx, user); err != nil {
		return memory.Contract{}, err
	}
	if s.plan, err = consolidation.NewFold(s.input, session); err != nil {
		return memory.Contract{}, err
	}
	contract := consolidation.Check(s.input, s.plan)
	if !contract.OK {
		return contract, nil
	}
	// It takes the place of what a pass wrote, so undoing that pass must drop it.
	var pass int64
	for _, summary := range s.input.Summaries {
		pass = max(pass, summary.Pass)
	}
	return contract, e.writePass(ctx, s, func(w *journal.Write) error {
		if err := semantic.DropSummaries(w, s.plan.Retired); err != nil {
			return err
		}
		return saveDrafts(w, s.plan.Summaries, pass)
	})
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
