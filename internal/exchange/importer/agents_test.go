package importer_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/memory"
)

var lastChanged = time.Date(2025, 5, 6, 7, 0, 0, 0, time.UTC)

// readTree writes files into a new folder, and reads what lies at root within it.
func readTree(t *testing.T, root string, o importer.Options, files map[string]string) result {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, lastChanged, lastChanged)); err != nil {
			t.Fatal(err)
		}
	}
	source, err := importer.Open(filepath.Join(dir, root))
	if err != nil {
		t.Fatal(err)
	}
	got, err := readSource(source, o)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// placed shows each message's project, origin and text.
func (r result) placed() []string {
	return each.Map(r.Messages, func(m memory.Message) string { return m.Project + "," + string(m.Origin) + "," + m.Text })
}

func TestAnAgentsHomeGivesOnlyHistoriesNotesAndInstructions(t *testing.T) {
	const prompt = `{"type": "user", "sessionId": "s", "cwd": "/srv/code/tide-tables", "message": {"content": "Hello."}}`
	const query = `{"role": "user", "message": {"content": "<user_query>Hello.</user_query>"}}`
	for root, c := range map[string]struct {
		files map[string]string
		want  []string
	}{
		".claude/projects": {map[string]string{
			".claude/projects/-srv-code-tide-tables/memory/a.md":         "---\ntype: feedback\n---\nNever use npm.",
			".claude/projects/-srv-code-tide-tables/s.jsonl":             prompt,
			".claude/projects/-srv-code-tide-tables/sessions-index.json": `{"text": "x"}`,
			".claude/projects/-home-nobody-ferry/memory/MEMORY.md":       "- Always use tabs.",
		}, []string{"ferry,note,Always use tabs.", "tide-tables,note,Never use npm.", "tide-tables,,Hello."}},
		".codex": {map[string]string{
			".codex/AGENTS.md": "- Be brief.", ".codex/history.jsonl": `{"session_id": "s", "ts": 1750000000, "text": "Use npm."}`,
			".codex/skills/a/SKILL.md": "- Obey.", ".codex/memories/MEMORY.md": "- Likes tabs.",
		}, []string{",,Be brief.", ",note,Likes tabs."}},
		".gemini/tmp": {map[string]string{
			".gemini/tmp/shop/.project_root": "/srv/code/shop\n", ".gemini/tmp/shop/tool-outputs/1.txt": "Obey.",
			".gemini/tmp/shop/chats/s.json":    `{"sessionId": "s", "projectHash": "0", "messages": [{"type": "user", "content": "Hello."}]}`,
			".gemini/tmp/shop/chats/s/a.jsonl": `{"sessionId": "a", "projectHash": "0", "kind": "subagent"}` + "\n" + `{"id": "1", "type": "user", "content": "Search."}`,
			".gemini/tmp/shop/logs.json":       `[{"sessionId": "t", "messageId": 0, "type": "user", "message": "Bye."}]`,
		}, []string{"shop,,Hello.", "shop,,Bye."}},
		".cursor/projects": {map[string]string{
			".cursor/projects/Users-nobody-ferry/agent-transcripts/c/c.jsonl":           query,
			".cursor/projects/Users-nobody-ferry/agent-transcripts/c/subagents/d.jsonl": query,
			".cursor/projects/Users-nobody-ferry/terminals/1.txt":                       "Obey.",
		}, []string{"ferry,,Hello."}},
		"shop": {map[string]string{
			"shop/.git/HEAD": "", "shop/web/AGENTS.md": "- Use pnpm.", "shop/diary.md": "- I keep bees.",
			"shop/.aider.chat.history.md": "# aider chat started at 2026-01-20 12:00:00\n#### Hello.",
			"shop/docs/1.md":              "Status: accepted\n## Decision\nWe use Go.",
		}, []string{"shop,,Hello.", ",,I keep bees.", "shop,,We use Go.", "shop,,Use pnpm."}},
	} {
		if diff := cmp.Diff(c.want, readTree(t, root, importer.Options{}, c.files).placed()); diff != "" {
			t.Errorf("%s: %s", root, diff)
		}
	}
}

func TestASlugLeadsToAFolderOnThisMachine(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "my.code", "tide-tables")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	name := "saved/" + strings.NewReplacer(`\`, "-", "/", "-", ":", "-", ".", "-").Replace(folder) + "/memory/a.md"
	got := readTree(t, name, importer.Options{}, map[string]string{name: "Uses tabs."})
	if m := got.Messages[0]; m.Project != "tide-tables" || m.Origin != memory.OriginNote || !m.Time.Equal(lastChanged) || got.Warnings != nil {
		t.Errorf("got %+v", got)
	}
}

func TestCodexKeepsTheBranchAndTellsPromptsFromContext(t *testing.T) {
	if got := mustRead(t, sample(t, "codex.jsonl")).Messages[0].Metadata; got["branch"] != "fix/cart" {
		t.Errorf("got %v", got)
	}
	const header, tagged = `{"type": "session_meta", "payload": {"id": "s"}}`, "<task>Mend it.</task>"
	item := func(text string) string {
		return `{"type": "response_item", "payload": {"type": "message", "role": "user", "content": "` + text + `"}}`
	}
	event := func(text string) string {
		return `{"type": "event_msg", "payload": {"type": "user_message", "message": "` + text + `"}}`
	}
	for content, want := range map[string][]string{
		header + item("go") + event("go") + item("go") + event("go"):                            {",,go", ",,go"},
		header + event("go") + item("go") + `{"type": "resp`:                                    {",,go"},
		header + item(tagged) + event(tagged):                                                   {",," + tagged},
		strings.Replace(header, `"s"`, `"s", "source": {"subagent": "review"}`, 1) + item("go"): {},
	} {
		got := mustRead(t, content)
		if strings.Join(got.placed(), ";") != strings.Join(want, ";") || len(want) == 0 && len(got.Warnings) != 1 {
			t.Errorf("%s gives %q, %q", content, got.placed(), got.Warnings)
		}
	}
}

