package engine

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

const (
	// hurriedMessages bounds what a pass reviews while a writer waits for it.
	hurriedMessages = 2000
	// recallsAfter is how much later than the last a pass must be dated to count
	// recalls. So asking between two passes of one moment leaves them equal.
	recallsAfter = time.Hour
	// longSession is how many times its kept turns a session has when sleep folds it.
	longSession = 4
)

// survey reads what a pass works on.
func (e *Engine) survey(ctx context.Context, s *sleeping) error {
	s.input = consolidation.Input{Now: s.now, LongSession: longSession * e.cfg.SessionTurns}
	var agenda map[memory.Key]consolidation.Review
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if s.user, err = journal.Get(tx, s.user.ID); errors.Is(err, memory.ErrNotFound) {
			return errUserGone
		} else if err != nil {
			return err
		}
		if agenda, err = s.readAgenda(tx); err != nil {
			return err
		}
		if s.input.Memories, err = consolidation.ReadMemories(tx, s.user, slices.Collect(maps.Keys(agenda))); err != nil {
			return err
		}
		return s.readStanding(tx)
	})
	if err != nil {
		return err
	}
	stale := func(summary semantic.Summary) bool { return consolidation.Stale(summary, s.input.Model) }
	if len(agenda) == 0 && !slices.ContainsFunc(s.input.Summaries, stale) {
		return nil
	}
	if err := e.completeInput(ctx, s.user, &s.input); err != nil {
		return err
	}
	byKey := map[memory.Key]*consolidation.Memory{}
	for _, m := range s.input.Memories {
		m.Review, byKey[m.Key] = agenda[m.Key], m
	}
	for _, r := range s.recalls {
		if m := byKey[r.Key]; m != nil {
			m.Worth.Add(r.Kind, r.Time)
		}
	}
	s.input.Tasks, err = e.liveTasks(ctx, s.user)
	return err
}

func (s *sleeping) readAgenda(tx *sqldb.Tx) (map[memory.Key]consolidation.Review, error) {
	limit := math.MaxInt32
	if s.hurried {
		limit = hurriedMessages
	}
	agenda, last, err := consolidation.Agenda(tx, s.user.ID, s.now, limit)
	if s.through = s.user.LastKey; last != 0 {
		s.through = last
	}
	return agenda, err
}

// readStanding reads all that a pass needs beside messages.
func (s *sleeping) readStanding(tx *sqldb.Tx) (err error) {
	if s.sleeper, err = consolidation.LoadSleeper(tx, s.user.ID); err != nil {
		return err
	}
	if s.input.Summaries, err = semantic.Summaries(tx, s.user); err != nil {
		return err
	}
	if s.input.Model, err = sqldb.Setting(tx, modelSetting); err != nil {
		return err
	}
	if s.edges, err = consolidation.RecurringEdges(tx, s.user.ID); err != nil {
		return err
	}
	if s.now.Sub(s.sleeper.Now) >= recallsAfter {
		if s.recalls, err = consolidation.PendingRecalls(tx, s.user.ID); err != nil {
			return err
		}
	}
	owner := journal.Owners{Tenant: s.user.Tenant, Name: s.user.Name}
	sizes, err := episodic.Measure(tx, s.user.ID)
	if err != nil {
		return err
	}
	s.input.PeopleShare = sizes.PeopleShare()
	stats := memory.Stats{ActiveChars: sizes.Active}
	err = countSleep(tx, owner, &stats)
	s.report.Counts.CharsBefore = stats.ActiveChars
	return err
}

// completeInput adds to in what the user's mind knows, and the means to load more.
func (e *Engine) completeInput(ctx context.Context, user journal.User, in *consolidation.Input) error {
	in.Load = func(keys []memory.Key) (memories []*consolidation.Memory, err error) {
		err = e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
			memories, err = consolidation.ReadMemories(tx, user, keys)
			return err
		})
		if err == nil && len(memories) < len(keys) {
			return nil, e.whyMissing(ctx, user)
		}
		return memories, errors.Join(err, e.appraise(ctx, user, in.Now, memories))
	}
	m, err := e.minds.Hold(ctx, user, retrieval.IndexPart)
	if err != nil {
		return err
	}
	in.Frequencies, in.Indexed = retrieval.IndexPart.Of(m).Frequencies(), retrieval.IndexPart.Of(m).Len()
	m.Release()
	return e.appraise(ctx, user, in.Now, in.Memories)
}

// whyMissing tells a source that was erased during a pass from one that dangles.
func (e *Engine) whyMissing(ctx context.Context, user journal.User) error {
	return e.db.Read(ctx, func(tx *sqldb.Tx) error {
		latest, err := journal.Get(tx, user.ID)
		if errors.Is(err, memory.ErrNotFound) || err == nil && latest.Erasures != user.Erasures {
			return errStale
		}
		return errors.Join(err, errors.New("a summary cites a message that does not exist; run `remrag check`"))
	})
}

// appraise gives memories their worth and their facts.
func (e *Engine) appraise(ctx context.Context, user journal.User, now time.Time, memories []*consolidation.Memory) error {
	const atOnce = 4096 // so that a query that must catch up does not wait for all of them
	for chunk := range slices.Chunk(memories, atOnce) {
		m, err := e.minds.Hold(ctx, user, semantic.LedgerPart, consolidation.UsagePart)
		if err != nil {
			return err
		}
		facts := semantic.LedgerPart.Of(m).Views().At(now)
		for _, each := range chunk {
			consolidation.UsagePart.Of(m).Appraise(facts, each)
		}
		m.Release()
	}
	return nil
}

// liveTasks returns the task state of each session that has not expired.
func (e *Engine) liveTasks(ctx context.Context, user journal.User) (map[string]memory.Task, error) {
	tasks := map[string]memory.Task{}
	err := e.sessions().Read(ctx, func(store working.Store) error {
		names, err := store.Sessions(ctx, user.ID, e.now())
		if err != nil {
			return err
		}
		for _, name := range names {
			state, err := e.sessions().Session(store, user.ID, name).Load(ctx)
			if err != nil {
				return err
			}
			tasks[name] = state.Task
		}
		return nil
	})
	return tasks, err
}
