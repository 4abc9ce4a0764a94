package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func currentFacts(t *testing.T, e *engine.Engine) (texts string) {
	t.Helper()
	for _, fact := range must(e.Facts(t.Context(), memory.FactQuery{User: "u"}))(t).Items {
		texts += fact.Text + "|"
	}
	return texts
}

func TestADocumentsLinesNeverReplaceEachOther(t *testing.T) {
	const first, second = "- I live in Tartu.\n", "- I moved to Ghent.\n"
	for name, c := range map[string]struct {
		files []string
		want  int
	}{
		"undated":      {[]string{"# Me\n" + first + second}, 2},
		"dated":        {[]string{"---\ndate: 2024-01-01\n---\n" + first + second}, 2},
		"grown":        {[]string{"# Me\n" + first, "# Me\n" + first + second}, 2},
		"diary":        {[]string{"# 2024-01-01\n" + first + "# 2024-06-01\n" + second}, 1},
		"another file": {[]string{"# Me\n" + first, "# News\n" + second}, 1},
	} {
		e := enginetest.New(t)
		for _, file := range c.files {
			importText(t, e, file, memory.Import{User: "u"})
		}
		if got := currentFacts(t, e); strings.Count(got, "|") != c.want {
			t.Errorf("%s: the facts are %q, want %d", name, got, c.want)
		}
	}
}

func TestADecisionRecordHoldsOnlyWhileAccepted(t *testing.T) {
	e := enginetest.New(t)
	for _, status := range []string{"Proposed", "Accepted", "Superseded by ADR 7"} {
		importText(t, e, "# Menu\nDate: 2022-02-03\n## Status\n"+status+"\n## Decision\nWe will keep the menu in YAML.", memory.Import{User: "u"})
		block := enginetest.Ask(t, e, memory.Query{User: "u", Text: "Where do we keep the menu?"}).Prompt
		if facts := currentFacts(t, e); (facts != "") != (status == "Accepted") || strings.Count(block, "YAML") != 1 ||
			strings.Contains(block, "[outdated") != strings.HasPrefix(status, "Superseded") {
			t.Errorf("%s: the facts are %q, and the block is\n%s", status, facts, block)
		}
	}
}

func TestARepositorysInstructionsLastAndStayInIt(t *testing.T) {
	dir, e := filepath.Join(t.TempDir(), "shop"), enginetest.New(t)
	lines := "- Only touch files that you changed in this session.\n- I prefer short answers.\n"
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, ".git"), 0o700), os.WriteFile(filepath.Join(dir, "AGENTS.md"), []byte(lines), 0o600)); err != nil {
		t.Fatal(err)
	}
	must(e.ImportPath(t.Context(), dir, memory.Import{User: "u"}))(t)
	rules := must(e.Facts(t.Context(), memory.FactQuery{User: "u", Project: "shop", Kind: memory.FactRule, AsOf: e.Now().AddDate(1, 0, 0)}))(t).Items
	if elsewhere := currentFacts(t, e); len(rules) != 2 || elsewhere != "" {
		t.Errorf("the rules are %+v, and elsewhere %q", rules, elsewhere)
	}
}

func TestABrokenFileCostsItsFolderNothingElse(t *testing.T) {
	dir, e := t.TempDir(), enginetest.NewPlain(t)
	for name, content := range map[string]string{"a.jsonl": `{"text": "a"} {"text": "a", "role": "button"}`, "b.jsonl": `{"text": "b"}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, dry := range []bool{true, false} {
		got := must(e.ImportPath(t.Context(), dir, memory.Import{User: "u", DryRun: dry}))(t)
		if got.Added != 1 || got.Skipped != 1 || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "a.jsonl, line 1: role") {
			t.Errorf("got %+v", got)
		}
	}
}
