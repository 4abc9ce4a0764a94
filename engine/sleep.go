package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A sleeping is one pass over one user's memories.
type sleeping struct {
	sleepOptions
	// user is as of the snapshot that the pass works from.
	user    journal.User
	sleeper consolidation.Sleeper
	input   consolidation.Input
	plan    *consolidation.Plan
	report  consolidation.Report
	// through is the last key that the pass has seen.
	through  memory.Key
	recalls  []consolidation.Noted
	edges    []consolidation.Pair
	disputes []semantic.Dispute
	// commits are what the steps add to the switch.
	commits []func(*journal.Write) error
	// consultation is nil for a pass without the LLM.
	consultation *consultation
}

type sleepOptions struct {
	now    time.Time
	dryRun bool
	// hurried is set when a caller who did not ask for a pass is waiting for it.
	hurried bool
}

// warn adds a line to the report. It must hold no text of a memory.
func (s *sleeping) warn(warning string) { s.report.Warnings = append(s.report.Warnings, warning) }

// A sleepStep runs once a pass is planned, outside any transaction and before
// the contract is checked. It may edit s.plan, as by [consolidation.Draft.Rewrite],
// and add to s.commits. It must write nothing itself: the pass may be a dry run.
type sleepStep func(context.Context, *sleeping) error

func (e *Engine) sleepSteps() []sleepStep {
	return []sleepStep{
		e.weighDisputes,
		rewriteDrafts,
		e.embedDrafts, // last, since other steps may rewrite them
	}
}

// Consolidate runs a pass of sleep: it merges duplicates, summarizes topics,
// settles contradictions, promotes edges and lets what is weak fade to the
// archive. Ingest and queries go on meanwhile. It waits for any other pass of the
// same user. A pass that would break the contract changes nothing, and is no
// error: its report says why.
func (e *Engine) Consolidate(ctx context.Context, r memory.SleepRequest) (memory.SleepReport, error) {
	owners, err := e.owners(r.User)
	if err = cmp.Or(err, checkTime("now", r.Now)); err != nil {
		return memory.SleepReport{}, err
	}
	if e.access.ReadOnly {
		return memory.SleepReport{}, e.mayWrite(owners.Name)
	}
	options := sleepOptions{now: cmp.Or(r.Now, e.now()).Truncate(time.Microsecond), dryRun: r.DryRun}
	e.retriever.SaveLog(ctx)
	if owners.Name != "" {
		return e.sleepUser(ctx, owners.Name, options)
	}
	total := e.emptyReport("", options)
	for paging := (memory.Paging{}); ; {
		page, err := e.Users(ctx, paging)
		if err != nil {
			return total, err
		}
		for _, name := range page.Items {
			report, err := e.sleepUser(ctx, name, options)
			if err != nil {
				return total, err
			}
			addReport(&total, report)
		}
		if paging.Cursor = page.Next; page.Next == "" {
			return total, nil
		}
	}
}

func (e *Engine) emptyReport(user string, options sleepOptions) memory.SleepReport {
	return memory.SleepReport{User: user, Now: options.now, Ran: e.now(), DryRun: options.dryRun, Contract: memory.Contract{OK: true}}
}

func (e *Engine) sleepUser(ctx context.Context, name string, options sleepOptions) (memory.SleepReport, error) {
	user, err := e.user(ctx, name)
	if err != nil || user.ID == 0 {
		return e.emptyReport(name, options), err
	}
	unlock, err := e.awaitSleepLock(ctx, user)
	if err != nil {
		return memory.SleepReport{}, err
	}
	defer unlock()
	report, err := e.sleep(ctx, user, options)
	if err == nil && !options.dryRun {
		report.Warnings = append(report.Warnings, e.deliverSleep(ctx, user.ID)...)
	}
	return report, err
}

// trySleepLock makes the caller the user's only sleeper, in any process. unlock is nil if there is another.
func (e *Engine) trySleepLock(ctx context.Context, user journal.User) (unlock func(), err error) {
	return e.db.TryLock(ctx, "sleep "+strconv.FormatInt(user.ID, 10))
}

