package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Sleep sets when an engine sleeps without being asked, and what it may purge.
type Sleep struct {
	// Every is how many new messages of a user start a pass. The default is 200.
	// A negative number turns off all sleep that is not asked for.
	Every int
	// Quiet is how long a user must have been silent for the schedule to start
	// a pass. The default is 30 minutes; a negative time turns the schedule off.
	// A ShortLived engine has no schedule.
	Quiet time.Duration

	// ArchiveRetention, if set, has each pass erase text that faded this long ago.
	ArchiveRetention time.Duration
	// Retention, if set, has each pass erase every message that was said this
	// long ago, with its facts, rules and pins.
	Retention time.Duration
}

func (s Sleep) withDefaults() (Sleep, error) {
	s.Every, s.Quiet = cmp.Or(s.Every, 200), cmp.Or(s.Quiet, 30*time.Minute)
	if s.Retention < 0 || s.ArchiveRetention < 0 {
		return s, valid.Errorf("retention", "it is negative; give a positive time, or 0 to keep everything")
	}
	return s, nil
}

// Consolidate runs a pass of sleep: it merges duplicates, summarizes topics,
// settles contradictions, promotes edges and lets what is weak fade to the
// archive. Ingest and queries go on meanwhile. It waits for any other pass of the
// same user. A pass that would break the contract changes nothing, and is no
// error: its report says why.
func (e *Engine) Consolidate(ctx context.Context, r memory.SleepRequest) (memory.SleepReport, error) {
	owners, err := e.owners(r.User)
	if err = cmp.Or(err, valid.Time("now", r.Now)); err != nil {
		return memory.SleepReport{}, err
	}
	if e.access.ReadOnly {
		return memory.SleepReport{}, e.mayWrite(owners.Name)
	}
	now := cmp.Or(r.Now, e.now()).Truncate(time.Microsecond)
	e.retriever.SaveLog(ctx)
	return e.sleeper.Sleep(ctx, owners, now, r.DryRun)
}

// Undo reverses a user's last pass that changed anything, and returns its
// report. What was erased, purged, corrected or restored since stays as it is.
func (e *Engine) Undo(ctx context.Context, owner memory.Owner) (memory.SleepReport, error) {
	user, err := e.writer(ctx, owner.User)
	if err != nil {
		return memory.SleepReport{}, err
	}
	return e.sleeper.Undo(ctx, user)
}

// Sleeps returns the reports of a user's latest passes, newest first and without their lists.
func (e *Engine) Sleeps(ctx context.Context, owner memory.Owner) (memory.Page[memory.SleepReport], error) {
	return readPage(ctx, e, owner.User, consolidation.History)
}

// SleepReport returns the report of a past pass.
func (e *Engine) SleepReport(ctx context.Context, item memory.Item) (memory.SleepReport, error) {
	user, err := e.user(ctx, item.User)
	if err != nil {
		return memory.SleepReport{}, err
	}
	report, err := e.sleeper.Report(ctx, user, item.ID)
	return report, valid.NotFound(err, "sleep report", item.ID)
}

// Summaries returns a user's summaries, the latest first.
func (e *Engine) Summaries(ctx context.Context, owner memory.Owner) (memory.Page[memory.Summary], error) {
	return readPage(ctx, e, owner.User, consolidation.SummaryMap)
}

// Summary returns one summary, without its place on the map.
func (e *Engine) Summary(ctx context.Context, item memory.Item) (memory.Summary, error) {
	if err := valid.Name("id", item.ID, true); err != nil {
		return memory.Summary{}, err
	}
	shown, err := read(ctx, e, item.User, func(tx *sqldb.Tx, user journal.User) (memory.Summary, error) {
		return consolidation.ShowSummary(tx, user, item.ID)
	})
	return shown, valid.NotFound(err, "summary", item.ID)
}
