package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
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
	return e.SleepReportPage(ctx, item, 0)
}

// SleepReportPage is [Engine.SleepReport] with the next [consolidation.MaxListed] merges, fades and summaries for each page after 0.
func (e *Engine) SleepReportPage(ctx context.Context, item memory.Item, page int) (memory.SleepReport, error) {
	user, err := e.user(ctx, item.User)
	if err = cmp.Or(err, valid.Range("page", page, math.MaxInt32)); err != nil {
		return memory.SleepReport{}, err
	}
	report, err := e.sleeper.Report(ctx, user, item.ID, page)
	return report, valid.NotFound(err, "sleep report", item.ID)
}

// Summaries returns a user's summaries, the latest first.
func (e *Engine) Summaries(ctx context.Context, owner memory.Owner) (page memory.Page[memory.Summary], err error) {
	err = withIndex(ctx, e, owner.User, semantic.LedgerPart, func(ledger *semantic.Ledger) (err error) {
		page, err = readPage(ctx, e, owner.User, func(tx *sqldb.Tx, user journal.User) ([]memory.Summary, error) {
			return consolidation.SummaryMap(tx, user, ledger)
		})
		return err
	})
	return page, err
}

// Summary returns one summary, without its place on the map.
func (e *Engine) Summary(ctx context.Context, item memory.Item) (memory.Summary, error) {
	if err := valid.Name("id", item.ID, true); err != nil {
		return memory.Summary{}, err
	}
	var shown memory.Summary
	err := withIndex(ctx, e, item.User, semantic.LedgerPart, func(ledger *semantic.Ledger) (err error) {
		shown, err = read(ctx, e, item.User, func(tx *sqldb.Tx, user journal.User) (memory.Summary, error) {
			return consolidation.ShowSummary(tx, user, ledger, item.ID)
		})
		return err
	})
	return shown, valid.NotFound(err, "summary", item.ID)
}

// Archive returns archived messages with their whole text: those that best match
// some words, or else all in order of arrival. A search reads the whole archive.
func (e *Engine) Archive(ctx context.Context, s memory.ArchiveSearch) (memory.Page[memory.Episode], error) {
	limit, err := pageSize(s.Paging)
	err = cmp.Or(err, valid.Text("text", s.Text, false, MaxTextBytes), valid.Name("project", s.Project, false), valid.Tags(s.Tags))
	from, badCursor := parseOffset(s.Cursor)
	if err = cmp.Or(err, badCursor); err != nil {
		return pageOf[memory.Episode](nil), err
	}
	return read(ctx, e, s.User, func(tx *sqldb.Tx, user journal.User) (memory.Page[memory.Episode], error) {
		return episodic.ArchivePage(tx, user, strings.TrimSpace(s.Text), from, limit, func(m memory.Episode) bool {
			return lists(memory.Listing{Project: s.Project, Tags: s.Tags}, m)
		})
	})
}

// parseOffset reads the cursor of a list that is paged by position.
func parseOffset(cursor string) (int, error) {
	offset, err := strconv.Atoi(cmp.Or(cursor, "0"))
	if err != nil || offset < 0 || offset > math.MaxInt32 {
		return 0, valid.Errorf("cursor", "it is not one that a page gave; leave it out to start again")
	}
	return offset, nil
}

// Restore brings archived messages back whole, and renews them so that the next
// sleep leaves them. An id of a message that is not archived is no error.
func (e *Engine) Restore(ctx context.Context, r memory.Restoration) (memory.Restored, error) {
	user, err := e.writer(ctx, r.User)
	if err != nil {
		return memory.Restored{}, err
	}
	if r.All == (len(r.IDs) > 0) {
		return memory.Restored{}, valid.Errorf("ids", "give either some ids or all, and not both")
	}
	return e.sleeper.Restore(ctx, user, r)
}

