package bench

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/llm/llmtest"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
)

var update = flag.Bool("update", false, "rewrite testdata/figures.txt")

func evaluate(t *testing.T, set *Set, o Options) *Report {
	t.Helper()
	cfg := enginetest.Embedded(t)
	cfg.LLM, cfg.Reader = o.Engine.LLM, o.Engine.Reader
	o.Engine = cfg
	report, err := Evaluate(t.Context(), set, o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// TestGoldenFigures puts any change in ranking, packing or sleep into the diff.
// Its embedder hashes words and its reader is plain, so every CPU gives the same figures, which say nothing of the real model.
func TestGoldenFigures(t *testing.T) {
	report := evaluate(t, generate(t, Plan{Messages: 1000, Seed: 1}), Options{Engine: engine.Config{Reader: "plain"}})
	got := fmt.Sprintf("compression %.1f\n", report.Store.Compression)
	for _, row := range report.Rows {
		got += fmt.Sprintf("%-19s", row.System)
		for _, name := range figureNames {
			if f, ok := row.Figures[name]; ok {
				got += fmt.Sprintf("  %s %3.0f", name, f.Mean)
			}
		}
		got += "\n"
	}
	const path = "testdata/figures.txt"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(strings.ReplaceAll(string(want), "\r", ""), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("the figures moved; if that is meant, run `go test ./bench -run Golden -update`\n%s", diff)
	}
}

func TestAnswersAreWrittenAndJudgedUnderTheCap(t *testing.T) {
	// The stand-in answers with its block, and finds that right if it holds the reference.
	server := llmtest.New(t, func(r llmtest.Request) (int, string) {
		var in map[string]string
		if err := json.Unmarshal([]byte(r.Input), &in); err != nil {
			t.Error(err)
		}
		if in["reference"] == "" {
			return http.StatusOK, "From " + in["memory"]
		}
		return http.StatusOK, fmt.Sprintf(`{"correct": %v}`, strings.Contains(in["answer"], in["reference"]))
	})
	var blocks bytes.Buffer
	set := generate(t, Plan{Messages: 100, Seed: 1})
	report := evaluate(t, set, Options{NoAblations: true, Blocks: &blocks, Engine: engine.Config{LLM: engine.LLM{URL: server.URL, Model: "m", MaxCalls: 35}}})
	if g := report.Grading; server.Requests.Load() != 30 || g.Calls != 30 || g.InputTokens != 30*llmtest.InputTokens {
		t.Errorf("%d requests; %+v", server.Requests.Load(), g)
	}
	papers, graded := 0, 0
	for decoder := json.NewDecoder(&blocks); decoder.More(); papers++ {
		var p paper
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		if score, ok := p.Scores["correct"]; ok {
			if graded++; (score == 1) != strings.Contains(p.Block, p.Asked.Answer) {
				t.Errorf("%+v is misjudged", p)
			}
		}
	}
	if papers != 5*len(set.Questions) || graded != 15 || report.Rows[0].Figures["correct"].N != 3 {
		t.Errorf("%d blocks, %d graded; %+v", papers, graded, report.Rows[0].Figures)
	}
}

func TestHeldOutUsersAreRankedByOtherWeights(t *testing.T) {
	folds, err := rank.Folds()
	if err != nil || len(folds) == 0 {
		t.Fatalf("%d folds, %v", len(folds), err)
	}
	set, user := smallSet(), folds[1].Users[0]
	for i := range set.Messages {
		set.Messages[i].User = user
	}
	for _, heldOut := range []bool{false, true} {
		x, err := newExam(set, Options{HeldOut: heldOut})
		if err != nil {
			t.Fatal(err)
		}
		if cmp.Equal(x.heldOut[user], folds[1].Model) != heldOut || (x.report.FittedUsers == 0) != heldOut {
			t.Errorf("held out %v: %d fitted users", heldOut, x.report.FittedUsers)
		}
	}
}

func TestThePageKeepsLabelsAsText(t *testing.T) {
	set := generate(t, Plan{Messages: 100})
	set.Name, set.Questions[0].Kind = "<script>a</script>", "<img src=x>"
	var page strings.Builder
	if err := WriteHTML(&page, evaluate(t, set, Options{NoAblations: true})); err != nil {
		t.Fatal(err)
	}
	for text, wanted := range map[string]bool{"&lt;img src=x&gt;": true, "vector search": true, "<script": false, "<img": false, "://": false, "ZgotmplZ": false} {
		if strings.Contains(page.String(), text) != wanted {
			t.Errorf("the page holds %q: %v", text, !wanted)
		}
	}
}
