package importer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A rollout is a session of Codex that is being read.
type rollout struct {
	agentSession
	remote string
	// subagent is set if another agent wrote its prompts, and itemized if each command has an event of its own.
	subagent, itemized bool
	// prompt is the kind of line that last gave one. Most prompts stand in two lines.
	prompt string
	// open holds the calls that wait for a result, by the id that will bring it.
	open map[string]*codexCall
	// running holds the commands that outlasted their call, by the number that they are polled with.
	running map[string]*codexCall
}

type codexCall struct {
	id, tool string
	input    json.RawMessage
	output   string
}

// isCodexLine knows a rollout by its first line. The oldest have their items bare, after a header.
func (f *file) isCodexLine(o object) bool {
	return f.rollout != nil || begins(o["payload"], '{') && slices.Contains([]string{"session_meta", "response_item", "event_msg", "turn_context"}, o.text("type")) ||
		f.format == "" && o["id"] != nil && o["timestamp"] != nil && o["instructions"] != nil && o.get("text", "content", "messages") == nil
}

func (f *file) readCodexLine(o object) error {
	f.recognize(formatCodex)
	kind, payload := o.text("type"), o
	if begins(o["payload"], '{') {
		payload = nil
		if err := parse("payload", o["payload"], &payload); err != nil {
			return err
		}
	}
	if f.rollout == nil {
		f.rollout = &rollout{agentSession: agentSession{file: f}, open: map[string]*codexCall{}, running: map[string]*codexCall{}}
		// The header of a fork's origin may follow its own.
		if err := f.rollout.readHeader(payload); err != nil {
			return err
		}
	}
	r := f.rollout
	if err := r.at("timestamp", o.text("timestamp")); err != nil {
		return err
	}
	switch {
	case r.subagent:
		f.skip(skipSubagent, 1)
		return nil
	case kind == "turn_context":
		r.workIn(payload.text("cwd"), r.remote)
	case kind == "event_msg":
		return r.readEvent(payload)
	case kind == "response_item" || o["payload"] == nil:
		return r.readItem(payload)
	}
	f.skip(skipNoMessage, 1)
	return nil
}

func (r *rollout) readHeader(header object) error {
	var git, source object
	if err := parse("git", header.get("git"), &git); err != nil {
		return err
	}
	_ = json.Unmarshal(header["source"], &source) // that of a person's session is a string
	r.shared.Session, r.branch, r.remote = cmp.Or(header.text("id"), r.title()), git.text("branch"), git.text("repositoryurl")
	r.subagent, r.itemized = source.get("subagent", "internal") != nil, header.text("historymode") == "paginated"
	r.workIn(header.text("cwd"), r.remote)
	return nil
}

var (
	codexFolder  = pattern(`(?s)^<environment_context>.*?(?:<cwd>|Current working directory: )([^<\n]+)`)
	codexContext = pattern(`(?s)^(?:# AGENTS\.md instructions.*|Warning: (?:apply_patch was|The maximum number of unified).*|</?image\b[^>]*>$|(?:#.*?\n)?## My request(?: for Codex)?:)`)
)

func (r *rollout) readItem(item object) error {
	kind := item.text("type")
	if item.text("role") != "user" {
		r.prompt = ""
	}
	switch kind {
	case "message":
		return r.readMessage(item)
	case "function_call", "custom_tool_call", "local_shell_call":
		return r.readCall(item)
	case "function_call_output", "custom_tool_call_output":
		return r.readOutput(item.text("callid"), item.get("output"))
	}
	r.skip(skipNoMessage, 1)
	return nil
}

func (r *rollout) readMessage(item object) error {
	blocks, err := blocksOf(item.get("content"))
	if role := item.text("role"); err != nil || role == "assistant" {
		return cmp.Or(err, r.say(memory.RoleAssistant, joinText(blocks)))
	} else if role != "user" {
		r.skip(skipContext, 1)
		return nil
	}
	var said []string
	for _, text := range each.Map(blocks, block.text) {
		r.workIn(captured(codexFolder(), text), r.remote)
		if withoutLeadingTags(text) != "" {
			said = append(said, codexContext().ReplaceAllString(text, ""))
		}
	}
	return r.readPrompt("item", strings.Join(said, "\n\n"))
}

// readPrompt stores a prompt, unless the line before gave it. An item has it as the model
// saw it, where context looks like a prompt in tags. An event has only what was typed.
func (r *rollout) readPrompt(kind, text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		r.skip(skipContext, 1)
	case r.prompt != "" && r.prompt != kind:
		r.prompt = ""
		r.skip(skipNoMessage, 1)
	default:
		r.prompt = kind
		return r.say(memory.RoleUser, text)
	}
	return nil
}

