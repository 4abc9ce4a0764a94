package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// must returns a function that unwraps a result, and fails the test on its error.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func wantFieldError(t *testing.T, err, kind error, field string) {
	t.Helper()
	blamed, ok := errors.AsType[*memory.FieldError](err)
	if !ok || !errors.Is(err, kind) || blamed.Field != field {
		t.Errorf("got error %v, want %q about %s", err, kind, field)
	}
}

func wantHealthy(t *testing.T, e *engine.Engine) {
	t.Helper()
	if checkup := must(e.Check(t.Context()))(t); !checkup.OK {
		t.Errorf("check found %q", checkup.Problems)
	}
}

func statsOf(t *testing.T, e *engine.Engine) memory.Stats {
	t.Helper()
	return must(e.Stats(t.Context(), memory.Scope{}))(t)
}

func TestMessageComesBackAsItWasSent(t *testing.T) {
	cfg := enginetest.Config(t)
	sent := memory.Message{
		User: "ü'; DROP TABLE users;--", ID: "a/b?c\x00 é", Text: "Nul \x00, 青岛 and \uffff stay.\r\n", Session: "s 1",
		Role: memory.RoleTool, Speaker: "Ilse", Project: "kiln", Tags: []string{"a", "b"}, Action: "fire", Outcome: "ok",
		Time:     time.Date(2025, 11, 4, 0, 20, 0, 123000, time.FixedZone("", 13*3600)),
		Metadata: map[string]any{"big": json.Number("9007199254740993")},
	}
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, sent)
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}

	e = enginetest.Open(t, cfg)
	got := must(e.Get(t.Context(), memory.Item{User: sent.User, ID: sent.ID}))(t)
	if diff := cmp.Diff(sent, got.Message); diff != "" {
		t.Error(diff)
	}
	if got.Time.Format(time.RFC3339) != "2025-11-04T00:20:00+13:00" {
		t.Errorf("time %v lost its offset", got.Time)
	}
	if byRef := must(e.Get(t.Context(), memory.Item{User: sent.User, ID: got.Ref}))(t); byRef.ID != sent.ID {
		t.Errorf("by our own id got %q", byRef.ID)
	}
}

func TestResendingIsANoOpEvenAfterACorrection(t *testing.T) {
	e, ctx := enginetest.New(t), t.Context()
	m := memory.Message{User: "u", ID: "1", Text: "The shed code is in the blue tin."}
	if r := must(e.Remember(ctx, m, m))(t); r.Added != 1 || r.Duplicates != 1 || !slices.Equal(r.IDs, []string{"1", "1"}) {
		t.Errorf("first receipt = %+v", r)
	}
	item := memory.Item{User: "u", ID: "1"}
	must(e.Correct(ctx, memory.Correction{Item: item, Text: "The shed code is in the red jar."}))(t)
	if r := must(e.Remember(ctx, m))(t); r.Added != 0 || r.Duplicates != 1 {
		t.Errorf("receipt after the correction = %+v", r)
	}
	block := enginetest.Ask(t, e, memory.Query{User: "u", Text: "shed code"}).Prompt
	if !strings.Contains(block, "red jar") || strings.Contains(block, "blue tin") {
		t.Errorf("block:\n%s", block)
	}
	if history := must(e.History(ctx, item))(t).Items; len(history) != 2 || history[0].Text != m.Text {
		t.Errorf("history = %+v", history)
	}

	_, err := e.Remember(ctx, memory.Message{User: "u", Text: "new"}, memory.Message{User: "u", ID: "1", Text: "other"})
	wantFieldError(t, err, memory.ErrConflict, "messages[1].id")
	if n := statsOf(t, e).Messages; n != 1 {
		t.Errorf("%d messages after a refused batch, want 1", n)
	}
	wantHealthy(t, e)
}

