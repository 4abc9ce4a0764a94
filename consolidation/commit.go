package consolidation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/webhook"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// stageChunk is how many messages one transaction stages.
const stageChunk = 1024

// errBreach rolls back a switch that turns out to break the contract.
var errBreach = errors.New("the pass would break the contract")

// stage copies what will fade to the archive and stores the plan, in small
// transactions that change nothing that a reader sees. A pass that was killed
// leaves its copies for the next.
func (s *pass) stage(ctx context.Context) error {
	if err := s.writeUnlessErased(ctx, s.user, unstage); err != nil {
		return err
	}
	for changes := range slices.Chunk(s.plan.Changes, stageChunk) {
		blocks, err := s.packOriginals(ctx, changes)
		if err != nil {
			return err
		}
		err = s.writeUnlessErased(ctx, s.user, func(w *journal.Write) error {
			return cmp.Or(episodic.SaveBlocks(w, blocks), stageChanges(w, changes))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *pass) packOriginals(ctx context.Context, changes []*Change) ([]episodic.Block, error) {
	fades := each.Where(changes, func(c *Change) bool { return c.Fades })
	fading := each.Map(fades, func(c *Change) *Memory { return c.Memory })
	texts, err := sqldb.Read(ctx, s.DB, func(tx *sqldb.Tx) (episodic.Texts, error) { return uncopied(tx, s.user.ID, fading) })
	if err != nil {
		return nil, err
	}
	return episodic.Pack(texts)
}

// tally fills in the report from the plan. It leaves summaries out of the characters.
func (s *pass) tally() {
	s.report.Tally(s.plan)
	n := &s.report.Counts
	n.CharsAfter, n.Promoted, s.report.Disputes = n.CharsBefore+s.plan.MessageChars(), len(s.edges), s.disputes
	n.Resolved += each.Count(s.disputes, func(d semantic.Dispute) bool { return d.Settled })
}

// switchOver makes the staged pass the user's memory, all at once.
func (s *pass) switchOver(w *journal.Write) error {
	withdrawn, err := withdraw(w, s.user.Seq)
	if err != nil {
		return err
	}
	if n, err := countUnarchived(w); err != nil {
		return err
	} else if n > 0 {
		s.report.Contract.OK = false
		s.report.Contract.Broken = []string{fmt.Sprintf("%d messages would fade with no copy in the archive; run `remrag check`", n)}
		return errBreach
	}
	s.plan = s.plan.Without(withdrawn)
	s.tally()
	var number int64 // stays 0 for a pass that leaves nothing to undo
	if s.report.Changed() || s.report.Counts.Purged > 0 {
		s.sleeper.Passes++
		s.report.Pass = s.sleeper.Passes
	}
	if s.report.Changed() {
		number, s.sleeper.Undoable = s.report.Pass, s.report.Pass
		if err := forgetUndo(w); err != nil {
			return err
		}
	}
	if err := s.apply(w, number); err != nil {
		return err
	}
	if err := s.record(w); err != nil || s.report.Pass == 0 {
		return err
	}
	n := s.report.Counts
	return webhook.Emit(w, s.Receivers, "sleep.finished", map[string]any{
		"id": reportID(s.user, s.report.Pass), "merged": n.Merged, "summarized": n.Summarized, "faded": n.Faded,
		"shortened": n.Shortened, "resolved": n.Resolved, "promoted": n.Promoted, "purged": n.Purged,
	}, s.Now())
}

func (s *pass) apply(w *journal.Write, number int64) error {
	err := s.applyMemories(w, number)
	for _, pair := range s.edges {
		_, failure := graphmem.Associate(w, pair[0], pair[1])
		err = cmp.Or(err, failure, markPromoted(w, pair, number))
	}
	for _, d := range s.disputes {
		if d.Settled {
			err = cmp.Or(err, semantic.Settle(w, d))
		}
	}
	return cmp.Or(err, countRecalls(w, s.recalls, number))
}

// applyMemories changes messages and summaries, and measures what that does to their size.
func (s *pass) applyMemories(w *journal.Write, number int64) error {
	quoting, err := quotingStaged(w)
	if err := cmp.Or(err, s.sizes.catchUp(w.Tx, w.User)); err != nil {
		return err
	}
	before, err := semantic.SummaryChars(w.Tx, w.User.ID, s.sizes.through, slices.Concat(quoting, s.plan.Retired))
	err = cmp.Or(
		err,
		applyStaged(w, number, s.now),
		semantic.RetireSummaries(w, s.plan.Retired),
		saveDrafts(w, s.plan.Summaries, number),
	)
	if err != nil {
		return err
	}
	after, err := semantic.SummaryChars(w.Tx, w.User.ID, s.sizes.through, quoting)
	s.report.Counts.CharsAfter += after - before
	s.sizes.Active += s.report.Counts.CharsAfter - s.report.Counts.CharsBefore
	return cmp.Or(err, s.sizes.save(w))
}

func saveDrafts(w *journal.Write, drafts []*Draft, number int64) error {
	return each.Try(drafts, func(draft *Draft) error {
		draft.Pass = number
		return semantic.SaveSummary(w, draft.Summary, draft.Vector)
	})
}

// record notes that the user has slept, and keeps the report if it has a number.
func (s *pass) record(w *journal.Write) error {
	s.sleeper.Through, s.sleeper.Now, s.sleeper.Ran = max(s.sleeper.Through, s.through), s.now, s.report.Ran
	if err := cmp.Or(s.sleeper.Save(w), saveDoubts(w, s.disputes)); err != nil || s.report.Pass == 0 {
		return err
	}
	return s.report.Save(w)
}

// refuse ends a pass that would break the contract. Only its report is kept.
func (s *pass) refuse(ctx context.Context) error {
	n := s.report.Counts
	s.plan = &Plan{}
	s.report.Counts = memory.SleepCounts{Reviewed: len(s.input.Memories), Purged: n.Purged, CharsBefore: n.CharsBefore, CharsAfter: n.CharsBefore}
	if s.dryRun {
		return nil
	}
	s.Tasks.Logger.WarnContext(ctx, "a sleep would have broken its contract, and changed nothing", "reasons", s.report.Contract.Broken)
	s.sleeper.Passes++
	s.report.Pass = s.sleeper.Passes
	return s.writeUnlessErased(ctx, s.user, func(w *journal.Write) error {
		return cmp.Or(unstage(w), s.record(w))
	})
}

// Undo reverses a user's last pass that changed anything, and returns its report.
func (c *Consolidator) Undo(ctx context.Context, user journal.User) (memory.SleepReport, error) {
	unlock, err := c.Lock(ctx, user)
	if err != nil {
		return memory.SleepReport{}, err
	}
	defer unlock()
	var report Report
	var keys []memory.Key
	err = c.write(ctx, user, func(w *journal.Write) (err error) {
		report, keys, err = c.undo(w)
		return err
	})
	if err != nil {
		return memory.SleepReport{}, err
	}
	_, failure := c.Encoder.EncodeNow(ctx, jobsOf(user.ID, keys))
	if err := errors.Join(failure, c.EmbedSummaries(ctx, user)); err != nil {
		report.Warnings = append(report.Warnings, "undone, but some of what came back is found by keyword only for now: "+err.Error())
	}
	report.Warnings = append(report.Warnings, c.deliver(ctx, user.ID)...)
	return c.showReport(ctx, user, report, nil)
}

func (c *Consolidator) undo(w *journal.Write) (report Report, keys []memory.Key, err error) {
	sleeper, err := LoadSleeper(w.Tx, w.User.ID)
	if err != nil {
		return report, nil, err
	}
	pass := sleeper.Undoable
	if pass == 0 {
		return report, nil, memory.Errorf(memory.ErrNotFound, "user", "they have no sleep to undo; only the last one can be, and once. To get more back, restore it")
	}
	if report, err = findReport(w.Tx, w.User.ID, pass, 0); err != nil {
		return report, nil, err
	}
	if keys, err = episodic.FadedBy(w.Tx, w.User.ID, pass); err != nil {
		return report, nil, err
	}
	priors, err := episodic.PriorFades(w.Tx, w.User.ID)
	if err != nil {
		return report, nil, err
	}
	pairs, err := unmarkPromoted(w, pass)
	for _, pair := range pairs {
		err = cmp.Or(err, graphmem.Dissociate(w, pair[0], pair[1]))
	}
	for _, d := range report.Disputes {
		if d.Settled {
			err = cmp.Or(err, semantic.Unsettle(w, d))
		}
	}
	sleeper.Undoable, report.Undone = 0, true
	return report, keys, cmp.Or(
		err,
		unfade(w, keys, priors, c.Encoder.LeaseEnd()),
		semantic.ReviveSummaries(w, pass),
		uncountRecalls(w, pass),
		reviewAll(w),
		markUndone(w, pass),
		sleeper.Save(w),
	)
}
