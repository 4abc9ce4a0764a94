package consolidation

import (
	"cmp"
	"context"
	"errors"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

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
	if report, err = findReport(w.Tx, w.User.ID, pass); err != nil {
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
