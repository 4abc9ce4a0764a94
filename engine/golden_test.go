package engine_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

var goldenNow = time.Date(2024, time.December, 4, 9, 0, 0, 0, time.UTC)

// TestGolden pins what the real model makes of two histories, before and after a sleep.
// It runs in float32 and records no scores or warrants, so that every CPU gives the same files.
func TestGolden(t *testing.T) {
	embedtest.Local(t)
	set := must(bench.Generate(bench.Plan{Messages: 160}))(t)
	var asked []memory.Query
	for _, q := range set.Questions {
		asked = append(asked, q.Query())
	}
	t.Run("generated", func(t *testing.T) { pinHistory(t, "generated", set.Messages, asked) })
	t.Run("written", func(t *testing.T) {
		messages, queries := writtenHistory(t)
		pinHistory(t, "written", messages, queries)
	})
}

func pinHistory(t *testing.T, name string, messages []memory.Message, queries []memory.Query) {
	cfg := enginetest.Embedded(t)
	cfg.Embedder, cfg.Embedding = nil, engine.Embedding{Provider: "local", Precision: "fp32"}
	cfg.Clock = enginetest.NewClock(goldenNow).Now
	e, user := enginetest.Open(t, cfg), messages[0].User
	enginetest.Remember(t, e, messages...)
	wantGolden(t, name+"_awake.txt", describeMemory(t, e, user, queries))
	report := must(e.Consolidate(t.Context(), memory.SleepRequest{User: user, Now: goldenNow}))(t)
	wantGolden(t, name+"_slept.txt", fmt.Sprintf("== sleep\n%+v\ncontract %+v\n\n", report.SleepCounts, report.Contract)+describeMemory(t, e, user, queries))
}

func writtenHistory(t *testing.T) (messages []memory.Message, queries []memory.Query) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/golden/history.txt"))(t))) {
		fields := strings.Split(strings.TrimSpace(strings.TrimPrefix(line, "?")), " | ")
		switch text := fields[len(fields)-1]; line[0] {
		case '#', '\n':
		case '?':
			q := memory.Query{User: "ana", Text: text, Now: goldenNow}
			if len(fields) > 1 {
				q.AsOf = must(time.Parse("as of "+time.DateOnly, fields[0]))(t)
			}
			queries = append(queries, q)
		default:
			m := memory.Message{User: "ana", ID: fmt.Sprint("m", len(messages)+1), Session: fields[1], Text: text}
			m.Time = must(time.Parse("2006-01-02 15:04", fields[0]))(t)
			switch role := memory.Role(fields[2]); role {
			case memory.RoleTool:
				m.Role, m.Action, m.Outcome = role, text, "success"
			case memory.RoleUser, memory.RoleAssistant:
				m.Role = role
			default:
				m.Speaker = fields[2]
			}
			messages = append(messages, m)
		}
	}
	return messages, queries
}

// describeMemory names everything by its source messages, since other ids are random.
func describeMemory(t *testing.T, e *engine.Engine, user string, queries []memory.Query) string {
	var b strings.Builder
	b.WriteString("== facts\n")
	for _, f := range must(e.Facts(t.Context(), memory.FactQuery{User: user, History: true, Paging: memory.Paging{Limit: 500}}))(t).Items {
		fmt.Fprintf(&b, "%v %s %s of %s: %s\n", f.Sources, f.Status, strings.TrimSpace(string(f.Rule)+" "+string(f.Kind)), f.Subject, f.Text)
	}
	b.WriteString("\n== graph\n")
	graph, names := must(e.Graph(t.Context(), memory.GraphQuery{User: user}))(t), map[string]string{}
	for _, node := range graph.Nodes {
		names[node.ID] = node.Name
	}
	for _, edge := range graph.Edges {
		fmt.Fprintf(&b, "%v %s -%s-> %s\n", edge.Sources, names[edge.From], edge.Type, names[edge.To])
	}
	b.WriteString("\n== procedures\n")
	for _, p := range must(e.Procedures(t.Context(), memory.ProcedureQuery{User: user}))(t).Items {
		fmt.Fprintf(&b, "%v %s\n", p.Sources, p.Name)
		for _, step := range p.Steps {
			fmt.Fprintf(&b, "  %s, share %.2f, optional %t\n", step.Name, step.Share, step.Optional)
		}
	}
	b.WriteString("\n== summaries\n")
	for _, s := range must(e.Summaries(t.Context(), memory.Owner{User: user}))(t).Items {
		fmt.Fprintf(&b, "%v %s: %s\n", s.Sources, s.Title, s.Text)
	}
	for _, q := range queries {
		q.K, q.MaxChars = 5, 700
		answer := enginetest.Ask(t, e, q)
		fmt.Fprintf(&b, "\n== %s\n", q.Text)
		for i, item := range answer.Evidence {
			fmt.Fprintf(&b, "%d. %v %s%s\n", i+1, item.Sources, item.Layer, map[bool]string{true: ", outdated"}[item.Outdated])
		}
		if len(answer.Degraded) > 0 {
			t.Errorf("%q went without %v", q.Text, answer.Degraded)
		}
		b.WriteString(answer.Prompt + "\n")
	}
	return b.String()
}

func wantGolden(t *testing.T, name, got string) {
	t.Helper()
	path := "testdata/golden/" + name
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(strings.Split(string(must(os.ReadFile(path))(t)), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s differs (-kept +now). If that is meant, run go test ./engine -run Golden -update.\n%s", path, diff)
	}
}
