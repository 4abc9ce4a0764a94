package importer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/redact"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

// A transcript is the state of a Claude Code transcript that is being read.
type transcript struct {
	// actions wait for their results, which give their outcomes.
	actions []openCall
	project string
}

// maxOpenActions bounds how many actions wait for a result.
const maxOpenActions = 64

func (f *file) isTranscriptLine(o object) bool {
	if o["type"] == nil || o["role"] != nil || o["text"] != nil {
		return false
	}
	return f.format == formatTranscript || o["sessionId"] != nil || o["leafUuid"] != nil || o["snapshot"] != nil ||
		begins(o["message"], '{') || o["summary"] != nil
}

func (f *file) readTranscriptLine(o object) error {
	f.recognize(formatTranscript)
	isSet := func(flag string) bool { return string(o[flag]) == "true" }
	role, queued := memory.Role(o.text("type")), queuedPrompt(o)
	if queued != nil {
		role = memory.RoleUser
	}
	switch {
	case role != memory.RoleUser && role != memory.RoleAssistant:
		f.skip("line that is no message", 1)
		return nil
	case isSet("isSidechain"):
		f.skip("subagent's message", 1)
		return nil
	case isSet("isMeta") || isSet("isCompactSummary") || isSet("isApiErrorMessage"):
		f.skip(skipInjected, 1)
		return nil
	}
	body := struct{ Content json.RawMessage }{queued}
	if err := parse("message", o["message"], &body); err != nil {
		return err
	}
	blocks, err := blocksOf(body.Content)
	if err != nil {
		return err
	}
	if cwd, branch := o.text("cwd"), o.text("gitBranch"); cwd != "" {
		f.transcript.project = f.projectOf(whereabouts{dir: cwd, inGit: branch != "" && branch != "HEAD"})
	}
	shared := memory.Message{Session: o.text("sessionId"), Project: f.transcript.project}
	if shared.Time, err = f.timeOf("timestamp", o.text("timestamp")); err != nil {
		return err
	}
	said := joinText(blocks)
	usesTools := slices.ContainsFunc(blocks, func(b block) bool { return b.Type == "tool_use" || b.Type == "tool_result" })
	switch turn := Turn(shared, role, said); {
	case turn.Text != "":
		turn.ID = Numbered(turn.ID, f.repeats.Next("", turn.ID))
		if id := o.text("promptId"); queued != nil {
			turn.Metadata = map[string]any{work.AsideField: "queued"}
		} else if id != "" {
			turn.Metadata = map[string]any{PromptIDField: id}
		}
		turn = Placed(turn, o.text("cwd"), o.text("gitBranch"))
		if err := f.addTurn(f.Place, turn); err != nil {
			return err
		}
	case said != "":
		f.skip(skipInjected, 1)
	case !usesTools:
		f.skip(skipNoText, 1)
	}
	return f.readToolBlocks(shared, blocks, o["toolUseResult"])
}

// An openCall waits for its result.
type openCall struct {
	Record
	input json.RawMessage
}

// readToolBlocks takes details as the tool's own account of a result among the blocks.
func (f *file) readToolBlocks(shared memory.Message, blocks []block, details json.RawMessage) (err error) {
	for _, b := range blocks {
		switch {
		case err != nil:
			return err
		case b.Type == "tool_use":
			if len(f.transcript.actions) == maxOpenActions {
				err = f.endActions()
			}
			f.transcript.actions = append(f.transcript.actions, openCall{Record{Place: f.Place, Message: Action(shared, b.ID, b.Name, b.Input)}, b.Input})
		case b.Type == "tool_result":
			err = f.readResult(shared, b, details)
		}
	}
	return err
}

func (f *file) readResult(shared memory.Message, result block, details json.RawMessage) error {
	call := openCall{Record: Record{Message: Action(shared, result.ToolUseID, "", nil)}}
	if i := slices.IndexFunc(f.transcript.actions, func(c openCall) bool { return c.Message.ID == call.Message.ID }); i >= 0 {
		call = f.transcript.actions[i]
		f.transcript.actions = slices.Delete(f.transcript.actions, i, i+1)
	}
	kept := Conclude(call.Message, Result{Text: TextOf(result.Content), Failed: result.IsError, Input: call.input, Details: details}, shared.Time)
	if len(kept) < 2 {
		f.skip("tool output that is empty or shows files", 1)
	}
	return each.Try(kept, func(m memory.Message) error {
		if m.Action != "" {
			return f.addTurn(call.Place, m)
		}
		return f.addTurn(f.Place, m)
	})
}

