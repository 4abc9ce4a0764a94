package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
)

// The events that remrag acts on.
const (
	sessionStart = "SessionStart"
	promptSubmit = "UserPromptSubmit"
	toolSuccess  = "PostToolUse"
	toolFailure  = "PostToolUseFailure"
	stop         = "Stop"
	preCompact   = "PreCompact"
	sessionEnd   = "SessionEnd"
)

const maxEventBytes = 64 << 20

// An Event is what an agent's program writes to a hook's stdin, in Claude Code's terms.
type Event struct {
	Name     string `json:"hook_event_name"`
	Session  string `json:"session_id"`
	Folder   string `json:"cwd"`
	PromptID string `json:"prompt_id"`
	// Subagent is set on the events of one.
	Subagent string `json:"agent_id"`
	// Source is why a session starts: startup, resume, clear or compact.
	Source string `json:"source"`
	Prompt string `json:"prompt"`
	Reply  string `json:"last_assistant_message"`

	Tool     string          `json:"tool_name"`
	CallID   string          `json:"tool_use_id"`
	Input    json.RawMessage `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	Error    json.RawMessage `json:"error"`

	Transcript string `json:"transcript_path"`
	// These are Codex's and Gemini CLI's own: see [Event.translate].
	TurnID      string `json:"turn_id"`
	GeminiReply string `json:"prompt_response"`
	// Native is the name that the event came with, if that is another. Unsure is set if a call's outcome is not known.
	Native string `json:"remrag_native_name"`
	Unsure bool   `json:"remrag_unsure"`
}

// Read reads one event, without waiting for r to end.
func Read(r io.Reader) (event Event, err error) {
	if err := json.NewDecoder(io.LimitReader(r, maxEventBytes)).Decode(&event); err != nil {
		return event, fmt.Errorf("stdin: want a hook event of Claude Code, Codex or Gemini CLI, as JSON: %w", err)
	}
	if event.Name == "" {
		return event, errors.New("hook_event_name: it is missing; want a hook event of Claude Code, Codex or Gemini CLI")
	}
	event.translate()
	return event, nil
}

// Wanted reports whether remrag acts on the event.
func (e Event) Wanted() bool {
	return e.Subagent == "" && slices.Contains([]string{sessionStart, promptSubmit, toolSuccess, toolFailure, stop, preCompact, sessionEnd}, e.Name)
}

// IsToolCall reports whether the event comes in the midst of the agent's work.
func (e Event) IsToolCall() bool { return e.Name == toolSuccess || e.Name == toolFailure }

// output returns what a tool printed or answered.
func (e Event) output() string {
	var fields struct{ Stdout, Stderr, Result, Content json.RawMessage }
	_ = json.Unmarshal(e.Response, &fields) // each tool has a shape of its own
	parts := []json.RawMessage{e.Error, e.Response, fields.Stdout, fields.Stderr, fields.Result, fields.Content}
	texts := each.Where(each.Map(parts, importer.TextOf), func(text string) bool { return text != "" })
	return strings.Join(texts, "\n")
}