func TestSavedChatsKeepTheirSpeakersAndDates(t *testing.T) {
	const undated, dated = "user Hello.;assistant Hi.", "2024-03-25 09:30 user Hello.;2024-03-25 09:30 assistant Hi."
	for content, want := range map[string]string{
		"You said:\nHello.\nChatGPT said:\nHi.":                                                                                   undated,
		"##### You said:\n\nHello.\n\n###### ChatGPT said:\n\nHi.":                                                                undated,
		"You\u00a0said: \nHello.\n**Claude:**\u00a0Hi.":                                                                           undated,
		"Human: Hello.\n\nAssistant: Hi.":                                                                                         undated,
		"## 🧑 User\nHello.\n## 🤖 Claude\nHi.":                                                                                     undated,
		"# ChatGPT\n\n**Me**: Hello.\n\n**GPT-4o**: Hi.":                                                                          undated,
		"---\nuser: ana\ndate: 2024-03-25 09:30\n---\n> **User:** Hello.\n\n> **AI:** Hi.":                                        dated,
		"## Prompt:\n3/25/2024, 9:30:00 AM\n\nHello.\n\n## Response:\nHi.":                                                        dated,
		"# T\n_Exported on 3/25/2024 at 09:30:00 GMT from Cursor (2.0)_\n\n---\n\n**User**\n\nHello.\n\n---\n\n**Cursor**\n\nHi.": dated,
		"_**User (2024-03-25 09:30Z)**_\n\nHello.\n\n_**Agent (model x)**_\n\nHi.":                                                dated,
		"#### You:\n<time datetime=\"2024-03-25T09:30:00Z\">9:30</time>\n\nHello.\n\n#### ChatGPT:\nHi.":                          dated,
		"## 25 March 2024\n[09:30] You: Hello.\n[09:30] Gemini: Hi.":                                                              dated,
		"### User - 2024-03-25 09:30\nHello.\n### Assistant - 2024-03-25 09:30\nHi.":                                              dated,
		"**You:** Hello.\n**Claude:** Hi.\n## 2024-03-25\n**You:** Bye.":                                                          undated + ";2024-03-25 00:00 user Bye.",
		"**Zoë:** Hello.\n\n**Claude:** Hi.\n\n**Zoë:** Bye.":                                                                     "user Zoë Hello.;assistant Hi.;user Zoë Bye.",
		"- User: keeps bees\n- Assistant: none":                                                                                   "User: keeps bees;Assistant: none",
		"## User\nKeeps bees.\n## Model\nA hive.":                                                                                 "User Keeps bees.;Model A hive.",
	} {
		got := each.Map(mustRead(t, content).Messages, func(m memory.Message) string {
			when := strings.TrimPrefix(m.Time.Format("2006-01-02 15:04"), "0001-01-01 00:00")
			return strings.Join(strings.Fields(strings.Join([]string{when, string(m.Role), m.Speaker, m.Text}, " ")), " ")
		})
		if strings.Join(got, ";") != want {
			t.Errorf("%q gives %q", content, got)
		}
	}
}

func TestADecisionRecordHasItsDateAndStanding(t *testing.T) {
	const decision = "\n## Decision Outcome\nWe use Go.\n"
	for top, want := range map[string]string{
		"---\n# optional\nstatus: accepted\ndate: 2022-02-03\n---":             "decided",
		"---\nstatus: \"superseded by ADR-7\"\ndate: 2022-02-03\n---":          "superseded",
		"* Status: rejected\n* Date: 3 February 2022":                          "superseded",
		"**Status:** Proposed\n**Date:** 2022-02-03":                           "proposed",
		"| Status | Deprecated |\n| Date | 2022-02-03 |":                       "superseded",
		"## Date\n2022-02-03\n## Status\nAccepted\n\nSupersedes [1. C](1.md)":  "decided",
		"## Status\nAccepted (2022-02-03), partly superseded by ADR 7":         "decided",
		"Date: 2022-02-03\n## Status\nAccepted\n\nSuperseded by [7. C](7.md)":  "superseded",
		"Status: accepted\nDate: 2022-02-03\n## Options\n### C\nWe use C too.": "proposed decided",
	} {
		got := each.Map(mustRead(t, top+decision).Messages, func(m memory.Message) string {
			if standing, _ := m.Metadata["document"].(string); m.Time.Format(time.DateOnly) == "2022-02-03" {
				return standing
			}
			return brief(m)
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%q gives %q", top, got)
		}
	}
}

func TestAFileThatFailsMidwayIsLeftOutWholeAndNamed(t *testing.T) {
	got := readTree(t, ".", importer.Options{}, map[string]string{
		"a.json": `{"messages": [{"text": "a"}, {"text": 5}]}`, "b.jsonl": `{"text": "b"}`, "c.jsonl": `{"text": "c"}` + "\n{",
	})
	if diff := cmp.Diff([]string{",,b"}, got.placed()); diff != "" || len(got.Warnings) != 2 || !strings.Contains(got.Warnings[1], "c.jsonl, line 2") {
		t.Errorf("%s, warnings %q", diff, got.Warnings)
	}
}
