package consolidation

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// recallsAfter is how much later than the last a pass must be dated to count
	// recalls. So asking between two passes of one moment leaves them equal.
	recallsAfter = time.Hour
	// longSession is how many times its kept turns a session has when sleep folds it.
	longSession = 4
)

// survey reads what a pass works on.
func (s *pass) survey(ctx context.Context) error {
	s.input = Input{Now: s.now, LongSession: longSession * s.Sessions.Turns}
	var agenda map[memory.Key]Review
	err := s.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if s.user, err = journal.Get(tx, s.user.ID); errors.Is(err, memory.ErrNotFound) {
			return errUserGone
		} else if err != nil {
			return err
		}
		if agenda, err = s.readAgenda(tx); err != nil {
			return err
		}
		if s.input.Memories, err = readMemories(tx, s.user, slices.Collect(maps.Keys(agenda))); err != nil {
			return err
		}
		return s.readStanding(tx)
	})
	if err != nil {
		return err
	}
	stale := func(summary semantic.Summary) bool { return Stale(summary, s.input.Model) }
	if len(agenda) == 0 && !slices.ContainsFunc(s.input.Summaries, stale) {
		return nil
	}
	if err := s.completeInput(ctx, s.user, &s.input); err != nil {
		return err
	}
	byKey := map[memory.Key]*Memory{}
	for _, m := range s.input.Memories {
		m.Review, byKey[m.Key] = agenda[m.Key], m
	}
	for _, r := range s.recalls {
		if m := byKey[r.Key]; m != nil {
			m.Worth.Add(r.Kind, r.Time)
		}
	}
	s.input.Tasks, err = s.Sessions.Tasks(ctx, s.user.ID)
	return err
}

func (s *pass) readAgenda(tx *sqldb.Tx) (map[memory.Key]Review, error) {
	limit := math.MaxInt32
	if s.quick {
		limit = quickMessages
	}
	agenda, last, err := agendaOf(tx, s.user.ID, s.now, limit)
	if s.through = s.user.LastKey; last != 0 {
		s.through = last
	}
	return agenda, err
}

// readStanding reads all that a pass needs beside messages.
func (s *pass) readStanding(tx *sqldb.Tx) (err error) {
	if s.sleeper, err = LoadSleeper(tx, s.user.ID); err != nil {
		return err
	}
	if s.input.Summaries, err = semantic.Summaries(tx, s.user); err != nil {
		return err
	}
	if s.input.Model, err = sqldb.Setting(tx, sqldb.ModelSetting); err != nil {
		return err
	}
	if s.edges, err = recurringEdges(tx, s.user.ID); err != nil {
		return err
	}
	if s.now.Sub(s.sleeper.Now) >= recallsAfter {
		if s.recalls, err = pendingRecalls(tx, s.user.ID); err != nil {
			return err
		}
	}
	if s.doubted, err = lastDoubts(tx, s.user.ID); err != nil {
		return err
	}
	s.sizes, err = measure(tx, s.user)
	s.input.PeopleShare, s.report.Counts.CharsBefore = s.sizes.PeopleShare(), s.sizes.Active
	return err
}

// completeInput adds to in what the user's mind knows, and the means to load more.
func (c *Consolidator) completeInput(ctx context.Context, user journal.User, in *Input) error {
	in.Load = func(keys []memory.Key) ([]*Memory, error) {
		memories, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) ([]*Memory, error) { return readMemories(tx, user, keys) })
		if err == nil && len(memories) < len(keys) {
			return nil, c.whyMissing(ctx, user)
		}
		return memories, errors.Join(err, c.appraise(ctx, user, in.Now, memories), c.countTerms(ctx, user, in, memories))
	}
	in.Frequencies = map[string]int{}
	return errors.Join(c.appraise(ctx, user, in.Now, in.Memories), c.countTerms(ctx, user, in, in.Memories))
}

// countTerms adds the terms of memories to in.Frequencies.
func (c *Consolidator) countTerms(ctx context.Context, user journal.User, in *Input, memories []*Memory) (err error) {
	words, wanted := stemmer{}, map[string]int{}
	for _, m := range memories {
		words.eachTerm(m.Text, func(_ []byte, stem string) {
			if _, known := in.Frequencies[stem]; !known {
				wanted[stem] = 0
			}
		})
	}
	in.Indexed, err = c.Index.CountHolders(ctx, user, wanted)
	maps.Copy(in.Frequencies, wanted)
	return err
}

// whyMissing tells a source that was erased during a pass from one that dangles.
func (c *Consolidator) whyMissing(ctx context.Context, user journal.User) error {
	return c.DB.Read(ctx, func(tx *sqldb.Tx) error {
		latest, err := journal.Get(tx, user.ID)
		if errors.Is(err, memory.ErrNotFound) || err == nil && latest.Erasures != user.Erasures {
			return errStale
		}
		return errors.Join(err, errors.New("a summary cites a message that does not exist; run `remrag check`"))
	})
}

// appraise gives memories their worth and their facts.
func (c *Consolidator) appraise(ctx context.Context, user journal.User, now time.Time, memories []*Memory) error {
	const atOnce = 4096 // so that a query that must catch up does not wait for all of them
	for chunk := range slices.Chunk(memories, atOnce) {
		m, err := c.Minds.Hold(ctx, user, semantic.LedgerPart, UsagePart)
		if err != nil {
			return err
		}
		facts := semantic.LedgerPart.Of(m).Views().At(now)
		for _, one := range chunk {
			one.Worth, one.Footings, one.Hidden = UsagePart.Of(m).Of(one.Episode), facts.Footings(one.Key), facts.Hidden(one.Episode)
		}
		m.Release()
	}
	return nil
}
