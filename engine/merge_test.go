package engine_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestMergeKeepsClashingIDsAndLateWrites(t *testing.T) {
	cfg, ctx := enginetest.Config(t), t.Context()
	var e *engine.Engine
	var merging atomic.Bool
	cfg.Embedder = hookedEmbedder{cfg.Embedder, func(ctx context.Context, _ []string) (err error) {
		if merging.CompareAndSwap(true, false) {
			_, err = e.Remember(ctx, memory.Message{User: "visitor", Text: "The ferry leaves at noon."})
		}
		return err
	}}
	e = enginetest.Open(t, cfg)
	enginetest.Remember(t, e,
		memory.Message{User: "visitor", ID: "1", Text: "The ferry ticket is in my coat."},
		memory.Message{User: "member", ID: "1", Text: "The ferry goes to Hiiumaa."})

	_, err := e.As(engine.Access{User: "member"}).Merge(ctx, memory.Merger{From: "visitor", Into: "member"})
	wantFieldError(t, err, memory.ErrForbidden, "user")

	merging.Store(true)
	if merged := must(e.Merge(ctx, memory.Merger{From: "visitor", Into: "member"}))(t); merged.Added != 2 || merged.Duplicates != 0 {
		t.Errorf("merged = %+v", merged)
	}
	block := enginetest.Ask(t, e, memory.Query{User: "member", Text: "ferry"}).Prompt
	for _, want := range []string{"coat", "Hiiumaa", "noon"} {
		if !strings.Contains(block, want) {
			t.Errorf("block lacks %q:\n%s", want, block)
		}
	}
	if users := must(e.Users(ctx, memory.Paging{}))(t).Items; !slices.Equal(users, []string{"member"}) {
		t.Errorf("users = %q", users)
	}
	wantHealthy(t, e)
}

func TestMergeJoinsSessionsOfOneName(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		e, ctx := enginetest.Open(t, cfg), t.Context()
		for _, user := range []string{"visitor", "member"} {
			enginetest.Remember(t, e, memory.Message{User: user, Session: "s", ID: "1", Text: "A turn of the " + user})
			must(e.UpdateSession(ctx, memory.SessionChange{
				SessionRef: memory.SessionRef{User: user, Session: "s"}, Goal: new(user + "'s goal"), Approvals: []string{"shared", user}, Note: user + "'s note",
			}))(t)
			must(e.UpdateSession(ctx, memory.SessionChange{SessionRef: memory.SessionRef{User: user, Session: "full"}, Note: strings.Repeat(user, 30_000)}))(t)
		}
		must(e.CopyUser(ctx, "visitor", "member"))(t) // as a merge that was interrupted
		merged := must(e.Merge(ctx, memory.Merger{From: "visitor", Into: "member"}))(t)

		s := must(e.Session(ctx, memory.SessionRef{User: "member", Session: "s"}))(t)
		if s.Task.Goal != "member's goal; visitor's goal" || s.Scratchpad != "member's note\nvisitor's note" ||
			!slices.Equal(s.Task.Approvals, []string{"shared", "member", "visitor"}) || len(s.Turns) != 2 {
			t.Errorf("session = %+v", s)
		}
		saved := must(e.Checkpoints(ctx, memory.Owner{User: "member"}))(t).Items
		if len(saved) != 1 || !strings.HasPrefix(saved[0].Scratchpad, "visitor") || len(merged.Warnings) != 1 || !strings.Contains(merged.Warnings[0], saved[0].ID) {
			t.Errorf("%d checkpoints; warnings %q", len(saved), merged.Warnings)
		}
	})
}
