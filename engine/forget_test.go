package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// chat is a session of user u, as triples of an id, a role and a text.
func chat(month int, triples ...string) (messages []memory.Message) {
	for turn := range slices.Chunk(triples, 3) {
		messages = append(messages, memory.Message{
			User: "u", ID: turn[0], Role: memory.Role(turn[1]), Text: turn[2], Session: fmt.Sprint(month),
			Time: inMonth(month).Add(time.Duration(len(messages)) * time.Minute),
		})
	}
	return messages
}

func textsOf(facts []memory.Fact) []string {
	return each.Map(facts, func(f memory.Fact) string { return f.Text })
}

func wantLists(t *testing.T, want, got [][]string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCopiesAreNamedAndTaken(t *testing.T) {
	onEveryBackEnd(t, func(t *testing.T, cfg engine.Config) {
		cfg.Reader = "plain"
		e := enginetest.Open(t, cfg)
		enginetest.Remember(t, e, slices.Concat(
			chat(1, "before", "assistant", "Is your gate code 7741?"),
			chat(2, "said", "user", "The gate code is 7741.", "noted", "assistant", "Noted, 7741.", "next", "user", "Thanks.", "bye", "assistant", "Bye!"),
			chat(3, "twin", "user", "the gate code is 7741", "fine", "assistant", "Fine."),
			chat(4, "among", "user", "Paint the fence. The gate code is 7741.", "painted", "assistant", "I have painted the fence."),
			chat(5, "other", "user", "The gate code is 9902.", "other noted", "assistant", "Noted, the gate code is 9902."),
			chat(6, "later", "assistant", "It will rain. Your gate code was 7741.", "number", "assistant", "Flight 7741 is late."),
			[]memory.Message{{User: "u", ID: "guest", Speaker: "Ben", Text: "The gate code is 7741."}, {User: "v", ID: "neighbour", Text: "The gate code is 7741."}},
		)...)
		want := [][]string{{"said"}, {"twin", "among"}, {"noted", "later"}}
		awakeAndSlept(t, e, func() {
			preview := must(e.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{"said"}, DryRun: true}))(t)
			wantLists(t, want, [][]string{preview.Messages, preview.Duplicates, preview.Echoes})
		})
		if twin := must(e.Message(t.Context(), memory.Item{User: "u", ID: "twin"}))(t); !twin.Archived {
			t.Fatal("sleep did not merge the twin")
		}
		erased := must(e.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{"said"}, Copies: true}))(t)
		want[0] = []string{"said", "noted", "twin", "among", "later"}
		wantLists(t, want, [][]string{erased.Messages, erased.Duplicates, erased.Echoes})
		if left := userStats(t, e, "u").Messages; erased.Erased != 5 || left != 9 {
			t.Errorf("%d were erased, and %d are left", erased.Erased, left)
		}
		wantHealthy(t, e)
	})
}

func TestACommonplaceHasOnlyExactCopies(t *testing.T) {
	e := enginetest.NewPlain(t)
	enginetest.Remember(t, e, chat(1, "a", "user", "Thanks!", "b", "user", "thanks", "c", "user", "Thanks! Book the train.", "d", "assistant", "Thanks to you.",
		"e", "user", "👍", "f", "user", "👍", "g", "user", "👎")...)
	erased := must(e.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{"a", "e"}}))(t)
	wantLists(t, [][]string{{"a", "e"}, {"b", "f"}, nil}, [][]string{erased.Messages, erased.Duplicates, erased.Echoes})
}

func TestAPreviewTellsWhatBecomesOfFacts(t *testing.T) {
	e := enginetest.NewPlain(t)
	enginetest.Remember(t, e, stated(1, "I live in Tartu."), stated(2, "I work at Acme."), stated(3, "I have moved to Ghent. I work at Acme. I'm allergic to kiwi."))
	moved := wantFacts(t, e, memory.FactQuery{}, "I work at Acme.", "I have moved to Ghent.", "I'm allergic to kiwi.")[1]
	p := must(e.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{moved.ID}, DryRun: true}))(t)
	wantLists(t, [][]string{{"I have moved to Ghent.", "I'm allergic to kiwi."}, {"I work at Acme."}, {"I live in Tartu."}},
		[][]string{textsOf(p.Facts), textsOf(p.Remaining), textsOf(p.Reopened)})

	before := exportOf(t, e, "u")
	if all := must(e.Forget(t.Context(), memory.Erasure{User: "u", All: true, DryRun: true}))(t); all.Erased != 3 || exportOf(t, e, "u") != before {
		t.Errorf("a dry run of all gives %+v, or changed something", all)
	}
	if _, err := e.As(engine.Access{ReadOnly: true}).Forget(t.Context(), memory.Erasure{User: "u", All: true, DryRun: true}); !errors.Is(err, memory.ErrForbidden) {
		t.Errorf("a read-only view's dry run gives %v", err)
	}
}

