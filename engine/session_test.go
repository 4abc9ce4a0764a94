package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestSessionKeepsItsLatestTurns(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.SessionTurns = 3
	e, ctx := enginetest.Open(t, cfg), t.Context()
	for _, n := range []int{4, 1, 5, 3, 2} {
		enginetest.Remember(t, e, memory.Message{User: "u", Session: "s", ID: fmt.Sprint(n), Text: fmt.Sprint("turn ", n), Time: time.Unix(int64(1e9+n), 0)})
	}
	must(e.Forget(ctx, memory.Erasure{User: "u", IDs: []string{"4"}}))(t)
	var got []string
	for _, turn := range must(e.Session(ctx, memory.SessionRef{User: "u", Session: "s"}))(t).Turns {
		got = append(got, turn.Text)
	}
	if diff := cmp.Diff([]string{"turn 3", "turn 5"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCheckpointOutlivesItsSession(t *testing.T) {
	clock := enginetest.NewClock(time.Date(2025, 3, 1, 9, 0, 0, 0, time.UTC))
	cfg := enginetest.Config(t)
	cfg.Clock, cfg.SessionTTL = clock.Now, time.Hour
	e, ctx := enginetest.Open(t, cfg), t.Context()
	first := memory.SessionRef{User: "u", Session: "monday"}
	must(e.UpdateSession(ctx, memory.SessionChange{
		SessionRef: first, Goal: new("Move the billing job"), Decisions: []string{"queue or cron", "which region"},
		Approvals: []string{"drop the old table"}, Paths: []string{"billing/job.go"}, Constraints: []string{"no downtime"}, Note: "it runs at 02:00",
	}))(t)
	must(e.UpdateSession(ctx, memory.SessionChange{SessionRef: first, Remove: []string{"which region"}}))(t)
	checkpoint := must(e.Checkpoint(ctx, first))(t)

	clock.Advance(time.Hour)
	if block := enginetest.Ask(t, e, memory.Query{User: "u", Session: "monday", Text: "where were we?"}).Prompt; block != "" {
		t.Errorf("an expired session gave:\n%s", block)
	}
	_, err := e.Checkpoint(ctx, first)
	wantFieldError(t, err, memory.ErrNotFound, "session")
	_, err = e.Resume(ctx, memory.Resumption{SessionRef: memory.SessionRef{User: "other", Session: "s"}, ID: checkpoint.ID})
	wantFieldError(t, err, memory.ErrNotFound, "id")

	must(e.Resume(ctx, memory.Resumption{SessionRef: memory.SessionRef{User: "u", Session: "tuesday"}, ID: checkpoint.ID}))(t)
	block := enginetest.Ask(t, e, memory.Query{User: "u", Session: "tuesday", Text: "where were we?"}).Prompt
	for _, want := range []string{"Move the billing job", "queue or cron", "drop the old table", "billing/job.go", "no downtime", "it runs at 02:00"} {
		if !strings.Contains(block, want) {
			t.Errorf("block lacks %q:\n%s", want, block)
		}
	}
	if strings.Contains(block, "which region") {
		t.Errorf("a settled decision is back:\n%s", block)
	}
}
