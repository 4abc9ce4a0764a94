package consolidation

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// MaxListed bounds each list on one page of a report.
	MaxListed = 100
	// maxReports is how many reports are kept for each user.
	maxReports = 100
)

// A Report is the record of a pass. It names memories and holds none of their
// text, so that erasing one reaches every report.
type Report struct {
	Pass   int64 `json:"-"`
	Undone bool  `json:"-"`

	Now       time.Time            `json:"now"`
	Ran       time.Time            `json:"ran"`
	Counts    memory.SleepCounts   `json:"counts"`
	Contract  memory.Contract      `json:"contract"`
	Merges    []Loss               `json:"merges,omitempty"`
	Fades     []Loss               `json:"fades,omitempty"`
	Summaries []memory.SummaryNote `json:"summaries,omitempty"` // without their titles
	// Typical holds the most typical source of each summary, which outlasts it.
	Typical  []memory.Key       `json:"typical,omitempty"`
	Disputes []semantic.Dispute `json:"disputes,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`

	// pages hold the rest of the lists. They are stored after the report, and read only when asked for.
	pages []*Report
}

// A Loss is a message that went to the archive. Its names are short, since reports hold many.
type Loss struct {
	Key       memory.Key      `json:"k"`
	Version   int             `json:"v"`
	Twin      memory.Key      `json:"t,omitempty"`
	Span      [2]int          `json:"p"`
	Kind      importance.Kind `json:"c"`
	Strength  float64         `json:"s"`
	Threshold float64         `json:"h"`
	Days      int             `json:"d"`
	Kept      int             `json:"n,omitempty"`
}

// Reason says why the message went.
func (l Loss) Reason() string {
	if l.Twin != 0 {
		return "it repeats another message"
	}
	what := map[importance.Kind]string{importance.Reply: "an assistant's reply", importance.Output: "tool or system text", importance.Note: "a note"}[l.Kind]
	return fmt.Sprintf("%s that states no fact, %d days old, with strength %.4f under %.4f", cmp.Or(what, "a remark"), l.Days, l.Strength, l.Threshold)
}

// pageOf returns the page that holds entry n of a list.
func (r *Report) pageOf(n int) *Report {
	if n < MaxListed {
		return r
	}
	if len(r.pages) < n/MaxListed {
		r.pages = append(r.pages, new(Report))
	}
	return r.pages[n/MaxListed-1]
}

// Tally fills in what r says of a plan.
func (r *Report) Tally(plan *Plan) {
	n := &r.Counts
	n.Reviewed, n.Summarized = len(plan.Changes), len(plan.Summaries)
	for _, c := range plan.Changes {
		if !c.Fades {
			continue
		}
		list := &r.pageOf(n.Faded + n.Shortened).Fades
		switch {
		case c.Twin != 0:
			list = &r.pageOf(n.Merged).Merges
			n.Merged++
		case len(c.Left) == 0:
			n.Faded++
		default:
			n.Shortened++
		}
		*list = append(*list, Loss{
			Key: c.Key, Version: c.Version, Twin: c.Twin, Span: [2]int{c.Lost.Start, c.Lost.End}, Kind: c.Worth.Kind,
			Strength: math.Floor(1e4*c.Strength) / 1e4, Threshold: math.Ceil(1e4*c.Threshold) / 1e4,
			Days: max(0, int(r.Now.Sub(c.Time).Hours()/24)), Kept: utf8.RuneCountInString(c.Left.Text(c.Text)),
		})
	}
	for i, s := range plan.Summaries {
		page := r.pageOf(i)
		page.Summaries = append(page.Summaries, memory.SummaryNote{ID: s.ID, Sources: len(s.Sources), Reason: s.Reason})
		page.Typical = append(page.Typical, cmp.Or(s.Sources...))
	}
}

// Changed reports whether the pass did anything that undo could reverse.
func (r *Report) Changed() bool {
	n := r.Counts
	return n.Merged+n.Summarized+n.Faded+n.Shortened+n.Resolved+n.Promoted > 0
}

// Save adds r to the user's history, and drops the oldest reports.
func (r *Report) Save(w *journal.Write) error {
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	encode := func(page *Report) error { return json.NewEncoder(packer).Encode(page) }
	if err := errors.Join(encode(r), each.Try(r.pages, encode), packer.Close()); err != nil {
		return err
	}
	if err := w.Exec(`INSERT INTO sleep_reports (user_id, pass, undone, body) VALUES (?, ?, ?, ?)`, w.User.ID, r.Pass, r.Undone, body.Bytes()); err != nil {
		return err
	}
	return w.Exec(`DELETE FROM sleep_reports WHERE user_id = ? AND pass <= ?
		AND pass NOT IN (SELECT undoable FROM sleepers WHERE user_id = ?)`, w.User.ID, r.Pass-maxReports, w.User.ID)
}

