package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestScenarioLeak(t *testing.T) {
	for name, second := range map[string]engine.Access{"tenants": {Tenant: "two", User: "pat"}, "users": {Tenant: "one", User: "sam"}} {
		t.Run(name, func(t *testing.T) {
			inEveryStore(t, func(t *testing.T, root *engine.Engine) {
				owner, other, ctx := root.As(engine.Access{Tenant: "one", User: "pat"}), root.As(second), t.Context()
				var writers sync.WaitGroup
				for e, m := range map[*engine.Engine]memory.Message{
					owner: {User: "pat", Session: "s", ID: "mine", Text: "Dr Okafor treats my gout."},
					other: {User: second.User, Session: "s", Text: "Dr Okafor is my neighbour."},
				} {
					writers.Go(func() {
						if _, err := e.Remember(ctx, m); err != nil {
							t.Error(err)
						}
					})
				}
				writers.Wait()
				wantNoLeak(t, owner, other)
				sleepLongAfter(t, owner, other)
				wantNoLeak(t, owner, other)

				must(other.Forget(ctx, memory.Erasure{User: second.User, All: true}))(t)
				if block := enginetest.Ask(t, owner, memory.Query{User: "pat", Text: "Dr Okafor"}).Prompt; !strings.Contains(block, "gout") {
					t.Errorf("the owner's block is now:\n%s", block)
				}
				wantHealthy(t, root)
			})
		})
	}
}

// wantNoLeak has other try every way to read, change and erase the owner's message about gout.
func wantNoLeak(t *testing.T, owner, other *engine.Engine) {
	t.Helper()
	ctx, mine := t.Context(), memory.Item{User: "pat", ID: "mine"}
	ids := []string{mine.ID, must(owner.Get(ctx, mine))(t).Ref, enginetest.Ask(t, owner, memory.Query{User: "pat", Text: "gout"}).TraceID}
	var seen []any
	look := func(v any, _ error) { seen = append(seen, v) }
	for _, user := range []string{"pat", "sam"} {
		var export strings.Builder
		err := other.Export(ctx, &export, memory.Owner{User: user})
		look(export.String(), err)
		look(other.Query(ctx, memory.Query{User: user, Session: "s", Text: "Dr Okafor"}))
		look(other.Search(ctx, memory.Search{User: user, Text: "Dr Okafor"}))
		look(other.Graph(ctx, memory.GraphQuery{User: user, Entity: "Dr Okafor"}))
		look(other.Facts(ctx, memory.FactQuery{User: user, History: true}))
		look(other.Profile(ctx, memory.ProfileQuery{User: user}))
		look(other.Archive(ctx, memory.ArchiveSearch{User: user}))
		look(other.List(ctx, memory.Listing{User: user}))
		look(other.Traces(ctx, memory.Owner{User: user}))
		look(other.Session(ctx, memory.SessionRef{User: user, Session: "s"}))
		for _, id := range ids {
			item := memory.Item{User: user, ID: id}
			look(other.Get(ctx, item))
			look(other.History(ctx, item))
			look(other.Trace(ctx, item))
			look(other.Correct(ctx, memory.Correction{Item: item, Text: "changed"}))
			look(other.Erase(ctx, item))
		}
	}
	if all := string(must(json.Marshal(seen))(t)); strings.Contains(all, "gout") || !strings.Contains(all, "neighbour") {
		t.Errorf("the other side saw:\n%s", all)
	}
	if n := statsOf(t, other).Messages; n != 1 {
		t.Errorf("the other side counts %d messages", n)
	}
	if got := must(owner.Get(ctx, mine))(t); !strings.Contains(got.Text, "gout") {
		t.Errorf("the owner's message is now %q", got.Text)
	}
}

func TestScenarioErase(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		e, ctx := enginetest.Open(t, cfg), t.Context()
		seenBy := func(user string) string {
			return fmt.Sprint(enginetest.Ask(t, e, memory.Query{User: user, Session: "s", Text: "where is my counsellor?"}), exportOf(t, e, user),
				must(e.Session(ctx, memory.SessionRef{User: user, Session: "s"}))(t), must(e.Graph(ctx, memory.GraphQuery{User: user}))(t),
				must(e.Summaries(ctx, memory.Owner{User: user}))(t), must(e.Archive(ctx, memory.ArchiveSearch{User: user}))(t),
				must(e.Traces(ctx, memory.Owner{User: user}))(t))
		}
		for _, user := range []string{"u", "twin"} {
			enginetest.Remember(t, e,
				memory.Message{User: user, Session: "s", ID: "secret", Text: "I see a counsellor at Wrenfield House."},
				memory.Message{User: user, Session: "s", Text: "I keep bees."})
		}
		sleepLongAfter(t, e)
		// The twin's identical sentence outlasts the first erasure, so only the second clears the store.
		for _, user := range []string{"u", "twin"} {
			if !strings.Contains(seenBy(user), "Wrenfield") || !storeHolds(t, cfg, "Wrenfield") {
				t.Fatalf("%s has lost the sentence before erasing it", user)
			}
			if erased := must(e.Forget(ctx, memory.Erasure{User: user, IDs: []string{"secret"}}))(t); erased.Erased != 1 || len(erased.Pending) > 0 {
				t.Errorf("erased = %+v", erased)
			}
			must(e.Consolidate(ctx, memory.SleepRequest{Now: longAfter}))(t)
			if err := e.Close(); err != nil {
				t.Fatal(err)
			}
			e = enginetest.Open(t, cfg)
			if seen := seenBy(user); strings.Contains(strings.ToLower(seen), "wrenfield") || !strings.Contains(seen, "bees") {
				t.Errorf("%s sees:\n%s", user, seen)
			}
		}
		if storeHolds(t, cfg, "Wrenfield") {
			t.Error("the text is still in the store")
		}
		wantHealthy(t, e)
	})
}

