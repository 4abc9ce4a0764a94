package consolidation

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

const (
	// MaxListed bounds each list of a report.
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
	Disputes  []semantic.Dispute   `json:"disputes,omitempty"`
	Warnings  []string             `json:"warnings,omitempty"`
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
	if what == "" {
		what = "a remark"
	}
	return fmt.Sprintf("%s that states no fact, %d days old, with strength %.4f under %.4f", what, l.Days, l.Strength, l.Threshold)
}

// Tally fills in what r says of a plan.
func (r *Report) Tally(plan *Plan) {
	n := &r.Counts
	n.Reviewed, n.Summarized = len(plan.Changes), len(plan.Summaries)
	for _, c := range plan.Changes {
		if !c.Fades {
			continue
		}
		list := &r.Fades
		switch {
		case c.Twin != 0:
			n.Merged, list = n.Merged+1, &r.Merges
		case len(c.Left) == 0:
			n.Faded++
		default:
			n.Shortened++
		}
		if len(*list) < MaxListed {
			*list = append(*list, Loss{
				Key: c.Key, Version: c.Version, Twin: c.Twin, Span: [2]int{c.Lost.Start, c.Lost.End}, Kind: c.Worth.Kind,
				Strength: math.Floor(1e4*c.Strength) / 1e4, Threshold: math.Ceil(1e4*c.Threshold) / 1e4,
				Days: max(0, int(r.Now.Sub(c.Time).Hours()/24)), Kept: utf8.RuneCountInString(c.Left.Text(c.Text)),
			})
		}
	}
	for _, s := range plan.Summaries[:min(len(plan.Summaries), MaxListed)] {
		r.Summaries = append(r.Summaries, memory.SummaryNote{ID: s.ID, Sources: len(s.Sources), Reason: s.Reason})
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
	if err := errors.Join(json.NewEncoder(packer).Encode(r), packer.Close()); err != nil {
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

func scanReport(row sqldb.Row) (r Report, err error) {
	var body []byte
	if err := row.Scan(&r.Pass, &r.Undone, &body); err != nil {
		return r, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(body))
	if err == nil {
		err = json.NewDecoder(unpacked).Decode(&r)
	}
	return r, err
}

// Reports returns a user's reports, newest first.
func Reports(tx *sqldb.Tx, user int64) ([]Report, error) {
	return sqldb.All(tx, scanReport, `SELECT pass, undone, body FROM sleep_reports WHERE user_id = ? ORDER BY pass DESC`, user)
}

// findReport returns the report of a pass, or [memory.ErrNotFound].
func findReport(tx *sqldb.Tx, user, pass int64) (Report, error) {
	return scanReport(tx.Row(`SELECT pass, undone, body FROM sleep_reports WHERE user_id = ? AND pass = ?`, user, pass))
}
