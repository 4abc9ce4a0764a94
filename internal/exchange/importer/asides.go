package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// An aside is something that the user said in the midst of an agent's work.

// A Result is what came of the call of a tool.
type Result struct {
	Text   string
	Failed bool
	// Input is the call's arguments, and Details the tool's own account, as JSON.
	Input, Details json.RawMessage
}

// Conclude returns all that is worth keeping of a call: the action and its output or, where the
// user had a word in it, what they said. Those after the action are dated at.
func Conclude(action memory.Message, r Result, at time.Time) (kept []memory.Message) {
	say := func(role memory.Role, id, how, text string) {
		m := Turn(memory.Message{User: action.User, Session: action.Session, Project: action.Project, Time: at}, role, text)
		if m.ID = action.ID + "/" + id; how != "" {
			m.Metadata = map[string]any{work.AsideField: how}
		}
		kept = append(kept, m)
	}
	if feedback, refused := r.refusal(action.Action); refused {
		action.Outcome = "refused"
		kept = append(kept, action)
		say(memory.RoleUser, "feedback", "feedback", feedback)
	} else {
		for i, a := range r.answers(action.Action) {
			say(memory.RoleAssistant, "question"+strconv.Itoa(i+1), "", a.question)
			say(memory.RoleUser, "answer"+strconv.Itoa(i+1), "answer", a.text)
		}
	}
	if kept == nil {
		action, output := Finish(action, r.Text, r.Failed)
		if output.Time = at; action.Action == "" { // its call is not known
			action.Text = ""
		}
		kept = []memory.Message{action, output}
	}
	return slices.DeleteFunc(kept, func(m memory.Message) bool { return m.Text == "" })
}

// refusal reports whether the user refused the call in Claude Code, and what they said to do instead.
// An MCP server words its own errors, so one of those is never taken for the user's word.
func (r Result) refusal(tool string) (feedback string, refused bool) {
	if !r.Failed || !strings.HasPrefix(r.Text, "The user doesn't want to ") {
		return "", false
	}
	_, feedback, _ = strings.Cut(r.Text, "the user said:")
	feedback, _, _ = strings.Cut(strings.TrimSpace(feedback), "\n\nNote: The user's next message")
	if tool == "" || strings.HasPrefix(tool, "mcp__") || strings.HasPrefix(feedback, "The user wants to clarify") {
		return "", true
	}
	return feedback, true
}

// questionTools are those by which Claude Code, Codex and Gemini CLI ask their user.
var questionTools = []string{"AskUserQuestion", "request_user_input", "ask_user"}

type answer struct{ question, text string }

// answers returns the questions of a call that the user answered.
func (r Result) answers(tool string) (answers []answer) {
	if r.Failed || !slices.Contains(questionTools, tool) {
		return nil
	}
	var call struct {
		Questions   []struct{ ID, Question string }
		Answers     map[string]json.RawMessage
		Annotations map[string]struct{ Notes string }
		Response    string
	}
	for _, raw := range []json.RawMessage{json.RawMessage(r.Text), r.Details, r.Input} {
		if inner, isString := scalar(raw); isString && json.Valid(raw) {
			raw = json.RawMessage(inner)
		}
		_ = json.Unmarshal(raw, &call) // each may hold a part of it, or be no JSON
	}
	for i, q := range call.Questions {
		given := firstOf(call.Answers, q.Question, q.ID, strconv.Itoa(i))
		var several struct{ Answers []string }
		_ = json.Unmarshal(given, &several) // Codex's shape
		text := cmp.Or(strings.Join(several.Answers, ", "), TextOf(given), quotedAnswer(r.Text, q.Question))
		if i == len(call.Questions)-1 {
			text += "\n" + call.Response
		}
		if text = strings.TrimSpace(text + "\n" + call.Annotations[q.Question].Notes); text != "" {
			answers = append(answers, answer{q.Question, text})
		}
	}
	return answers
}

func firstOf(values map[string]json.RawMessage, keys ...string) json.RawMessage {
	for _, key := range keys {
		if values[key] != nil {
			return values[key]
		}
	}
	return nil
}

// quotedAnswer finds an answer in what Claude Code tells its model: "QUESTION"="ANSWER", "QUESTION"="ANSWER".
func quotedAnswer(text, question string) string {
	_, rest, _ := strings.Cut(text, `"`+question+`"="`)
	if before, _, more := strings.Cut(rest, `"="`); more {
		return before[:max(0, strings.LastIndex(before, `", "`))]
	}
	return rest[:max(0, strings.LastIndex(rest, `"`))]
}

// queuedPrompt returns what the user typed while Claude Code was busy, if that is what a line holds.
func queuedPrompt(line object) json.RawMessage {
	var a struct {
		Type, CommandMode string
		IsMeta            bool
		Origin            struct{ Kind string }
		Prompt            json.RawMessage
	}
	_ = json.Unmarshal(line["attachment"], &a) // each kind has a shape of its own
	if a.Type != "queued_command" || a.IsMeta || cmp.Or(a.CommandMode, "prompt") != "prompt" || cmp.Or(a.Origin.Kind, "human") != "human" {
		return nil
	}
	return a.Prompt
}

// Asides returns those in the end of a Claude Code transcript that came since its hooks last
// heard of a stop. No event tells of a refusal, nor in every release of a queued prompt.
func Asides(ctx context.Context, end []byte) (asides []memory.Message) {
	f := &file{times: timeReader{zone: time.UTC}, reading: &reading{
		Reader: &Reader{maxText: valid.MaxTextBytes, foreign: true, looked: map[whereabouts]memory.Folder{}}, ctx: ctx, skipped: map[string]int{},
		emit: func(r Record) error {
			if how := r.Message.Metadata[work.AsideField]; how == "feedback" || how == "queued" {
				asides = append(asides, r.Message)
			}
			return nil
		},
	}}
	for line := range bytes.Lines(end[max(0, bytes.LastIndex(end, []byte(`"subtype":"stop_hook_summary"`))):]) {
		// The first line and the last may be cut, and one that cannot be read spoils no other.
		if o := (object{}); json.Unmarshal(line, &o) == nil {
			_ = f.readTranscriptLine(o)
		}
	}
	return asides
}
