package engine

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

func reportID(user journal.User, pass int64) string {
	if pass == 0 {
		return ""
	}
	return ids.Derive("z", user.Tenant, user.Name, strconv.FormatInt(pass, 10))
}

// briefReport returns a report without its lists.
func briefReport(user journal.User, r consolidation.Report) memory.SleepReport {
	return memory.SleepReport{
		ID: reportID(user, r.Pass), User: user.Name, Now: r.Now, Ran: r.Ran, Undone: r.Undone,
		SleepCounts: r.Counts, Contract: r.Contract, Warnings: r.Warnings,
	}
}

// addReport adds one user's pass to the report of a whole tenant's.
func addReport(total *memory.SleepReport, r memory.SleepReport) {
	t := &total.SleepCounts
	t.Reviewed, t.Merged, t.Summarized, t.Faded = t.Reviewed+r.Reviewed, t.Merged+r.Merged, t.Summarized+r.Summarized, t.Faded+r.Faded
	t.Shortened, t.Resolved, t.Promoted, t.Purged = t.Shortened+r.Shortened, t.Resolved+r.Resolved, t.Promoted+r.Promoted, t.Purged+r.Purged
	t.Inferred += r.Inferred
	for _, warning := range r.Warnings {
		if !slices.Contains(total.Warnings, warning) && len(total.Warnings) < consolidation.MaxListed {
			total.Warnings = append(total.Warnings, warning)
		}
	}
	t.CharsBefore, t.CharsAfter = t.CharsBefore+r.CharsBefore, t.CharsAfter+r.CharsAfter
	total.Contract.OK = total.Contract.OK && r.Contract.OK
	total.Contract.Checked += r.Contract.Checked
	total.Contract.Broken = append(total.Contract.Broken, r.Contract.Broken...)
	if r.ID != "" || r.Reviewed > 0 {
		r.Merges, r.Fades, r.Summaries, r.Doubts = nil, nil, nil, nil
		total.Passes = append(total.Passes, r)
	}
}

// Sleeps returns the reports of a user's latest passes, newest first and without their lists.
func (e *Engine) Sleeps(ctx context.Context, owner memory.Owner) (memory.Page[memory.SleepReport], error) {
	page := pageOf[memory.SleepReport](nil)
	err := e.read(ctx, owner.User, func(tx *sqldb.Tx, user journal.User) error {
		reports, err := consolidation.Reports(tx, user.ID)
		for _, r := range reports {
			page.Items = append(page.Items, briefReport(user, r))
		}
		return err
	})
	return page, err
}

// SleepReport returns the report of a past pass.
func (e *Engine) SleepReport(ctx context.Context, item memory.Item) (memory.SleepReport, error) {
	var user journal.User
	var report consolidation.Report
	err := e.read(ctx, item.User, func(tx *sqldb.Tx, found journal.User) error {
		reports, err := consolidation.Reports(tx, found.ID)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(reports, func(r consolidation.Report) bool { return reportID(found, r.Pass) == item.ID })
		if i < 0 {
			return named(memory.ErrNotFound, "sleep report", item.ID)
		}
		user, report = found, reports[i]
		return nil
	})
	if err != nil {
		return memory.SleepReport{}, err
	}
	return e.showReport(ctx, user, report, nil)
}

// showReport looks up the words of what a report names. Unless titles are given,
// a summary has its present title, or none if it is gone.
func (e *Engine) showReport(ctx context.Context, user journal.User, r consolidation.Report, titles map[string]string) (memory.SleepReport, error) {
	report := briefReport(user, r)
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if report.Merges, err = showLosses(tx, user, r.Merges); err != nil {
			return err
		}
		if report.Fades, err = showLosses(tx, user, r.Fades); err != nil || titles != nil {
			return err
		}
		summaries, err := semantic.Summaries(tx, user)
		titles = map[string]string{}
		for _, s := range summaries {
			titles[s.ID] = s.Title
		}
		return err
	})
	for _, note := range r.Summaries {
		note.Title = titles[note.ID]
		report.Summaries = append(report.Summaries, note)
	}
	if err != nil || len(r.Disputes) == 0 {
		return report, err
	}
	m, err := e.minds.Hold(ctx, user, semantic.LedgerPart)
	if err != nil {
		return report, err
	}
	defer m.Release()
	for _, d := range r.Disputes {
		c := memory.Conflict{Score: d.Score, Resolved: d.Settled}
		c.Earlier, c.Was = semantic.LedgerPart.Of(m).Words(d.Earlier)
		if c.Later, c.Is = semantic.LedgerPart.Of(m).Words(d.Later); c.Was != "" && c.Is != "" {
			report.Doubts = append(report.Doubts, c)
		}
	}
	return report, nil
}

// excerptBytes bounds the text that a report or a list shows of a message.
const excerptBytes = 160

func excerpt(text string) string {
	if len(text) <= excerptBytes {
		return text
	}
	return strings.ToValidUTF8(text[:excerptBytes], "") + "…"
}

func showLosses(tx *sqldb.Tx, user journal.User, losses []consolidation.Loss) (shown []memory.Fading, err error) {
	var keys []memory.Key
	for _, l := range losses {
		keys = append(keys, l.Key, l.Twin)
	}
	episodes, err := episodic.ByKey(tx, user, keys)
	for _, l := range losses {
		if m, found := episodes[l.Key]; found && m.Version == l.Version && l.Span[1] <= len(m.Text) {
			shown = append(shown, memory.Fading{
				ID: m.ID, Text: excerpt(m.Text[l.Span[0]:l.Span[1]]), Reason: l.Reason(), Into: episodes[l.Twin].ID,
				Strength: l.Strength, Chars: utf8.RuneCountInString(m.Text), Kept: l.Kept,
			})
		}
	}
	return shown, err
}
