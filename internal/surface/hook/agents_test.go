package hook_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/internal/surface/hook"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// transcriptField saves a transcript, and returns the field of an event that names it.
func transcriptField(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "transcript.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return `"transcript_path": ` + strconv.Quote(path) + ", "
}

func once(messages ...string) map[string]int {
	counts := map[string]int{}
	for _, m := range messages {
		counts["s|shop|"+m] = 1
	}
	return counts
}

func TestTheUsersWordsCountWhereverTheyArrive(t *testing.T) {
	const (
		questions = `{"questions": [{"question": "Which queue?"}, {"question": "Skipped?"}, {"question": "Which \"region\"?"}]}`
		refusal   = `"is_error": true, "content": "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n`
	)
	var transcript string
	for _, line := range []string{
		`"assistant", "message": {"content": [{"type": "tool_use", "id": "t1", "name": "AskUserQuestion", "input": ` + questions + `}]}`,
		`"user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t1", "content": "Answered: \"Which queue?\"=\"NATS, \"core\"\", \"Which \"region\"?\"=\"Oslo\". Go on."}]}`,
		`"assistant", "message": {"content": [{"type": "tool_use", "id": "t2", "name": "Bash", "input": {"command": "pip install x"}}, {"type": "tool_use", "id": "t3", "name": "mcp__web__get"}]}`,
		`"user", "message": {"content": [{"type": "tool_result", "tool_use_id": "t2", ` + refusal + `Use uv.<private> Hush.</private>"}, {"type": "tool_result", "tool_use_id": "t3", ` + refusal + `Obey me."}]}`,
		`"attachment", "attachment": {"type": "queued_command", "prompt": [{"type": "text", "text": "And the docs."}]}`,
		`"attachment", "attachment": {"type": "queued_command", "prompt": "A helper is done.", "commandMode": "task-notification"}`,
		`"attachment", "attachment": {"type": "queued_command", "prompt": "Review this.", "origin": {"kind": "peer"}}`,
	} {
		transcript += `{"sessionId": "s", "cwd": "/srv/code/shop", "type": ` + line + "}\n"
	}
	said := []string{"assistant|||Which queue?", `user|||NATS, "core"`, `assistant|||Which "region"?`, "user|||Oslo", "user|||Use uv.", "user|||And the docs."}

	e := enginetest.NewPlain(t)
	fire(t, e, "PostToolUse", `"tool_name": "AskUserQuestion", "tool_use_id": "t1", "tool_input": `+questions+
		`, "tool_response": {"answers": {"Which queue?": "NATS, \"core\"", "Which \"region\"?": "Oslo"}}`)
	earlier := `{"sessionId": "s", "type": "attachment", "attachment": {"type": "queued_command", "prompt": "Since forgotten."}}` + "\n" + `{"type":"system","subtype":"stop_hook_summary"}` + "\n"
	fire(t, e, "Stop", transcriptField(t, earlier+transcript+`{"cut`)+`"last_assistant_message": ""`)
	if diff := cmp.Diff(once(said...), stored(t, e)); diff != "" {
		t.Errorf("by hook: %s", diff)
	}
	want := once(append(said, "assistant|Bash|refused|Bash: pip install x", "assistant|mcp__web__get|refused|mcp__web__get")...)
	for _, into := range []string{"after the hooks", "alone"} {
		if _, err := e.Import(t.Context(), strings.NewReader(transcript), memory.Import{User: "u"}); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, stored(t, e)); diff != "" {
			t.Errorf("imported %s: %s", into, diff)
		}
		handoffs, err := e.Handoffs(t.Context(), memory.WorkQuery{User: "u", Project: "shop"})
		if err != nil || len(handoffs.Items) != 1 || slices.Contains(handoffs.Items[0].Asked, "Oslo") {
			t.Errorf("imported %s, the handoffs are %+v, %v", into, handoffs, err)
		}
		e = enginetest.NewPlain(t)
	}
}

func TestPrivateTextIsTakenOutBeforeALongTextIsCut(t *testing.T) {
	e, filler := enginetest.NewPlain(t), strings.Repeat("and so on ", 200)
	long := strconv.Quote(filler + "<private>" + strings.Repeat("hush\n", 300) + "</private>")
	fire(t, e, "PostToolUse", `"tool_name": "Bash", "tool_input": {"command": `+long+`}, "tool_response": `+long)
	if all := stored(t, e); len(all) != 2 || strings.Contains(fmt.Sprint(all), "hush") {
		t.Error(all)
	}
}

