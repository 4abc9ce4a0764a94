package feed

import (
	"context"
	"fmt"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/working"
)

// Unsent counts the memories that wait for the index that is furthest behind, but not
// those that are in the backlog up to stage.
func (s *Servers) Unsent(tx *sqldb.Tx, owners journal.Owners, stage episodic.Stage) (most int, err error) {
	for _, f := range s.indexes {
		n, err := f.Sink.Pending(tx, owners, int(stage))
		if err != nil {
			return 0, err
		}
		most = max(most, n)
	}
	return most, nil
}

// CountWaiting notes in backlogs what waits for each server.
func (s *Servers) CountWaiting(tx *sqldb.Tx, backlogs map[string]int) (err error) {
	for _, f := range s.all {
		if backlogs[string(f.Sink)], err = f.Sink.Waiting(tx); err != nil {
			return err
		}
	}
	if s.Sessions.Server == nil {
		return nil
	}
	parked, err := working.CountParked(tx)
	backlogs[string(outbox.Working)] += parked
	return err
}

// Report adds each server to h. One that is down leaves the engine ready. With
// recent, an outage that was just seen is reported without waiting for the server again.
func (s *Servers) Report(ctx context.Context, h *memory.Health, recent bool) {
	errs := together(s.all, func(_ int, f *outbox.Feeder) error {
		if err := f.Link.Resting(); err != nil && recent {
			return err
		}
		return f.Check(ctx)
	})
	for i, f := range s.all {
		if h.Parts[string(f.Sink)] = "ok"; errs[i] != nil {
			h.Status, h.Parts[string(f.Sink)] = "degraded", errs[i].Error()
		}
	}
}

// Drift lists how the servers differ from the record.
func (s *Servers) Drift(ctx context.Context) (problems []string) {
	const named = 10
	for _, f := range s.all {
		var drift outbox.Drift
		err := f.Link.Check(ctx)
		if err == nil && f.Sink != outbox.Working {
			drift, err = f.Drift(ctx)
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("the %s server cannot be checked: %v", f.Sink, err))
		}
		for _, user := range drift.Users[:min(len(drift.Users), named)] {
			problems = append(problems, fmt.Sprintf("user %q: the %s server differs from the record; run `remrag rebuild`", user.Name, f.Sink))
		}
		if more := len(drift.Users) - named; more > 0 {
			problems = append(problems, fmt.Sprintf("the %s server differs from the record for %d more users", f.Sink, more))
		}
		if drift.Strangers > 0 {
			problems = append(problems, fmt.Sprintf("the %s server holds %d users whom the record does not know; "+
				"run `remrag rebuild`, unless another store shares this REMRAG_NAMESPACE", f.Sink, drift.Strangers))
		}
	}
	return problems
}

// Reach returns the failure of the first server that does not answer.
func (s *Servers) Reach(ctx context.Context) error {
	return each.Try(s.all, func(f *outbox.Feeder) error { return f.Link.Check(ctx) })
}