func TestBadMessagesStoreNothing(t *testing.T) {
	e := enginetest.New(t)
	for _, c := range []struct {
		field string
		kind  error
		m     memory.Message
	}{
		{"user", memory.ErrInvalid, memory.Message{User: " \t", Text: "x"}},
		{"text", memory.ErrInvalid, memory.Message{User: "u", Text: "\n"}},
		{"text", memory.ErrInvalid, memory.Message{User: "u", Text: "\xff"}},
		{"text", memory.ErrTooLarge, memory.Message{User: "u", Text: strings.Repeat("x", engine.MaxTextBytes+1)}},
		{"role", memory.ErrInvalid, memory.Message{User: "u", Text: "x", Role: "robot"}},
		{"time", memory.ErrInvalid, memory.Message{User: "u", Text: "x", Time: time.Unix(1<<40, 0)}},
		{"tags", memory.ErrInvalid, memory.Message{User: "u", Text: "x", Tags: []string{""}}},
		{"metadata", memory.ErrInvalid, memory.Message{User: "u", Text: "x", Metadata: map[string]any{"f": t.Log}}},
	} {
		_, err := e.Remember(t.Context(), memory.Message{User: "u", Text: "fine"}, c.m)
		wantFieldError(t, err, c.kind, "messages[1]."+c.field)
	}
	enginetest.Remember(t, e, memory.Message{User: "u", Text: "just passing through", Ephemeral: true})
	if stats := statsOf(t, e); stats.Messages != 0 || stats.Users != 0 {
		t.Errorf("stats = %+v, want nothing stored", stats)
	}
}

func TestEnginesShareOneStore(t *testing.T) {
	cfg := enginetest.Config(t)
	engines := []*engine.Engine{enginetest.Open(t, cfg), enginetest.Open(t, cfg), enginetest.Open(t, cfg)}
	const each = 15
	var writers sync.WaitGroup
	for i, e := range engines {
		writers.Go(func() {
			for j := range each {
				word := fmt.Sprintf("marker%dx%d", i, j)
				_, err := e.Remember(t.Context(), memory.Message{User: "u", Text: "Filed under " + word}, memory.Message{User: "u", ID: "same", Text: "sent by all"})
				if err != nil {
					t.Error(err)
				}
				answer, err := engines[(i+1)%len(engines)].Query(t.Context(), memory.Query{User: "u", Text: word})
				if err != nil || !strings.Contains(answer.Prompt, word) {
					t.Errorf("another engine does not see %s: %v", word, err)
				}
			}
		})
	}
	writers.Wait()
	if stats := statsOf(t, engines[0]); stats.Messages != len(engines)*each+1 || stats.Pending != 0 {
		t.Errorf("stats = %+v", stats)
	}
	wantHealthy(t, engines[0])
}

func TestScenarioPagingShowsEachNoteOnce(t *testing.T) {
	inEveryStore(t, func(t *testing.T, e *engine.Engine) {
		ctx := t.Context()
		notes := make([]memory.Message, 1237)
		for i := range notes {
			notes[i] = memory.Message{User: "u", ID: fmt.Sprint(i), Text: fmt.Sprint("note ", i), Time: time.Unix(1e9, 0)}
		}
		enginetest.Remember(t, e, notes...)
		awakeAndSlept(t, e, func() {
			for _, newest := range []bool{false, true} {
				seen := map[string]int{}
				for l := (memory.Listing{User: "u", Newest: newest}); ; {
					page := must(e.List(ctx, l))(t)
					for _, m := range page.Items {
						seen[m.ID]++
					}
					if l.Cursor = page.Next; l.Cursor == "" {
						break
					}
					enginetest.Remember(t, e, memory.Message{User: "u", Text: "one more", Time: time.Unix(1e9, 0)})
				}
				for _, note := range notes {
					if seen[note.ID] != 1 {
						t.Fatalf("newest=%v: note %s was listed %d times", newest, note.ID, seen[note.ID])
					}
				}
			}
		})
		must(e.Forget(ctx, memory.Erasure{User: "u", All: true}))(t)
		if left := must(e.List(ctx, memory.Listing{User: "u"}))(t).Items; len(left) != 0 {
			t.Errorf("%d notes are left", len(left))
		}
	})
}

func TestAnEvictedUserIsLoadedAgain(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.CacheBytes = 1
	e := enginetest.Open(t, cfg)
	for round := range 2 {
		for _, user := range []string{"ada", "ben"} {
			enginetest.Remember(t, e, memory.Message{User: user, Text: fmt.Sprintf("Parcel %d went to %s.", round, user)})
			if n := len(enginetest.Ask(t, e, memory.Query{User: user, Text: "parcel"}).Evidence); n != round+1 {
				t.Errorf("%s has %d parcels in round %d", user, n, round)
			}
		}
	}
}