// markUndone records that a pass was undone.
func markUndone(w *journal.Write, pass int64) error {
	return w.Exec(`UPDATE sleep_reports SET undone = 1 WHERE user_id = ? AND pass = ?`, w.User.ID, pass)
}

func scanReport(row sqldb.Row) (Report, error) { return scanPage(row, 0) }

// scanPage returns a report with the lists of one page, which are empty past the last.
func scanPage(row sqldb.Row, page int) (r Report, err error) {
	var body []byte
	if err := row.Scan(&r.Pass, &r.Undone, &body); err != nil {
		return r, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return r, err
	}
	pages := json.NewDecoder(unpacked)
	if err := pages.Decode(&r); err != nil || page == 0 {
		return r, err
	}
	for ; page > 1 && err == nil; page-- {
		err = pages.Decode(new(json.RawMessage))
	}
	var lists Report
	if err == nil {
		err = pages.Decode(&lists)
	}
	if r.Merges, r.Fades, r.Summaries, r.Typical = lists.Merges, lists.Fades, lists.Summaries, lists.Typical; errors.Is(err, io.EOF) {
		return r, nil
	}
	return r, err
}

// Reports returns a user's reports, newest first.
func Reports(tx *sqldb.Tx, user int64) ([]Report, error) {
	return sqldb.All(tx, scanReport, `SELECT pass, undone, body FROM sleep_reports WHERE user_id = ? ORDER BY pass DESC`, user)
}

// findReport returns a page of the report of a pass, or [memory.ErrNotFound].
func findReport(tx *sqldb.Tx, user, pass int64, page int) (Report, error) {
	return scanPage(tx.Row(`SELECT pass, undone, body FROM sleep_reports WHERE user_id = ? AND pass = ?`, user, pass), page)
}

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
	sleeper, failure := LoadSleeper(tx, user.ID)
	for _, r := range reports {
		brief := briefReport(user, r)
		brief.Undoable = r.Pass == sleeper.Undoable
		history = append(history, brief)
	}
	return history, cmp.Or(err, failure)
}

// Report returns the report of a past pass, or [memory.ErrNotFound].
func (c *Consolidator) Report(ctx context.Context, user journal.User, id string, page int) (memory.SleepReport, error) {
	report, err := sqldb.Read(ctx, c.DB, func(tx *sqldb.Tx) (Report, error) {
		passes, err := sqldb.Column[int64](tx, `SELECT pass FROM sleep_reports WHERE user_id = ?`, user.ID)
		i := slices.IndexFunc(passes, func(pass int64) bool { return reportID(user, pass) == id })
		if err != nil || i < 0 {
			return Report{}, cmp.Or(err, memory.ErrNotFound)
		}
		return findReport(tx, user.ID, passes[i], page)
	})
	if err != nil {
		return memory.SleepReport{}, err
	}
	return c.showReport(ctx, user, report, nil)
}

// showReport looks up the words of what a report names. Unless titles are given, summaries are named as they stand now.
func (c *Consolidator) showReport(ctx context.Context, user journal.User, r Report, titles map[string]string) (memory.SleepReport, error) {
	report := briefReport(user, r)
	for _, note := range r.Summaries {
		note.Title = titles[note.ID]
		report.Summaries = append(report.Summaries, note)
	}
	err := c.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if report.Merges, err = showLosses(tx, user, r.Merges); err != nil {
			return err
		}
		if report.Fades, err = showLosses(tx, user, r.Fades); err != nil || titles != nil || r.Summaries == nil {
			return err
		}
		return nameSummaries(tx, user, report.Summaries, r.Typical)
	})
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

// nameSummaries gives each note its present title. One that is gone is named by the summary that
// took over its typical source, or else by that message. Reports of earlier releases have no such sources.
func nameSummaries(tx *sqldb.Tx, user journal.User, notes []memory.SummaryNote, typical []memory.Key) error {
	summaries, err := semantic.Summaries(tx, user)
	if err != nil {
		return err
	}
	summaries = each.Where(summaries, func(s semantic.Summary) bool { return s.Title != "" })
	byID := each.By(summaries, func(s semantic.Summary) string { return s.ID })
	messages, err := episodic.ByKey(tx, user, typical)
	for i := range notes {
		note := &notes[i]
		if note.Title = byID[note.ID].Title; note.Title != "" || i >= len(typical) {
			continue
		}
		if at := slices.IndexFunc(summaries, func(s semantic.Summary) bool { return slices.Contains(s.Sources, typical[i]) }); at >= 0 {
			note.Title, note.Successor = summaries[at].Title, summaries[at].ID
		} else {
			note.Title, note.Message = excerpt(messages[typical[i]].Text), messages[typical[i]].ID
		}
	}
	return err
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
