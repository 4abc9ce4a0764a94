package dashboard

import (
	"time"

	"github.com/rem-rag/remrag/memory"
)

type sleepView struct {
	Report  *memory.SleepReport
	Reports []memory.SleepReport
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
	report, err := v.engine.SleepReport(v.ctx, v.item(id))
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