func TestReadOnlyViewChangesNothing(t *testing.T) {
	e, ctx := enginetest.New(t), t.Context()
	enginetest.Remember(t, e, memory.Message{User: "u", ID: "1", Session: "s", Text: "The van is green."})
	view, ref := e.As(engine.Access{ReadOnly: true}), memory.SessionRef{User: "u", Session: "s"}
	refused := func(_ any, err error) {
		t.Helper()
		wantFieldError(t, err, memory.ErrForbidden, "key")
	}
	refused(view.Remember(ctx, memory.Message{User: "u", Text: "x"}))
	refused(view.Correct(ctx, memory.Correction{Item: memory.Item{User: "u", ID: "1"}, Text: "x"}))
	refused(view.Forget(ctx, memory.Erasure{User: "u", All: true}))
	refused(view.UpdateSession(ctx, memory.SessionChange{SessionRef: ref, Note: "x"}))
	refused(view.ClearSession(ctx, ref))
	refused(view.Checkpoint(ctx, ref))
	if block := enginetest.Ask(t, view, memory.Query{User: "u", Text: "van"}).Prompt; !strings.Contains(block, "green") {
		t.Errorf("block:\n%s", block)
	}
}

func TestANarrowedViewCannotAdminister(t *testing.T) {
	e, ctx := enginetest.New(t), t.Context()
	others := must(e.CreateKey(ctx, memory.Grant{Tenant: "other"}))(t)
	errorOf := func(_ any, err error) error { return err }
	for _, access := range []engine.Access{{ReadOnly: true}, {User: "u"}, {Tenant: "acme"}, {Tenant: "other", User: "u"}} {
		view := e.As(access)
		calls := map[string]error{
			"CreateKey": errorOf(view.CreateKey(ctx, memory.Grant{Tenant: "other"})), "Backup": errorOf(view.Backup(ctx, t.TempDir())),
			"Check": errorOf(view.Check(ctx)), "Rebuild": errorOf(view.Rebuild(ctx)), "Compact": view.Compact(ctx),
		}
		if access.Tenant != "acme" {
			calls["Keys"], calls["RevokeKey"] = errorOf(view.Keys(ctx)), errorOf(view.RevokeKey(ctx, others.ID))
		}
		if access.ReadOnly {
			calls["Flush"] = view.Flush(ctx)
		}
		for name, err := range calls {
			if !errors.Is(err, memory.ErrForbidden) {
				t.Errorf("%s as %+v: %v", name, access, err)
			}
		}
	}

	acme := e.As(engine.Access{Tenant: "acme"})
	own := must(acme.CreateKey(ctx, memory.Grant{Tenant: "acme"}))(t)
	if keys := must(acme.Keys(ctx))(t).Items; len(keys) != 1 || keys[0].ID != own.ID {
		t.Errorf("a tenant sees %+v", keys)
	}
	wantFieldError(t, errorOf(acme.RevokeKey(ctx, others.ID)), memory.ErrNotFound, "id")
	must(acme.RevokeKey(ctx, own.ID))(t)
	if key, _, err := e.Authenticate(ctx, others.Secret); key == nil {
		t.Errorf("another tenant's key has ended: %v", err)
	}
}

// folderHolds reports whether any file under dir contains text.
func folderHolds(t *testing.T, dir, text string) bool {
	t.Helper()
	return len(enginetest.FilesWith(t, dir, text)) > 0
}

func TestForgetLeavesNoByteBehind(t *testing.T) {
	for _, erasure := range []memory.Erasure{{User: "u", IDs: []string{"secret"}}, {User: "u", All: true}} {
		cfg, ctx := enginetest.Config(t), t.Context()
		e := enginetest.Open(t, cfg)
		enginetest.Remember(t, e, append(numberedNotes(50), memory.Message{User: "u", ID: "secret", Session: "s", Text: "I board at Thornmere Lodge."})...)
		must(e.Correct(ctx, memory.Correction{Item: memory.Item{User: "u", ID: "secret"}, Text: "I lodge at Thornmere Hall."}))(t)
		enginetest.Ask(t, e, memory.Query{User: "u", Text: "Thornmere"})
		must(e.Traces(ctx, memory.Owner{User: "u"}))(t)
		enginetest.Ask(t, e, memory.Query{User: "u", Text: "Thornmere, not yet saved"})

		if erased := must(e.Forget(ctx, erasure))(t); erased.Erased == 0 || len(erased.Pending) > 0 {
			t.Errorf("erased = %+v", erased)
		}
		if traces := must(e.Traces(ctx, memory.Owner{User: "u"}))(t).Items; len(traces) > 0 {
			t.Errorf("%d traces are left", len(traces))
		}
		if folderHolds(t, cfg.Dir, "Thornmere") {
			t.Errorf("after %+v the text is still on disk", erasure)
		}
		if block := enginetest.Ask(t, e, memory.Query{User: "u", Session: "s", Text: "where do I lodge?"}).Prompt; strings.Contains(block, "Thornmere") {
			t.Errorf("block:\n%s", block)
		}
		wantHealthy(t, e)
	}
}

func TestTracesAreBounded(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.MaxTraces = 3
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, numberedNotes(1)...)
	var traces []memory.Trace
	for i := range 8 {
		enginetest.Ask(t, e, memory.Query{User: "u", Text: fmt.Sprint("crate ", i)})
		if i == 1 || i == 7 {
			traces = must(e.Traces(t.Context(), memory.Owner{User: "u"}))(t).Items
		}
	}
	if len(traces) != 3 || traces[0].Query.Text != "crate 7" || traces[2].Query.Text != "crate 5" {
		t.Errorf("traces = %+v", traces)
	}
}