// Feedback records which evidence helped and which misled. That changes ranking
// at once. A message that helped comes back from the archive.
func (e *Engine) Feedback(ctx context.Context, f memory.Feedback) (memory.Noted, error) {
	user, err := e.writer(ctx, f.User)
	if err := cmp.Or(err, valid.Name("trace_id", f.TraceID, false), valid.Time("time", f.Time)); err != nil {
		return memory.Noted{}, err
	}
	if len(f.Used)+len(f.Wrong) == 0 {
		return memory.Noted{}, valid.Errorf("used", "it is empty, and so is wrong; give the id of some evidence in either")
	}
	if f.Time = cmp.Or(f.Time, e.now()); f.TraceID != "" {
		e.retriever.SaveLog(ctx)
	}
	if user.ID == 0 {
		return memory.Noted{Missing: slices.Concat(f.Used, f.Wrong)}, nil
	}
	return e.sleeper.Feedback(ctx, user, f)
}

// PinMessage keeps a whole message from fading, and brings it back if it has.
// Unlike a pinned fact, it enters the block only where it is relevant.
func (e *Engine) PinMessage(ctx context.Context, item memory.Item) (memory.Importance, error) {
	return e.pin(ctx, item, true)
}

// UnpinMessage undoes [Engine.PinMessage].
func (e *Engine) UnpinMessage(ctx context.Context, item memory.Item) (memory.Importance, error) {
	return e.pin(ctx, item, false)
}

func (e *Engine) pin(ctx context.Context, item memory.Item, pinned bool) (memory.Importance, error) {
	user, err := e.writer(ctx, item.User)
	if err = cmp.Or(err, valid.Name("id", item.ID, true)); err == nil {
		err = e.sleeper.Pin(ctx, user, item.ID, pinned)
	}
	if err != nil {
		return memory.Importance{}, err
	}
	return e.Importance(ctx, memory.Weighing{Item: item})
}

// Importance explains how strong a message is, and how that will decay.
func (e *Engine) Importance(ctx context.Context, w memory.Weighing) (memory.Importance, error) {
	if err := valid.Time("now", w.Now); err != nil {
		return memory.Importance{}, err
	}
	e.retriever.SaveLog(ctx)
	var user journal.User
	episode, err := read(ctx, e, w.User, func(tx *sqldb.Tx, found journal.User) (memory.Episode, error) {
		user = found
		return findMessage(tx, user, w.ID)
	})
	if err != nil {
		return memory.Importance{}, err
	}
	return e.sleeper.Importance(ctx, user, episode, cmp.Or(w.Now, e.now()))
}

// Strengths returns a user's messages by their strength.
func (e *Engine) Strengths(ctx context.Context, l memory.StrengthListing) (memory.Page[memory.Importance], error) {
	limit, err := pageSize(l.Paging)
	from, badCursor := parseOffset(l.Cursor)
	if err := cmp.Or(err, badCursor, valid.Time("now", l.Now)); err != nil {
		return pageOf[memory.Importance](nil), err
	}
	user, err := e.user(ctx, l.User)
	if err != nil || user.ID == 0 {
		return pageOf[memory.Importance](nil), err
	}
	return e.sleeper.Strengths(ctx, user, cmp.Or(l.Now, e.now()), l, from, limit)
}

// Fading returns the messages that sleep will archive next, in whole or in part, the soonest
// first. Each is described by the passage that fades, and has its curve.
func (e *Engine) Fading(ctx context.Context, l memory.FadeListing) (memory.Page[memory.Importance], error) {
	limit, err := pageSize(l.Paging)
	from, badCursor := parseOffset(l.Cursor)
	if err := cmp.Or(err, badCursor, valid.Name("project", l.Project, false), valid.Role(l.Role)); err != nil {
		return pageOf[memory.Importance](nil), err
	}
	e.retriever.SaveLog(ctx)
	user, err := e.user(ctx, l.User)
	if err != nil || user.ID == 0 {
		return pageOf[memory.Importance](nil), err
	}
	return e.sleeper.Fading(ctx, user, e.now(), l, from, limit)
}
