// Package hook answers Claude Code's hook events: it stores what is said and
// done in a session, and returns the block for the next reply.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// The events that remrag acts on.
const (
	sessionStart = "SessionStart"
	promptSubmit = "UserPromptSubmit"
	toolSuccess  = "PostToolUse"
	toolFailure  = "PostToolUseFailure"
	stop         = "Stop"
	sessionEnd   = "SessionEnd"
)

const (
	maxEventBytes = 64 << 20
	// maxQueryBytes is how much of a long prompt is searched for.
	maxQueryBytes = 8 << 10
	// openingFacts is how many of a project's latest facts a session starts with.
	openingFacts = 8
	// viaField marks, in its metadata, a turn that a hook stored.
	viaField = "via"
)

// An Event is what Claude Code writes to a hook's stdin.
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
}

// Read reads one event, without waiting for r to end.
func Read(r io.Reader) (event Event, err error) {
	if err := json.NewDecoder(io.LimitReader(r, maxEventBytes)).Decode(&event); err != nil {
		return event, fmt.Errorf("stdin: want a Claude Code hook event as JSON: %w", err)
	}
	if event.Name == "" {
		return event, errors.New("hook_event_name: it is missing; want a Claude Code hook event")
	}
	return event, nil
}

// Wanted reports whether remrag acts on the event.
func (e Event) Wanted() bool {
	return e.Subagent == "" && slices.Contains([]string{sessionStart, promptSubmit, toolSuccess, toolFailure, stop, sessionEnd}, e.Name)
}

// IsToolCall reports whether the event comes in the midst of the agent's work.
func (e Event) IsToolCall() bool { return e.Name == toolSuccess || e.Name == toolFailure }

// WriteBlock writes the reply that adds a block to the agent's context.
func (e Event) WriteBlock(w io.Writer, block string) error {
	if block == "" {
		return nil
	}
	return wire.NewEncoder(w).Encode(map[string]any{"hookSpecificOutput": map[string]string{"hookEventName": e.Name, "additionalContext": block}})
}

// A Handler acts on events for one user.
type Handler struct {
	Engine *engine.Engine
	User   string
	// Project, if set, stands in for that of the event's folder.
	Project string
	// MaxChars is the block's budget, or 0 for the default.
	MaxChars int
}

func (h Handler) project(event Event) string {
	switch {
	case h.Project != "":
		return h.Project
	case event.Folder == "":
		return project.Current()
	}
	return project.Of(event.Folder)
}

// Recall returns the block for an event, if it has one. Call it before
// [Handler.Store], so that a prompt does not recall itself.
func (h Handler) Recall(ctx context.Context, event Event) (block string, err error) {
	q := memory.Query{User: h.User, Project: h.project(event), MaxChars: h.MaxChars}
	switch event.Name {
	case sessionStart:
		err = h.askForOpening(ctx, event, &q)
	case promptSubmit:
		// The agent has the session's last turns already, so the query does not name it.
		prompt := importer.Turn(memory.Message{}, memory.RoleUser, event.Prompt)
		q.Text = importer.Split(prompt, maxQueryBytes)[0].Text
	}
	if err != nil || q.Text == "" {
		return "", err
	}
	answer, err := h.Engine.Query(ctx, q)
	return answer.Prompt, err
}

// askForOpening asks, for want of a prompt, for the profile, the project's latest
// facts and where the work was left off.
func (h Handler) askForOpening(ctx context.Context, event Event, q *memory.Query) error {
	q.Profile, q.Fill = true, true // the text is no request, so it cannot say how much memory is needed
	facts, err := each.Page(func(paging memory.Paging) (memory.Page[memory.Fact], error) {
		return h.Engine.Facts(ctx, memory.FactQuery{User: h.User, Project: q.Project, Paging: paging})
	})
	if err != nil {
		return err
	}
	facts = slices.DeleteFunc(facts, func(f memory.Fact) bool { return f.Kind == memory.FactRule })
	isLocal := func(f memory.Fact) int { return min(1, len(f.Project)) }
	slices.SortStableFunc(facts, func(a, b memory.Fact) int { return isLocal(a) - isLocal(b) })
	texts := each.Map(facts[max(0, len(facts)-openingFacts):], func(f memory.Fact) string { return f.Text })
	q.Text, q.Session = cmp.Or(strings.Join(texts, "\n"), q.Project, "preferences"), event.Session
	if event.Source != "" && event.Source != "startup" || q.Project == "" {
		return nil
	}
	latest, err := h.Engine.List(ctx, memory.Listing{User: h.User, Project: q.Project, Newest: true, Paging: memory.Paging{Limit: 1}})
	if len(latest.Items) > 0 {
		q.Session = latest.Items[0].Session
	}
	return err
}

