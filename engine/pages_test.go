package engine_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// savePages writes the user u's pages to a new folder, replacing each old text by the new one after it.
func savePages(t *testing.T, e *engine.Engine, edits ...string) (dir string) {
	t.Helper()
	files, err := e.ExportMarkdown(t.Context(), memory.Owner{User: "u"})
	dir = t.TempDir()
	for name, content := range files {
		for i := 0; i < len(edits); i += 2 {
			content = regexp.MustCompile(edits[i]).ReplaceAll(content, []byte(edits[i+1]))
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content, 0o600)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// pageLines returns the headings and items of the user u's pages, without ids.
func pageLines(t *testing.T, e *engine.Engine, names ...string) (lines []string) {
	t.Helper()
	files, err := e.ExportMarkdown(t.Context(), memory.Owner{User: "u"})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		for _, match := range regexp.MustCompile(`(?m)^((?:##|-|1\.) .*?)(?: <!-- \S+ -->)?$`).FindAllSubmatch(files[name+".md"], -1) {
			lines = append(lines, string(match[1]))
		}
	}
	return lines
}

func importPages(t *testing.T, e *engine.Engine, dir string, added, corrected int) memory.Imported {
	t.Helper()
	got, err := e.ImportPath(t.Context(), dir, memory.Import{})
	if err != nil || got.Added != added || got.Corrected != corrected {
		t.Fatalf("got %+v, %v, want %d added and %d corrected", got, err, added, corrected)
	}
	return got
}

func TestEditsToMarkdownAreAppliedOnce(t *testing.T) {
	clock := enginetest.NewClock(exportDay)
	e := openOn(t, clock)
	liveALife(t, e, clock)
	importPages(t, e, savePages(t, e), 0, 0)

	dir := savePages(t, e,
		"Ghent", "Bruges",
		`- I keep bees\..*\n`, "",
		`(- I'm severely.*\n)`, "$1- I get hives from latex.\n",
		`1\. (?i:build the binaries)`, "1. sign the tag (optional)\n$0",
	)
	// What arrives after the export is not in the pages, and was not deleted from them.
	enginetest.Remember(t, e, memory.Message{User: "u", Text: "I work as a glazier."})
	clock.Advance(time.Minute)
	importPages(t, e, dir, 1, 3)
	importPages(t, e, dir, 0, 0)
	want := []string{
		"## Facts", "- My kiln fires at cone 9.", "- I work as a glazier.", "- I live in Bruges.",
		"## Preferences", "- I love jazz.",
		"## Safety", "- I'm severely allergic to peanuts.", "- I get hives from latex.",
		`## Instructions, in project "shop"`, "- Always use pnpm.",
		"## publish a release", "1. tag the commit", "1. sign the tag (optional)", "1. build the binaries", "1. upload them",
	}
	if diff := cmp.Diff(want, pageLines(t, e, "profile", "rules", "procedures")); diff != "" {
		t.Error(diff)
	}
	if old, next := factSaying(t, e, "u", "Ghent"), factSaying(t, e, "u", "Bruges"); old.ReplacedBy != next.ID {
		t.Errorf("the edit is no correction of %+v", old)
	}

	elsewhere := openOn(t, clock)
	importPages(t, elsewhere, savePages(t, e), 8, 0)
	if diff := cmp.Diff(want[6:], pageLines(t, elsewhere, "rules", "procedures"), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("in an empty store: %s", diff)
	}
}

func TestStalePagesUndoNothing(t *testing.T) {
	clock := enginetest.NewClock(exportDay)
	e := openOn(t, clock)
	liveALife(t, e, clock)
	dir := savePages(t, e)
	succeeds(t)(e.Forget(t.Context(), memory.Erasure{User: "u", IDs: []string{factSaying(t, e, "u", "bees").ID}}))
	succeeds(t)(e.CorrectFact(t.Context(), memory.FactCorrection{Item: memory.Item{User: "u", ID: factSaying(t, e, "u", "Ghent").ID}, Text: "I live in Oslo."}))
	if got := importPages(t, e, dir, 0, 0); got.Skipped != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestABadEditNamesItsLineAndChangesNothing(t *testing.T) {
	clock := enginetest.NewClock(exportDay)
	e := openOn(t, clock)
	liveALife(t, e, clock)
	for want, edit := range map[string][]string{
		"rules.md, line 12: text: it has":              {"peanuts", strings.Repeat("x", 3000)},
		"procedures.md, line 10: steps: this does not": {`1\. (?i:build|upload).*\n`, ""},
	} {
		_, err := e.ImportPath(t.Context(), savePages(t, e, append(edit, "Ghent", "Bruges")...), memory.Import{})
		if err == nil || !strings.Contains(err.Error(), want) || factSaying(t, e, "u", "Ghent").Status != memory.FactCurrent {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEditingASummaryCorrectsTheMessageThatItQuotes(t *testing.T) {
	e := openOn(t, enginetest.NewClock(exportDay))
	sleepOnAYear(t, e)
	quotation := pageLines(t, e, "summaries")[1]
	dir := savePages(t, e, regexp.QuoteMeta(quotation), "$0 Marzipan too.")
	if got, err := e.ImportPath(t.Context(), dir, memory.Import{}); err != nil || got.Corrected == 0 || got.Added+got.Skipped > 0 {
		t.Fatalf("got %+v, %v", got, err)
	}
	importPages(t, e, dir, 0, 0)
	found, _ := searchPage(t, e, memory.Search{Pattern: "Marzipan", Layer: memory.LayerEpisodic})
	if found.Total == 0 {
		t.Fatal("no message has the new words")
	}
	// A quotation that is a fact was edited on that page too, which adds a message.
	corrected := func(hit memory.Hit) bool {
		history, err := e.History(t.Context(), memory.Item{User: "u", ID: hit.ID})
		return err == nil && len(history.Items) == 2 && strings.Contains(history.Items[1].Text, quotation[2:]+" Marzipan too.")
	}
	if !slices.ContainsFunc(found.Groups, func(g memory.Group) bool { return slices.ContainsFunc(g.Items, corrected) }) {
		t.Errorf("none of %+v was corrected", found)
	}
}