func TestWhatARequestWithholdsIsACopy(t *testing.T) {
	e := enginetest.NewPlain(t)
	enginetest.Remember(t, e, slices.Concat(
		chat(1, "said", "user", "My address is 4 Alder Row."), chat(2, "aside", "user", "Send the parcel to 4 Alder Row."), chat(3, "ask", "user", "Forget my address."))...)
	hidden := wantFacts(t, e, memory.FactQuery{Status: memory.FactHidden}, "My address is 4 Alder Row.")[0]
	p := must(e.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{hidden.ID}, DryRun: true}))(t)
	wantLists(t, [][]string{{"ask"}, {"aside"}}, [][]string{{hidden.HiddenBy}, p.Echoes})
}

// ownFacts returns every fact of user u, as its own project sees it.
func ownFacts(t *testing.T, e *engine.Engine) (facts []memory.Fact) {
	for _, project := range []string{"", "a", "b"} {
		facts = append(facts, each.Where(factsOf(t, e, memory.FactQuery{Project: project, History: true}), func(f memory.Fact) bool {
			return f.Project == project && onFact(t, e.Fact, f).ID == f.ID
		})...)
	}
	return facts
}

func TestAPreviewForetellsTheErasureAndChangesNothing(t *testing.T) {
	ids := func(facts []memory.Fact) []string {
		return each.Distinct(each.Map(facts, func(f memory.Fact) string { return f.ID }))
	}
	var duplicates, echoes, gone, reopened int
	for seed := range uint64(3) {
		t.Log("seed", seed)
		random, e := rand.New(rand.NewPCG(seed, 19)), enginetest.NewPlain(t)
		var history []memory.Message
		for _, m := range tangledHistory(random) {
			m.User = "u"
			if history = append(history, m); random.IntN(3) == 0 {
				m.ID, m.Role, m.Origin, m.Speaker, m.Text = m.ID+" noted", memory.RoleAssistant, "", "", "Noted: "+m.Text
				history = append(history, m)
			}
		}
		enginetest.Remember(t, e, history...)
		messages := func() []string {
			return each.Map(must(e.List(t.Context(), memory.Listing{User: "u"}))(t).Items, func(m memory.Episode) string { return m.ID })
		}
		for step := range 6 {
			if step == 2 {
				sleepLongAfter(t, e)
			}
			factsBefore, messagesBefore, exported := ownFacts(t, e), messages(), exportOf(t, e, "u")
			erasure := memory.Erasure{User: "u", Copies: random.IntN(2) == 0, DryRun: true, IDs: []string{
				history[random.IntN(len(history))].ID, factsBefore[random.IntN(len(factsBefore))].ID,
			}}
			preview := must(e.Forget(t.Context(), erasure))(t)
			if diff := cmp.Diff(exported, exportOf(t, e, "u")) + cmp.Diff(factsBefore, ownFacts(t, e)); diff != "" {
				t.Fatalf("a dry run changed:\n%s", diff)
			}
			erasure.DryRun = false
			erased := must(e.Forget(t.Context(), erasure))(t)
			if diff := cmp.Diff(preview, erased, cmpopts.IgnoreFields(erased, "DryRun", "Facts")); diff != "" || erased.Facts != nil {
				t.Fatalf("(-preview +erasure):\n%s", diff)
			}

			factsAfter, left := ownFacts(t, e), each.Set(messages())
			unsaid := func(f memory.Fact) bool {
				return !slices.ContainsFunc(f.Sources, func(id string) bool { return left[id] })
			}
			// newlyCurrent reports whether f holds, though nothing that held on the other side has its words from one of its messages.
			newlyCurrent := func(other []memory.Fact) func(memory.Fact) bool {
				return func(f memory.Fact) bool {
					return f.Status == memory.FactCurrent && !unsaid(f) && !slices.ContainsFunc(other, func(o memory.Fact) bool {
						return o.Status == memory.FactCurrent && o.Attribute == f.Attribute && slices.ContainsFunc(o.Sources, func(id string) bool { return slices.Contains(f.Sources, id) })
					})
				}
			}
			wantLists(t, [][]string{each.Where(messagesBefore, func(id string) bool { return !left[id] }), ids(each.Where(factsBefore, unsaid))},
				[][]string{preview.Messages, ids(preview.Facts)})
			for _, f := range each.Where(factsAfter, newlyCurrent(factsBefore)) {
				if !slices.Contains(ids(slices.Concat(preview.Reopened, preview.Remaining)), f.ID) {
					t.Errorf("%+v holds again, unannounced by %+v", f, preview)
				}
			}
			for _, f := range slices.Concat(preview.Remaining, preview.Reopened, preview.Closed) {
				if diff := cmp.Diff(f, onFact(t, e.Fact, f)); diff != "" {
					t.Errorf("(-foretold +stored):\n%s", diff)
				}
			}
			duplicates, echoes, gone, reopened = duplicates+len(preview.Duplicates), echoes+len(preview.Echoes), gone+len(preview.Facts), reopened+len(preview.Reopened)
		}
		wantHealthy(t, e)
	}
	if min(duplicates, echoes, gone, reopened) < 5 {
		t.Errorf("the histories are too plain: %d duplicates, %d echoes, %d facts gone and %d reopened", duplicates, echoes, gone, reopened)
	}
}
