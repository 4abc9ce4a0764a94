package engine_test

import (
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestGrowthEndsAtTheStats(t *testing.T) {
	e, ctx, owner := enginetest.New(t), t.Context(), memory.Owner{User: "u1"}
	set, err := bench.Generate(bench.Plan{Messages: 300, Seed: 2})
	if err != nil {
		t.Fatal(err)
	}
	check := func(said []memory.Message, sleeps int) memory.Growth {
		t.Helper()
		growth, err := e.Growth(ctx, owner)
		if err != nil {
			t.Fatal(err)
		}
		stats, err := e.Stats(ctx, memory.Scope(owner))
		if err != nil {
			t.Fatal(err)
		}
		for i, p := range growth.Points {
			messages, chars := 0, 0
			for _, m := range said {
				if !m.Time.After(p.Time) {
					messages, chars = messages+1, chars+utf8.RuneCountInString(m.Text)
				}
			}
			if p.Messages != messages || p.SaidChars != chars || i > 0 && !p.Time.After(growth.Points[i-1].Time) {
				t.Fatalf("point %d is %+v, want %d messages of %d characters, later than the point before", i, p, messages, chars)
			}
		}
		end := growth.Points[len(growth.Points)-1]
		got := []int{end.Messages, end.Archived, end.Facts, end.Summaries, end.Procedures, end.ActiveChars, len(growth.Sleeps)}
		want := []int{stats.Messages, stats.Archived, stats.Facts, stats.Summaries, stats.Procedures, stats.ActiveChars, sleeps}
		if !slices.Equal(got, want) || end.Edges == 0 || end.Sessions == 0 {
			t.Errorf("growth ends at %v, want %v: %+v", got, want, end)
		}
		return growth
	}

	if growth, err := e.Growth(ctx, owner); err != nil || len(growth.Points) > 0 {
		t.Fatalf("Growth of nothing = %+v, %v", growth, err)
	}
	for pass, upTo := range []int{150, 300} {
		enginetest.Remember(t, e, set.Messages[upTo-150:upTo]...)
		check(set.Messages[:upTo], pass)
		now := set.Messages[upTo-1].Time.Add(time.Hour)
		if _, err := e.Consolidate(ctx, memory.SleepRequest{User: owner.User, Now: now}); err != nil {
			t.Fatal(err)
		}
		points := check(set.Messages[:upTo], pass+1).Points
		if before, after := points[len(points)-2], points[len(points)-1]; now.Sub(before.Time) != time.Microsecond || after.Archived <= before.Archived {
			t.Errorf("the sleep at %s is no jump: from %+v to %+v", now, before, after)
		}
	}
	if _, err := e.Undo(ctx, owner); err != nil {
		t.Fatal(err)
	}
	check(set.Messages, 1)
	if _, err := e.Erase(ctx, memory.Item{User: owner.User, ID: set.Messages[0].ID}); err != nil {
		t.Fatal(err)
	}
	check(set.Messages[1:], 1)
}