// endActions emits the actions that got no result.
func (f *file) endActions() error {
	waiting := f.transcript.actions
	f.transcript.actions = nil
	return each.Try(waiting, func(call openCall) error { return f.addTurn(call.Place, call.Message) })
}

// PromptIDField is the field of a turn's metadata that holds Claude Code's id of the prompt.
const PromptIDField = "prompt_id"

// Turn returns a prompt or a reply of the coding session that shared describes.
// Its text is blank if nobody said it. Hooks do not learn a line's own id, so
// the turn's comes from its words, and is to be [Numbered] if they are repeated.
func Turn(shared memory.Message, role memory.Role, text string) memory.Message {
	m := shared
	m.Role, m.Text = role, strings.TrimSpace(redact.WithoutPrivate(text, nil))
	if role == memory.RoleUser {
		m.Text = withoutInjected(m.Text)
	}
	m.ID = ids.Derive("cc", m.Session, string(role), strings.Join(strings.Fields(m.Text), " "))
	return m
}

// Action returns the call of a tool in the coding session that shared describes.
// A call of remrag's own tools has no text: it would outlast what it forgot or recalled.
func Action(shared memory.Message, callID, tool string, input json.RawMessage) memory.Message {
	m := shared
	m.Role, m.Action, m.Text = memory.RoleAssistant, tool, describeCall(tool, input)
	m.ID = ids.Derive("cc", m.Session, "action", cmp.Or(callID, m.Text))
	if strings.HasPrefix(tool, "mcp__remrag__") || strings.HasPrefix(tool, "mcp_remrag_") {
		m.Text = ""
	}
	return m
}

// fileTools are the tools whose output shows files, which the agent can read again.
var fileTools = []string{
	"Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "Glob", "Grep", "LS", "TodoWrite", "apply_patch", "view_image", "update_plan",
	"read_file", "read_many_files", "write_file", "replace", "glob", "grep_search", "search_file_content", "list_directory", "write_todos",
	"edit_file", "grep_files", "list_dir",
}

// Finish gives an action its outcome, and returns its output as a message
// from the tool. That has no text if it is not worth keeping.
func Finish(action memory.Message, text string, failed bool) (finished, output memory.Message) {
	output = action
	output.ID, output.Role, output.Action, output.Text = action.ID+work.OutputSuffix, memory.RoleTool, "", ""
	if action.Text != "" && (failed || !slices.Contains(fileTools, action.Action)) {
		output.Text = shortOutput(withoutInjected(text))
	}
	if failed && output.Text != "" && work.CallOf(action).Kind == work.Runs && work.Errors(output.Text) == nil && len(work.SymptomIn(output.Text)) > 0 {
		output.Text = work.FailedMark + "\n" + output.Text
	}
	if action.Outcome = "success"; failed {
		action.Outcome = "failure"
	}
	return action, output
}

const skipInjected = "text that Claude Code injected"

// injectedTags wrap what an agent's program puts in the user's mouth.
var injectedTags = []string{
	"system-reminder", "command-name", "command-message", "command-args", "command-contents",
	"local-command-stdout", "local-command-stderr", "local-command-caveat", "bash-input", "bash-stdout", "bash-stderr",
	"ide_opened_file", "ide_selection", "ide_diagnostics", "task-notification", "user-prompt-submit-hook", "session-start-hook", "hook_context",
}

func withoutInjected(text string) string {
	for _, tag := range injectedTags {
		text = withoutEnclosed(text, "<"+tag+">", "</"+tag+">")
	}
	text = strings.TrimSpace(text)
	for _, notice := range []string{"[Request interrupted by user", "Caveat: The messages below were generated", "This session is being continued from a previous"} {
		if strings.HasPrefix(text, notice) {
			return ""
		}
	}
	return text
}