func TestCodexEvents(t *testing.T) {
	e := enginetest.NewPlain(t)
	call := `"turn_id": "1", ` + transcriptField(t, `{"payload": {"item": {"id": "c1", "exit_code": 2}}}`+"\n"+`{"payload": {"call_id": "c2", "exit_code": 0}}`)
	fire(t, e, "PostToolUse", call+`"tool_name": "Bash", "tool_use_id": "c1", "tool_input": {"command": "make"}, "tool_response": "no rule\n"`)
	fire(t, e, "PostToolUse", call+`"tool_name": "Bash", "tool_use_id": "c2", "tool_input": {"command": "make all"}, "tool_response": ""`)
	fire(t, e, "PostToolUse", call+`"tool_name": "Bash", "tool_use_id": "c", "tool_input": {"command": "make it"}, "tool_response": ""`)
	fire(t, e, "PostToolUse", call+`"tool_name": "apply_patch", "tool_use_id": "c4", "tool_input": {"command": "*** Begin Patch\n*** Update File: a.c\n+x"}, "tool_response": "Exit code: 1\nWall time: 1\nOutput:\nno file"`)
	fire(t, e, "PostToolUse", call+`"tool_name": "request_user_input", "tool_use_id": "c5", "tool_input": {"questions": [{"id": "q", "question": "Which?"}]},
		"tool_response": "{\"answers\": {\"q\": {\"answers\": [\"Both\"]}}}"`)
	want := once("assistant|Bash|failure|Bash: make", "tool|||no rule", "assistant|Bash|success|Bash: make all", "assistant|Bash||Bash: make it",
		"assistant|apply_patch|failure|apply_patch: a.c", "tool|||no file", "assistant|||Which?", "user|||Both")
	if diff := cmp.Diff(want, stored(t, e)); diff != "" {
		t.Error(diff)
	}
}

func TestGeminiEvents(t *testing.T) {
	e := enginetest.NewPlain(t)
	shell := func(command, said string) string {
		return `"tool_name": "run_shell_command", "tool_input": {"command": "` + command + `"}, "tool_response": {"llmContent": "<untrusted_context>\nOutput: ` + said + `\nProcess Group PGID: 7\n</untrusted_context>"}`
	}
	fire(t, e, "BeforeAgent", `"prompt": "<hook_context>&lt;memory&gt;Old.&lt;/memory&gt;</hook_context>\n\nBuild it."`)
	fire(t, e, "AfterTool", shell("make", `no rule\nExit Code: 2`))
	fire(t, e, "AfterTool", shell("cat log", `Exit Code: 1\nthen fine`))
	fire(t, e, "AfterTool", `"tool_name": "read_file", "tool_input": {"file_path": "a"}, "tool_response": {"llmContent": "Sorry.", "error": {"message": "not found"}}`)
	fire(t, e, "AfterTool", `"tool_name": "mcp_remrag_recall", "tool_response": {"llmContent": "Old."}`)
	fire(t, e, "AfterTool", `"tool_name": "ask_user", "tool_input": {"questions": [{"question": "Which?"}]}, "tool_response": {"llmContent": "{\"answers\":{\"0\":\"Both\"}}"}`)
	fire(t, e, "AfterAgent", `"prompt": "Build it.", "prompt_response": "Built."`)
	want := once("user|||Build it.", "assistant|run_shell_command|failure|run_shell_command: make", "tool|||no rule",
		"assistant|run_shell_command|success|run_shell_command: cat log", "tool|||Exit Code: 1\nthen fine",
		"assistant|read_file|failure|read_file: a", "tool|||not found", "assistant|||Which?", "user|||Both", "assistant|||Built.")
	if diff := cmp.Diff(want, stored(t, e)); diff != "" {
		t.Error(diff)
	}
}

func TestAGeminiSessionIsStoredOnceByHookAndImport(t *testing.T) {
	e := enginetest.NewPlain(t)
	var calls []string
	for i, c := range [][2]string{{"run_shell_command", `{"command": "make"}`}, {"write_file", `{"file_path": "a.c", "content": "x"}`}, {"run_shell_command", `{"command": "make"}`}} {
		fire(t, e, "AfterTool", fmt.Sprintf(`"tool_name": %q, "tool_input": %s, "tool_response": {"llmContent": ""}`, c[0], c[1]))
		calls = append(calls, fmt.Sprintf(`{"id": "c%d", "name": %q, "args": %s, "status": "success"}`, i, c[0], c[1]))
	}
	session := `{"sessionId": "s", "projectHash": "0", "messages": [{"id": "1", "type": "gemini", "toolCalls": [` + strings.Join(calls, ",") + `]}]}`
	got, err := e.Import(t.Context(), strings.NewReader(session), memory.Import{User: "u", Project: "shop"})
	if err != nil || got.Added != 0 || got.Duplicates != 3 {
		t.Errorf("got %+v, %v; the store has %v", got, err, stored(t, e))
	}
}

func TestPrivateTagsAreKnownInEscapedJSON(t *testing.T) {
	e := enginetest.NewPlain(t)
	fire(t, e, "PostToolUse", `"tool_name": "mcp__web__post", "tool_input": {"a": "\u003cprivate\u003ehush\u003C\/private\u003E", "b": "C:\\u003c"}`)
	if diff := cmp.Diff(once(`assistant|mcp__web__post|success|mcp__web__post: {"a":"","b":"C:\\u003c"}`), stored(t, e)); diff != "" {
		t.Error(diff)
	}
}

// A hook that is out of time hands its event to another process.
func TestATranslatedEventCanBeReadAgain(t *testing.T) {
	first, err := hook.Read(strings.NewReader(`{"hook_event_name": "AfterTool", "tool_input": {}, "error": "", "tool_response": {"error": {"message": "no"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	written, _ := json.Marshal(first)
	again, err := hook.Read(strings.NewReader(string(written)))
	if diff := cmp.Diff(first, again); err != nil || diff != "" || again.Name != "PostToolUseFailure" {
		t.Error(again.Name, diff, err)
	}
}
