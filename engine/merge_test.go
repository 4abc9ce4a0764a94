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
