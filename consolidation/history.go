package consolidation

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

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
func briefReport(user journal.User, r Report) memory.SleepReport {
	return memory.SleepReport{
		ID: reportID(user, r.Pass), User: user.Name, Now: r.Now, Ran: r.Ran, Undone: r.Undone,
		SleepCounts: r.Counts, Contract: r.Contract, Warnings: r.Warnings,
	}
}

func (c *Consolidator) emptyReport(user string, o options) memory.SleepReport {
	return memory.SleepReport{User: user, Now: o.now, Ran: c.Now(), DryRun: o.dryRun, Contract: memory.Contract{OK: true}}
}

// addReport adds one user's pass to the report of a whole tenant's.
func addReport(total *memory.SleepReport, r memory.SleepReport) {
	t := &total.SleepCounts
	t.Reviewed, t.Merged, t.Summarized, t.Faded = t.Reviewed+r.Reviewed, t.Merged+r.Merged, t.Summarized+r.Summarized, t.Faded+r.Faded
	t.Shortened, t.Resolved, t.Promoted, t.Purged = t.Shortened+r.Shortened, t.Resolved+r.Resolved, t.Promoted+r.Promoted, t.Purged+r.Purged
	t.Inferred += r.Inferred
	for _, warning := range r.Warnings {
		if !slices.Contains(total.Warnings, warning) && len(total.Warnings) < MaxListed {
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

// History returns the reports of a user's latest passes, newest first and without their lists.
func History(tx *sqldb.Tx, user journal.User) (history []memory.SleepReport, err error) {
	reports, err := Reports(tx, user.ID)
	for _, r := range reports {
		history = append(history, briefReport(user, r))
	}
	return history, err
}

// Report returns the report of a past pass, or [memory.ErrNotFound].
func (c *Consolidator) Report(ctx context.Context, user journal.User, id string) (memory.SleepReport, error) {
	reports, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) ([]Report, error) { return Reports(tx, user.ID) })
	i := slices.IndexFunc(reports, func(r Report) bool { return reportID(user, r.Pass) == id })
	if err != nil || i < 0 {
		return memory.SleepReport{}, cmp.Or(err, memory.ErrNotFound)
	}
	return c.showReport(ctx, user, reports[i], nil)
}

// showReport looks up the words of what a report names. Unless titles are given,
// a summary has its present title, or none if it is gone.
func (c *Consolidator) showReport(ctx context.Context, user journal.User, r Report, titles map[string]string) (memory.SleepReport, error) {
	report := briefReport(user, r)
	err := c.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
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
	m, err := c.Minds.Hold(ctx, user, semantic.LedgerPart)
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

func showLosses(tx *sqldb.Tx, user journal.User, losses []Loss) (shown []memory.Fading, err error) {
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
