package consolidation

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Sleep runs a pass for one user, or for each of a tenant's. It waits for any other pass of the same user.
func (c *Consolidator) Sleep(ctx context.Context, owners journal.Owners, now time.Time, dryRun bool) (memory.SleepReport, error) {
	o := options{now: now, dryRun: dryRun}
	if owners.Name != "" {
		return c.sleepNamed(ctx, owners.Tenant, owners.Name, o)
	}
	total := c.emptyReport("", o)
	for after := ""; ; {
		users, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) ([]journal.User, error) { return journal.List(tx, owners.Tenant, after, 100) })
		if err != nil || len(users) == 0 {
			return total, err
		}
		for _, user := range users {
			report, err := c.sleepNamed(ctx, user.Tenant, user.Name, o)
			if err != nil {
				return total, err
			}
			addReport(&total, report)
			after = user.Name
		}
	}
}

func (c *Consolidator) sleepNamed(ctx context.Context, tenant, name string, o options) (memory.SleepReport, error) {
	user, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) (journal.User, error) { return journal.Lookup(tx, tenant, name) })
	if err != nil || user.ID == 0 {
		return c.emptyReport(name, o), err
	}
	unlock, err := c.Lock(ctx, user)
	if err != nil {
		return memory.SleepReport{}, err
	}
	defer unlock()
	report, err := c.sleep(ctx, user, o)
	if err == nil && !o.dryRun {
		report.Warnings = append(report.Warnings, c.deliver(ctx, user.ID)...)
	}
	return report, err
}

type options struct {
	now    time.Time
	dryRun bool
	// quick is set when a caller who did not ask for a pass is waiting for it.
	quick bool
}

// maxAttempts is how often a pass begins again because text was erased, corrected or restored under it.
const maxAttempts = 5

// sleep is the whole of one user's sleep. The caller holds their lock.
func (c *Consolidator) sleep(ctx context.Context, user journal.User, o options) (memory.SleepReport, error) {
	purged, err := c.purge(ctx, user, o)
	if err == nil && !o.dryRun {
		err = c.encodeBacklog(ctx, user, o.quick)
	}
	var consultation *consultation
	if err == nil {
		consultation, err = c.consult(ctx, user, o)
	}
	for attempt := 1; err == nil; attempt++ {
		s := &pass{Consolidator: c, options: o, user: user, consultation: consultation}
		s.report.Now, s.report.Ran, s.report.Counts.Purged = o.now, c.Now(), purged
		switch err = s.run(ctx); {
		case err == nil:
			return s.finish(ctx)
		case errors.Is(err, errUserGone):
			return c.emptyReport(user.Name, o), nil
		case errors.Is(err, errStale) && attempt < maxAttempts:
			err = nil
		case errors.Is(err, errStale):
			err = memory.Errorf(memory.ErrConflict, "user", "their memories kept being erased or corrected during sleep, so it changed nothing; try again")
		}
	}
	return memory.SleepReport{}, err
}

// A quick pass encodes and reviews at most this many messages.
const quickBacklog, quickMessages = 32, 2000

// encodeBacklog lets a pass know every fact.
func (c *Consolidator) encodeBacklog(ctx context.Context, user journal.User, quick bool) error {
	limit := math.MaxInt32
	if quick {
		limit = quickBacklog
	}
	keys, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) ([]memory.Key, error) {
		return episodic.Newest(tx, user.ID, episodic.Untouched, 0, limit)
	})
	if err != nil {
		return err
	}
	return c.Encoder.Encode(ctx, jobsOf(user.ID, keys))
}

// A pass is one attempt to sleep on a user's memories.
type pass struct {
	*Consolidator
	options
	// user is as of the snapshot that the pass works from.
	user    journal.User
	sleeper Sleeper
	input   Input
	plan    *Plan
	report  Report
	// through is the last key that the pass has seen.
	through memory.Key
	recalls []Noted
	edges   []Pair
	sizes   sizes
	// doubted are the messages whose doubts the last pass left open.
	doubted  []memory.Key
	disputes []semantic.Dispute
	// consultation is nil for a pass without the LLM.
	consultation *consultation
}

// run writes nothing until the plan has been held to the contract, and nothing that a reader sees until the switch.
func (s *pass) run(ctx context.Context) (err error) {
	if err := s.survey(ctx); err != nil {
		return err
	}
	if s.plan, err = NewPlan(ctx, s.input); err != nil {
		return err
	}
	if err := s.weighDisputes(ctx); err != nil {
		return err
	}
	if err := s.rewriteDrafts(ctx); err != nil {
		return err
	}
	if err := s.embedDrafts(ctx); err != nil {
		return err
	}
	if s.report.Contract = Check(s.input, s.plan); !s.report.Contract.OK {
		return s.refuse(ctx)
	}
	if s.dryRun {
		s.tally()
		s.report.Counts.CharsAfter += s.plan.SummaryChars(s.input.Summaries)
		return nil
	}
	if err := s.stage(ctx); err != nil {
		return err
	}
	if err = s.writeUnlessErased(ctx, s.user, s.switchOver); errors.Is(err, errBreach) {
		return s.refuse(ctx)
	}
	return err
}

// finish does what may fail without harm, and returns the report.
func (s *pass) finish(ctx context.Context) (memory.SleepReport, error) {
	if !s.dryRun {
		s.Tasks.Warn(ctx, "embed summaries, which are found by keyword meanwhile", s.EmbedSummaries(ctx, s.user))
		s.Minds.Note(s.user)
		s.Tasks.Warn(ctx, "give free space back after sleep", s.DB.Reclaim(ctx, s.plan.FreedBytes(), s.quick || s.started))
	}
	titles := map[string]string{}
	for _, draft := range s.plan.Summaries {
		titles[draft.ID] = draft.Title
	}
	report, err := s.showReport(ctx, s.user, s.report, titles)
	report.DryRun = s.dryRun
	return report, err
}

// Hindsight lets a later statement replace one that it only put in doubt: if
// feedback called the earlier wrong, or the later was likely and said again on other days.
const (
	hindsightScore    = 0.35
	hindsightRestated = 2
)

// weighDisputes looks at the doubts that the messages under review bear on, and again at those that the last pass left.
func (s *pass) weighDisputes(ctx context.Context) error {
	m, err := s.Minds.Hold(ctx, s.user, semantic.LedgerPart, UsagePart)
	if err != nil {
		return err
	}
	defer m.Release()
	usage := UsagePart.Of(m)
	refuted := func(claim semantic.ClaimRef) bool {
		uses := usage.Uses(claim.Key)
		return uses.Wrong > uses.Used
	}
	var settled, open []semantic.Dispute
	keys := append(each.Map(s.input.Memories, func(m *Memory) memory.Key { return m.Key }), s.doubted...)
	for _, d := range semantic.LedgerPart.Of(m).Views().At(s.now).DisputesOver(keys) {
		d.Settled = d.Open && !refuted(d.Later) && !usage.Uses(d.Earlier.Key).Pinned &&
			(refuted(d.Earlier) || d.Score >= hindsightScore && d.Restated >= hindsightRestated)
		if d.Settled {
			settled = append(settled, d)
		} else if len(open) < MaxListed {
			open = append(open, d)
		}
	}
	s.disputes = append(settled, open...)
	return nil
}