func (e *Engine) awaitSleepLock(ctx context.Context, user journal.User) (unlock func(), err error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if unlock, err = e.trySleepLock(ctx, user); unlock != nil || err != nil {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// sleepAttempts is how often a pass begins again because text was erased, corrected or restored under it.
const sleepAttempts = 5

// sleep runs a pass. The caller holds the user's sleep lock.
func (e *Engine) sleep(ctx context.Context, user journal.User, options sleepOptions) (memory.SleepReport, error) {
	purged, err := e.purge(ctx, user, options)
	if err == nil && !options.dryRun {
		err = e.encodeUser(ctx, user, options.hurried)
	}
	var consultation *consultation
	if err == nil {
		consultation, err = e.consult(ctx, user, options)
	}
	for attempt := 1; err == nil; attempt++ {
		s := &sleeping{sleepOptions: options, user: user, consultation: consultation}
		s.report.Now, s.report.Ran, s.report.Counts.Purged = options.now, e.now(), purged
		switch err = e.pass(ctx, s); {
		case err == nil:
			return e.finishPass(ctx, s)
		case errors.Is(err, errUserGone):
			return e.emptyReport(user.Name, options), nil
		case errors.Is(err, errStale) && attempt < sleepAttempts:
			err = nil
		case errors.Is(err, errStale):
			err = memory.Errorf(memory.ErrConflict, "user", "their memories kept being erased or corrected during sleep, so it changed nothing; try again")
		}
	}
	return memory.SleepReport{}, err
}

var errUserGone = errors.New("the user was forgotten")

// encodeUser works off a user's backlog, so that a pass knows every fact. What
// the embedder fails on is encoded without vectors.
func (e *Engine) encodeUser(ctx context.Context, user journal.User, hurried bool) error {
	limit := math.MaxInt32
	if hurried {
		limit = encoder.TailMessages
	}
	var keys []memory.Key
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		keys, err = episodic.Newest(tx, user.ID, episodic.Untouched, 0, limit)
		return err
	})
	if err != nil {
		return err
	}
	return e.encoder.Encode(ctx, jobsOf(user.ID, keys))
}

func (e *Engine) pass(ctx context.Context, s *sleeping) (err error) {
	if err := e.survey(ctx, s); err != nil {
		return err
	}
	if s.plan, err = consolidation.NewPlan(ctx, s.input); err != nil {
		return err
	}
	for _, step := range e.sleepSteps() {
		if err := step(ctx, s); err != nil {
			return err
		}
	}
	if s.report.Contract = consolidation.Check(s.input, s.plan); !s.report.Contract.OK {
		return e.refuse(ctx, s)
	}
	if s.dryRun {
		s.tally()
		s.report.Counts.CharsAfter += s.plan.SummaryChars(s.input.Summaries)
		return nil
	}
	if err := e.stage(ctx, s); err != nil {
		return err
	}
	err = e.writePass(ctx, s, func(w *journal.Write) error { return e.switchOver(w, s) })
	if errors.Is(err, errBreach) {
		return e.refuse(ctx, s)
	}
	return err
}

// finishPass does what may fail without harm, and returns the report.
func (e *Engine) finishPass(ctx context.Context, s *sleeping) (memory.SleepReport, error) {
	if !s.dryRun {
		e.warn(ctx, "embed summaries, which are found by keyword meanwhile", e.embedSummaries(ctx, s.user))
		e.warn(ctx, "give free space back after sleep", e.db.Reclaim(ctx, s.plan.FreedBytes(), s.hurried))
	}
	titles := map[string]string{}
	for _, draft := range s.plan.Summaries {
		titles[draft.ID] = draft.Title
	}
	report, err := e.showReport(ctx, s.user, s.report, titles)
	report.DryRun = s.dryRun
	return report, err
}

// Hindsight lets a later statement replace one that it only put in doubt: if
// feedback called the earlier wrong, or the later was likely and said again on other days.
const (
	hindsightScore    = 0.35
	hindsightRestated = 2
)

func (e *Engine) weighDisputes(ctx context.Context, s *sleeping) error {
	m, err := e.minds.Hold(ctx, s.user, semantic.LedgerPart, consolidation.UsagePart)
	if err != nil {
		return err
	}
	defer m.Release()
	refuted := func(claim semantic.ClaimRef) bool {
		uses := consolidation.UsagePart.Of(m).Uses(claim.Key)
		return uses.Wrong > uses.Used
	}
	var settled, open []semantic.Dispute
	for _, d := range semantic.LedgerPart.Of(m).Views().At(s.now).Disputes() {
		d.Settled = d.Open && !refuted(d.Later) && !consolidation.UsagePart.Of(m).Uses(d.Earlier.Key).Pinned &&
			(refuted(d.Earlier) || d.Score >= hindsightScore && d.Restated >= hindsightRestated)
		if d.Settled && len(settled) < consolidation.MaxListed {
			settled = append(settled, d)
		} else if !d.Settled && len(open) < consolidation.MaxListed {
			open = append(open, d)
		}
	}
	s.disputes = append(settled, open...)
	return nil
}

// deliverSleep is deliver for a pass, or its undoing, whose caller waits. It returns a warning if a server is behind.
func (e *Engine) deliverSleep(ctx context.Context, user int64) (warnings []string) {
	if _, err := e.servers.Deliver(ctx, user); err != nil {
		return []string{"done, and seen by queries, but not yet on every server: " + err.Error()}
	}
	return nil
}

// errStale means that another writer changed what some work was derived from.
var errStale = errors.New("the user's memories changed meanwhile")
