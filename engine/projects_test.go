package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func projectRef(name string) memory.ProjectRef { return memory.ProjectRef{User: "u", Project: name} }

func wantProjects(t *testing.T, e *engine.Engine, want ...string) {
	t.Helper()
	page, err := e.Projects(t.Context(), memory.Owner{User: "u"})
	got := each.Map(page.Items, func(p memory.Project) string {
		return fmt.Sprint(p.Name, " ", p.Messages, " ", p.Excluded, " ", p.Folders)
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the projects are %q, %v; want %q", got, err, want)
	}
}

// wantIn checks that neither the block nor the evidence for a question in a project holds absent, and that the block holds want.
func wantIn(t *testing.T, e *engine.Engine, project, question, want, absent string) {
	t.Helper()
	answer := enginetest.Ask(t, e, memory.Query{User: "u", Project: project, Text: question, Profile: true})
	if !strings.Contains(answer.Prompt, want) || strings.Contains(fmt.Sprint(answer), absent) {
		t.Errorf("%q in %q: want %q and no %q in %+v", question, project, want, absent, answer)
	}
}

func TestSomeRulesLeaveTheirProjectButTakeNothingAlong(t *testing.T) {
	k := newTalk(t)
	k.tell(memory.Message{Project: "kiln", Text: "{{convention always: Use [[tabs]].}} The vault is in Ghent. " +
		"{{conduct never everywhere: In every repo, never [[force-push]].}} {{allergy safety: I react to [[latex]].}}"})
	for _, project := range []string{"loom", ""} {
		wantIn(t, k.Engine, project, "Where is the vault?", "never force-push", "Ghent")
		wantIn(t, k.Engine, project, "Should I use spaces?", "I react to latex.", "tabs")
	}
	wantIn(t, k.Engine, "kiln", "Hello", "Use tabs.", "\x00")
}

func TestAQuestionLooksInTheProjectThatItNames(t *testing.T) {
	k := newTalk(t)
	k.tell(memory.Message{Project: "kiln", Text: "{{convention always: Indent with [[tabs]].}}"})
	k.tell(memory.Message{Project: "kiln", Role: memory.RoleAssistant, Text: "Thumbnails were slow for want of an index."})
	k.tell(memory.Message{Project: "loom", Text: "Thumbnails are slow here too."})
	const question = "Why were thumbnails slow in Kiln?"
	wantIn(t, k.Engine, "loom", question, `assistant, in project "kiln": Thumbnails were slow`, "needs and requests")
	wantIn(t, k.Engine, "loom", question, "slow here too", "\x00")
	wantIn(t, k.Engine, "loom", "Why were thumbnails slow in src/kiln/a.go and kiln-tools?", "", "index")
	succeeds(t)(k.ExcludeProject(t.Context(), memory.Exclusion{ProjectRef: projectRef("kiln"), Excluded: new(true)}))
	wantIn(t, k.Engine, "loom", question, "", "index")
}

func TestRenamingAndMergingProjects(t *testing.T) {
	k := newTalk(t)
	ctx, ok := t.Context(), succeeds(t)
	ok(k.ProjectAt(ctx, "u", "/srv/no/kiln"))
	k.tell(memory.Message{Project: "kiln", Text: "{{home: I live in [[Tartu]].}}"})
	k.tell(memory.Message{Project: "loom", Text: "{{home changes: I live in [[Ghent]] now.}}"})
	wantIn(t, k.Engine, "kiln", "Where do I live?", "Tartu", "Ghent")

	if _, err := k.RenameProject(ctx, memory.ProjectMove{ProjectRef: projectRef("kiln"), To: "loom"}); !errors.Is(err, memory.ErrConflict) {
		t.Errorf("renaming to a taken name gave %v", err)
	}
	ok(k.RenameProject(ctx, memory.ProjectMove{ProjectRef: projectRef("kiln"), To: "oven"}))
	wantIn(t, k.Engine, "oven", "Where do I live?", "Tartu", "Ghent")
	wantIn(t, k.Engine, "kiln", "Where do I live?", "", "Tartu")
	if name, err := k.ProjectAt(ctx, "u", "/srv/no/kiln/web"); name != "oven" || err != nil {
		t.Errorf("the folder leads to %q, %v", name, err)
	}

	ok(k.MergeProject(ctx, memory.ProjectMove{ProjectRef: projectRef("oven"), To: "loom"}))
	wantProjects(t, k.Engine, "loom 2 false [/srv/no/kiln]")
	facts, err := k.Facts(ctx, memory.FactQuery{User: "u", Project: "loom"})
	if err != nil || len(facts.Items) != 1 || facts.Items[0].Value != "Ghent" {
		t.Errorf("the merged facts are %+v, %v", facts.Items, err)
	}
	if checkup, err := k.Check(ctx); err != nil || !checkup.OK {
		t.Errorf("Check = %+v, %v", checkup, err)
	}
}

func TestExcludingAndForgettingAProject(t *testing.T) {
	e := enginetest.NewPlain(t)
	ctx, ok := t.Context(), succeeds(t)
	ok(e.ProjectAt(ctx, "u", "/srv/no/kiln"))
	enginetest.Remember(t, e, memory.Message{User: "u", Project: "kiln", Session: "s", Text: "The vault is in Ghent."}, memory.Message{User: "u", Project: "loom", Text: "Hello."})
	ok(e.UpdateSession(ctx, memory.SessionChange{SessionRef: memory.SessionRef{User: "u", Session: "s"}, Note: "Go to Ghent."}))
	ok(e.Checkpoint(ctx, memory.SessionRef{User: "u", Session: "s"}))
	ok(e.ExcludeProject(ctx, memory.Exclusion{ProjectRef: projectRef("kiln"), Excluded: new(true)}))

	receipt, err := e.Remember(ctx, memory.Message{User: "u", Project: "kiln", Text: "More."}, memory.Message{User: "u", Project: "Loom", Text: "More."})
	if warned := strings.Join(receipt.Warnings, ";"); err != nil || receipt.Added != 1 || receipt.Skipped != 1 || !strings.Contains(warned, "excluded") || !strings.Contains(warned, "only in case") {
		t.Errorf("got %+v, %v", receipt, err)
	}
	if note, err := e.TakeNote(ctx, memory.Note{User: "u", Project: "kiln", Scope: memory.ReachEverywhere, Text: "More."}); err != nil || note.Added != 0 {
		t.Errorf("a note gave %+v, %v", note, err)
	}
	wantIn(t, e, "kiln", "Where is the vault?", "", "Ghent")
	if traces, err := e.Traces(ctx, memory.Owner{User: "u"}); err != nil || len(traces.Items) > 0 {
		t.Errorf("the query left %+v, %v", traces, err)
	}

	if erased, err := e.ForgetProject(ctx, projectRef("kiln")); err != nil || erased.Erased != 1 {
		t.Errorf("got %+v, %v", erased, err)
	}
	exported, other := exportOf(t, e, "u"), enginetest.NewPlain(t)
	if strings.Contains(exported, "Ghent") {
		t.Errorf("some is left:\n%s", exported)
	}
	ok(other.Import(ctx, strings.NewReader(exported), memory.Import{}))
	wantProjects(t, other, "Loom 1 false []", "kiln 0 true [/srv/no/kiln]", "loom 1 false []")
	ok(other.ExcludeProject(ctx, memory.Exclusion{ProjectRef: projectRef("kiln"), Excluded: new(false)}))
	ok(other.ForgetProject(ctx, projectRef("kiln")))
	wantProjects(t, other, "Loom 1 false []", "loom 1 false []")
}

func TestDeletedFoldersGoByTheirNames(t *testing.T) {
	e := enginetest.NewPlain(t)
	bring := func(folders ...string) []string {
		var lines string
		for _, folder := range folders {
			lines += fmt.Sprintf(`{"type": "user", "sessionId": %q, "cwd": %[1]q, "gitBranch": "main", "message": {"content": "Hello."}}`+"\n", folder)
		}
		imported, err := e.Import(t.Context(), strings.NewReader(lines), memory.Import{User: "u"})
		succeeds(t)(nil, err)
		return imported.Warnings
	}
	if warnings := bring("/no/acme/api/.worktrees/1", "/no/acme/api/docs", "/no/copy/api"); len(warnings) != 1 {
		t.Errorf("the warnings are %q", warnings)
	}
	succeeds(t)(e.RenameProject(t.Context(), memory.ProjectMove{ProjectRef: projectRef("api"), To: "acme"}))
	if warnings := bring("/no/birch/api", "/no/copy/api/web"); warnings != nil {
		t.Errorf("the warnings are %q", warnings)
	}
	wantProjects(t, e, "acme 4 false [/no/acme/api /no/copy/api]", "api 1 false [/no/birch/api]")
}

func TestPrivateTextIsNeverStored(t *testing.T) {
	const hidden = "<Private>hush\n\n<private>hush</private> hush</private>"
	for _, off := range []bool{false, true} {
		cfg := enginetest.Config(t)
		cfg.Reader, cfg.Redaction.Off = "plain", off
		e, ok := enginetest.Open(t, cfg), succeeds(t)
		enginetest.Remember(t, e,
			memory.Message{User: "u", Text: "One" + hidden + ".", Metadata: map[string]any{"a": []any{hidden}}},
			memory.Message{User: "u", Text: hidden}, memory.Message{User: "u", Text: "Two `<private>` tags.<private>hush"})
		ok(e.Import(t.Context(), strings.NewReader("# Notes\n\nThree.\n\n"+hidden+"\n\nFour.\n"), memory.Import{User: "u"}))
		ok(e.UpdateSession(t.Context(), memory.SessionChange{SessionRef: memory.SessionRef{User: "u", Session: "s"}, Note: "Five" + hidden}))
		if _, err := e.AssertFact(t.Context(), memory.Assertion{User: "u", Text: hidden}); !strings.Contains(fmt.Sprint(err), "private") {
			t.Errorf("a fact that is all private gave %v", err)
		}
		enginetest.Ask(t, e, memory.Query{User: "u", Text: hidden})
		traces, err := e.Traces(t.Context(), memory.Owner{User: "u"})
		if all := exportOf(t, e, "u") + fmt.Sprint(traces); err != nil || strings.Contains(all, "hush") {
			t.Errorf("it is in %s, %v", all, err)
		}
		page, err := e.List(t.Context(), memory.Listing{User: "u"})
		ok(nil, err)
		if diff := cmp.Diff([]string{"One.", "Two `<private>` tags.", "Notes\n\nThree.", "Four."}, each.Map(page.Items, func(m memory.Episode) string { return m.Text })); diff != "" {
			t.Error(diff)
		}
	}
}