// Store keeps what was said or done in an event, unless an import has brought it already.
func (h Handler) Store(ctx context.Context, event Event) error {
	shared := memory.Message{User: h.User, Session: event.Session, Project: h.project(event)}
	switch event.Name {
	case promptSubmit:
		return h.storeTurn(ctx, importer.Turn(shared, memory.RoleUser, event.Prompt), event.PromptID)
	case stop:
		return h.storeTurn(ctx, importer.Turn(shared, memory.RoleAssistant, event.Reply), event.PromptID)
	case toolSuccess, toolFailure:
		return h.storeAction(ctx, shared, event)
	}
	return nil
}

// find returns a stored message's metadata, and whether there is such a message.
func (h Handler) find(ctx context.Context, id string) (metadata map[string]any, found bool, err error) {
	stored, err := h.Engine.Message(ctx, memory.Item{User: h.User, ID: id})
	if errors.Is(err, memory.ErrNotFound) {
		return nil, false, nil
	}
	return stored.Metadata, err == nil, err
}

// storeTurn numbers a turn after the earlier ones of its session that have the
// same words. Prompt ids tell a repetition from the same turn. Without them, one
// that a hook stored is an earlier turn, and one that was imported is this one.
func (h Handler) storeTurn(ctx context.Context, turn memory.Message, promptID string) error {
	if turn.Text == "" {
		return nil
	}
	for base, n := turn.ID, 0; ; n++ {
		turn.ID = importer.Numbered(base, n)
		earlier, found, err := h.find(ctx, turn.ID)
		if err != nil {
			return err
		}
		if !found {
			break
		}
		earlierID, _ := earlier[importer.PromptIDField].(string)
		if bothKnown := promptID != "" && earlierID != ""; bothKnown && earlierID == promptID || !bothKnown && earlier[viaField] == nil {
			return nil
		}
	}
	turn.Metadata = map[string]any{viaField: "hook"}
	if promptID != "" {
		turn.Metadata[importer.PromptIDField] = promptID
	}
	return h.ingest(ctx, importer.Split(turn, engine.MaxTextBytes))
}

func (h Handler) storeAction(ctx context.Context, shared memory.Message, event Event) error {
	if event.Tool == "" {
		return errors.New("tool_name: it is missing; want a Claude Code hook event")
	}
	callID := cmp.Or(event.CallID, time.Now().String()) // early releases send none
	action, output := importer.Finish(importer.Action(shared, callID, event.Tool, event.Input), event.output(), event.Name == toolFailure)
	if _, found, err := h.find(ctx, action.ID); found || err != nil || action.Text == "" {
		return err
	}
	if output.Text == "" {
		return h.ingest(ctx, []memory.Message{action})
	}
	return h.ingest(ctx, []memory.Message{action, output})
}

// output returns what a tool printed or answered.
func (e Event) output() string {
	var fields struct{ Stdout, Stderr, Result, Content json.RawMessage }
	_ = json.Unmarshal(e.Response, &fields) // each tool has a shape of its own
	parts := []json.RawMessage{e.Error, e.Response, fields.Stdout, fields.Stderr, fields.Result, fields.Content}
	texts := each.Where(each.Map(parts, importer.TextOf), func(text string) bool { return text != "" })
	return strings.Join(texts, "\n")
}

func (h Handler) ingest(ctx context.Context, messages []memory.Message) error {
	_, err := h.Engine.Ingest(ctx, memory.Batch{Messages: messages})
	return err
}
