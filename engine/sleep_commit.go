package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// stageChunk is how many messages one transaction stages.
const stageChunk = 1024

// errBreach rolls back a switch that turns out to break the contract.
var errBreach = errors.New("the pass would break the contract")

// writePass is a write of a pass. It fails with errStale if text was erased,
// corrected or restored since the snapshot, since the pass may hold that text.
func (e *Engine) writePass(ctx context.Context, s *sleeping, fn func(*journal.Write) error) error {
	return e.db.Write(ctx, func(tx *sqldb.Tx) error {
		w, err := journal.Begin(tx, s.user.ID)
		switch {
		case errors.Is(err, memory.ErrNotFound):
			return errUserGone
		case err != nil:
			return err
		case w.User.Erasures != s.user.Erasures:
			return errStale
		}
		return fn(w)
	})
}

// stage copies what will fade to the archive and stores the plan, in small
// transactions that change nothing that a reader sees. A pass that was killed
// leaves its copies for the next.
func (e *Engine) stage(ctx context.Context, s *sleeping) error {
	if err := e.writePass(ctx, s, consolidation.Unstage); err != nil {
		return err
	}
	for changes := range slices.Chunk(s.plan.Changes, stageChunk) {
		blocks, err := e.packOriginals(ctx, s.user, changes)
		if err != nil {
			return err
		}
		err = e.writePass(ctx, s, func(w *journal.Write) error {
			if err := episodic.SaveBlocks(w, blocks); err != nil {
				return err
			}
			return consolidation.Stage(w, changes)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) packOriginals(ctx context.Context, user journal.User, changes []*consolidation.Change) ([]episodic.Block, error) {
	texts := episodic.Texts{}
	var keys []memory.Key
	for _, c := range changes {
		if c.Fades {
			texts[c.Key], keys = c.Text, append(keys, c.Key)
		}
	}
	err := e.db.Read(ctx, func(tx *sqldb.Tx) error {
		copied, err := episodic.Copied(tx, user.ID, keys)
		for key := range copied {
			delete(texts, key)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return episodic.Pack(texts)
}

// tally fills in the report from the plan. It leaves summaries out of the characters.
func (s *sleeping) tally() {
	s.report.Tally(s.plan)
	n := &s.report.Counts
	n.CharsAfter, n.Promoted, s.report.Disputes = n.CharsBefore+s.plan.MessageChars(), len(s.edges), s.disputes
	for _, d := range s.disputes {
		if d.Settled {
			n.Resolved++
		}
	}
}

// switchOver makes the staged pass the user's memory, all at once.
func (e *Engine) switchOver(w *journal.Write, s *sleeping) error {
	withdrawn, err := consolidation.Withdraw(w, s.user.Seq)
	if err != nil {
		return err
	}
	if n, err := consolidation.Unarchived(w); err != nil {
		return err
	} else if n > 0 {
		s.report.Contract.OK = false
		s.report.Contract.Broken = []string{fmt.Sprintf("%d messages would fade with no copy in the archive; run `remrag check`", n)}
		return errBreach
	}
	s.plan = s.plan.Without(withdrawn)
	s.tally()
	var pass int64 // stays 0 for a pass that leaves nothing to undo
	if s.report.Changed() || s.report.Counts.Purged > 0 {
		s.sleeper.Passes++
		s.report.Pass = s.sleeper.Passes
	}
	if s.report.Changed() {
		pass, s.sleeper.Undoable = s.report.Pass, s.report.Pass
		if err := consolidation.ForgetUndo(w); err != nil {
			return err
		}
	}
	if err := s.apply(w, pass); err != nil {
		return err
	}
	for _, commit := range s.commits {
		if err := commit(w); err != nil {
			return err
		}
	}
	if err := s.record(w); err != nil || s.report.Pass == 0 {
		return err
	}
	n := s.report.Counts
	return e.emit(w, "sleep.finished", map[string]any{
		"id": reportID(s.user, s.report.Pass), "merged": n.Merged, "summarized": n.Summarized, "faded": n.Faded,
		"shortened": n.Shortened, "resolved": n.Resolved, "promoted": n.Promoted, "purged": n.Purged,
	})
}

func (s *sleeping) apply(w *journal.Write, pass int64) error {
	owner := journal.Owners{Tenant: s.user.Tenant, Name: s.user.Name}
	_, before, err := semantic.CountSummaries(w.Tx, owner)
	if err != nil {
		return err
	}
	if err := consolidation.Apply(w, pass, s.now); err != nil {
		return err
	}
	if err := semantic.RetireSummaries(w, s.plan.Retired); err != nil {
		return err
	}
	if err := saveDrafts(w, s.plan.Summaries, pass); err != nil {
		return err
	}
	_, after, err := semantic.CountSummaries(w.Tx, owner)
	if err != nil {
		return err
	}
	s.report.Counts.CharsAfter += after - before
	for _, pair := range s.edges {
		if _, err := graphmem.Associate(w, pair[0], pair[1]); err != nil {
			return err
		}
		if err := consolidation.MarkPromoted(w, pair, pass); err != nil {
			return err
		}
	}
	for _, d := range s.disputes {
		if d.Settled {
			if err := semantic.Settle(w, d); err != nil {
				return err
			}
		}
	}
	return consolidation.CountRecalls(w, s.recalls, pass)
}

func saveDrafts(w *journal.Write, drafts []*consolidation.Draft, pass int64) error {
	for _, draft := range drafts {
		draft.Pass = pass
		if err := semantic.SaveSummary(w, draft.Summary, draft.Vector); err != nil {
			return err
		}
	}
	return nil
}

// record notes that the user has slept, and keeps the report if it has a number.
func (s *sleeping) record(w *journal.Write) error {
	s.sleeper.Through, s.sleeper.Now, s.sleeper.Ran = max(s.sleeper.Through, s.through), s.now, s.report.Ran
	if err := s.sleeper.Save(w); err != nil || s.report.Pass == 0 {
		return err
	}
	return s.report.Save(w)
}

// refuse ends a pass that would break the contract. Only its report is kept.
func (e *Engine) refuse(ctx context.Context, s *sleeping) error {
	n := s.report.Counts
	s.plan = &consolidation.Plan{}
	s.report.Counts = memory.SleepCounts{Reviewed: len(s.input.Memories), Purged: n.Purged, CharsBefore: n.CharsBefore, CharsAfter: n.CharsBefore}
	if s.dryRun {
		return nil
	}
	e.cfg.Logger.WarnContext(ctx, "a sleep would have broken its contract, and changed nothing", "reasons", s.report.Contract.Broken)
	s.sleeper.Passes++
	s.report.Pass = s.sleeper.Passes
	return e.writePass(ctx, s, func(w *journal.Write) error {
		if err := consolidation.Unstage(w); err != nil {
			return err
		}
		return s.record(w)
	})
}

// Undo reverses a user's last pass that changed anything, and returns its
// report. What was erased, purged, corrected or restored since stays as it is.
func (e *Engine) Undo(ctx context.Context, owner memory.Owner) (memory.SleepReport, error) {
	if err := e.mayWrite(owner.User); err != nil {
		return memory.SleepReport{}, err
	}
	user, err := e.user(ctx, owner.User)
	if err != nil {
		return memory.SleepReport{}, err
	}
	unlock, err := e.awaitSleepLock(ctx, user)
	if err != nil {
		return memory.SleepReport{}, err
	}
	defer unlock()
	var report consolidation.Report
	var keys []memory.Key
	err = e.write(ctx, owner.User, func(w *journal.Write) (err error) {
		report, keys, err = e.undo(w)
		return err
	})
	if err != nil {
		return memory.SleepReport{}, err
	}
	_, failure := e.encoder.EncodeNow(ctx, jobsOf(user.ID, keys))
	if err := errors.Join(failure, e.embedSummaries(ctx, user)); err != nil {
		report.Warnings = append(report.Warnings, "undone, but some of what came back is found by keyword only for now: "+err.Error())
	}
	report.Warnings = append(report.Warnings, e.deliverSleep(ctx, user.ID)...)
	return e.showReport(ctx, user, report, nil)
}

func (e *Engine) undo(w *journal.Write) (report consolidation.Report, keys []memory.Key, err error) {
	sleeper, err := consolidation.LoadSleeper(w.Tx, w.User.ID)
	if err != nil {
		return report, nil, err
	}
	pass := sleeper.Undoable
	if pass == 0 {
		return report, nil, memory.Errorf(memory.ErrNotFound, "user", "they have no sleep to undo; only the last one can be, and once. To get more back, restore it")
	}
	if report, err = consolidation.FindReport(w.Tx, w.User.ID, pass); err != nil {
		return report, nil, err
	}
	if keys, err = episodic.FadedBy(w.Tx, w.User.ID, pass); err != nil {
		return report, nil, err
	}
	priors, err := episodic.PriorFades(w.Tx, w.User.ID)
	if err != nil {
		return report, nil, err
	}
	pairs, err := consolidation.UnmarkPromoted(w, pass)
	for _, pair := range pairs {
		if err == nil {
			err = graphmem.Dissociate(w, pair[0], pair[1])
		}
	}
	for _, d := range report.Disputes {
		if err == nil && d.Settled {
			err = semantic.Unsettle(w, d)
		}
	}
	sleeper.Undoable, report.Undone = 0, true
	for _, step := range []func() error{
		func() error { return consolidation.Unfade(w, keys, priors, e.now().Add(encoder.LeaseTime)) },
		func() error { return semantic.ReviveSummaries(w, pass) },
		func() error { return consolidation.UncountRecalls(w, pass) },
		func() error { return consolidation.ReviewAll(w) },
		func() error { return consolidation.MarkUndone(w, pass) },
		func() error { return sleeper.Save(w) },
	} {
		if err == nil {
			err = step()
		}
	}
	return report, keys, err
}