func (r *rollout) readEvent(event object) error {
	var item object
	if err := parse("item", event.get("item"), &item); err != nil {
		return err
	}
	// An item that answers no call was done by a script.
	id := item.text("id")
	scripted := event.text("type") == "item_completed" && *r.repeats.Slot("call", id) == 0
	switch kind, failed := item.text("type"), item.text("status") != "completed"; {
	case event.text("type") == "user_message" || kind == "UserMessage":
		return r.readPrompt("event", codexContext().ReplaceAllString(cmp.Or(event.text("message"), TextOf(item["content"])), ""))
	case scripted && kind == "CommandExecution":
		return r.act(id, "exec_command", arguments("cmd", commandLine(item["command"])), item.text("aggregatedoutput"), failed)
	case scripted && kind == "FileChange":
		var changes object
		if err := parse("changes", item.get("changes"), &changes); err != nil {
			return err
		}
		return r.act(id, "apply_patch", arguments("path", strings.Join(slices.Sorted(maps.Keys(changes)), ", ")), item.text("stderr"), failed)
	}
	r.skip(skipNoMessage, 1)
	return nil
}

func (r *rollout) readCall(item object) error {
	c := &codexCall{id: item.text("callid", "id"), tool: cmp.Or(item.text("name"), "local_shell"), input: item.get("arguments", "input", "action")}
	if namespace := item.text("namespace"); strings.HasPrefix(namespace, "mcp__") {
		c.tool = strings.TrimSuffix(namespace, "__") + "__" + c.tool
	}
	var given object
	if text, _ := scalar(c.input); json.Unmarshal([]byte(text), &given) == nil {
		c.input = json.RawMessage(text)
	}
	r.repeats.Next("call", c.id)
	switch polled := r.running[given.text("sessionid")]; {
	case c.tool == "write_stdin" && polled != nil:
		r.open[c.id] = polled
		return nil
	case c.tool == "exec" && r.itemized:
		r.skip("script, whose commands are stored", 1)
		return nil
	case strings.HasPrefix(commandLine(given.get("cmd", "command")), "apply_patch"):
		c.tool = "apply_patch"
	}
	r.open[c.id] = c
	_, err := r.call(c.id, c.tool, c.input)
	return err
}

var (
	// codexHeader matches the lines before a command's output, and codexExit the one among them that tells how it ended.
	codexHeader  = pattern(`^(?:(?:Chunk ID:|Wall time:?|Exit code:|Process (?:exited|running) with|(?:Original token count|Total output lines):) .*(?:\n|$))+(?:Output:\n?)?`)
	codexExit    = pattern(`(?:Exit code:|exited with code) (-?\d+)`)
	codexRunning = pattern(`running with session ID (\d+)`)
	codexRefusal = pattern(`^(?:aborted|\w[\w ]* rejected\b|\w+ (?:verification )?failed\b|failed (?:in sandbox|to)|execution error|unsupported )`)
)

// CodexHeader returns the lines that Codex puts before a command's output, and the exit code if they give one.
func CodexHeader(text string) (header, exit string) {
	header = codexHeader().FindString(text)
	return header, captured(codexExit(), header)
}

func (r *rollout) readOutput(callID string, output json.RawMessage) error {
	c := r.open[callID]
	if delete(r.open, callID); c == nil {
		r.skip(skipNoMessage, 1)
		return nil
	}
	// Some versions wrap it in an object, and that in a string.
	var wrapped struct {
		Content, Output *string
		Success         *bool
		Metadata        object
	}
	text := TextOf(output)
	_ = json.Unmarshal([]byte(cmp.Or(text, string(output))), &wrapped) // otherwise it is plain
	if wrapped.Metadata != nil || text == "" {
		text = *cmp.Or(wrapped.Output, wrapped.Content, &text)
	}
	header, exit := CodexHeader(text)
	c.output += text[len(header):]
	if number := captured(codexRunning(), header); number != "" {
		r.running[number] = c
		return nil
	}
	maps.DeleteFunc(r.running, func(_ string, other *codexCall) bool { return other == c })
	exit = cmp.Or(exit, wrapped.Metadata.text("exitcode"))
	failed := exit != "0" && (exit != "" || codexRefusal().MatchString(text) || wrapped.Success != nil && !*wrapped.Success)
	return r.result(c.id, c.output, failed)
}
