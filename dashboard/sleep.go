package dashboard

import (
	"strconv"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/memory"
)

type sleepView struct {
	Report  *memory.SleepReport
	Reports []memory.SleepReport
	// Page is which part of the report's lists is in view, from 0.
	Page int
}

func sleepPage(v *visit) (any, error) {
	reports, err := v.engine.Sleeps(v.ctx, memory.Owner{User: v.User})
	if err != nil {
		return nil, err
	}
	view, id := sleepView{Reports: reports.Items}, v.Param("id")
	if id == "" && len(view.Reports) > 0 {
		id = view.Reports[0].ID
	}
	if id == "" {
		return view, nil
	}
	if view.Page, err = v.number("page"); err != nil {
		return view, err
	}
	report, err := v.engine.SleepReportPage(v.ctx, v.item(id), view.Page)
	if err == nil {
		view.Report = &report
	}
	return view, err
}

func runSleep(v *visit) (_ any, err error) {
	var report memory.SleepReport
	switch action := v.Param("action"); action {
	case "preview", "sleep":
		var now time.Time
		if now, err = v.day("now"); err == nil {
			report, err = v.engine.Consolidate(v.ctx, memory.SleepRequest{User: v.User, Now: now, DryRun: action == "preview"})
		}
	case "undo":
		report, err = v.engine.Undo(v.ctx, memory.Owner{User: v.User})
	default:
		err = v.unknownAction()
	}
	switch {
	case err != nil:
		return v.again(sleepPage, err)
	case report.ID != "":
		return v.done("sleep", report.ID), nil
	}
	// A preview, or a pass that changed nothing, has no address of its own.
	reports, err := v.engine.Sleeps(v.ctx, memory.Owner{User: v.User})
	return sleepView{Report: &report, Reports: reports.Items}, err
}

// Idle reports whether the pass in view found nothing to do.
func (s sleepView) Idle() bool {
	r := s.Report
	return r.Merged+r.Summarized+r.Faded+r.Shortened+r.Resolved+r.Promoted+r.Purged == 0
}

// A stretch is the part of one of a report's lists that is in view.
type stretch struct {
	First, Last, Total int
	// Previous and Next are page numbers, or blank. A preview has no others.
	Previous, Next string
}

// Stretch returns what is in view of a list of "fades", "merges" or "summaries".
func (s sleepView) Stretch(list string) stretch {
	r := s.Report
	part := stretch{First: s.Page*consolidation.MaxListed + 1, Total: map[string]int{"fades": r.Faded + r.Shortened, "merges": r.Merged, "summaries": r.Summarized}[list]}
	if part.Last = min(part.Total, (s.Page+1)*consolidation.MaxListed); part.Last < part.Total && !r.DryRun {
		part.Next = strconv.Itoa(s.Page + 1)
	}
	if s.Page > 0 {
		part.Previous = strconv.Itoa(s.Page - 1)
	}
	return part
}
