package hook

import (
	"cmp"
	"context"
	"io"
	"reflect"
	"unicode/utf16"

	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

const (
	// maxQueryBytes is how much of a long prompt is searched for.
	maxQueryBytes = 8 << 10
	// maxContext is the longest block that Claude Code passes on whole, in UTF-16 units.
	maxContext = 10_000
)

// WriteReply writes the one reply that a hook may give: a block for the agent's context, a warning for the user, or both.
func (e Event) WriteReply(w io.Writer, block, warning string) error {
	reply := map[string]any{}
	if block != "" {
		reply["hookSpecificOutput"] = map[string]string{"hookEventName": cmp.Or(e.Native, e.Name), "additionalContext": block}
	}
	if warning != "" {
		reply["systemMessage"] = warning
	}
	if len(reply) == 0 {
		return nil
	}
	return wire.NewEncoder(w).Encode(reply)
}

// Recall returns the block for an event, if it has one. Call it before
// [Handler.Store], so that a prompt does not recall itself.
func (h Handler) Recall(ctx context.Context, event Event) (block string, err error) {
	if h, err = h.at(ctx, event, false); err != nil {
		return "", err
	}
	for h.MaxChars = min(h.MaxChars, maxContext); ; {
		answer, err := h.answer(ctx, event)
		runes := []rune(answer.Prompt)
		units := len(utf16.Encode(runes))
		if units <= maxContext {
			return answer.Prompt, err
		}
		h.MaxChars = len(runes) * maxContext / units
	}
}

func (h Handler) answer(ctx context.Context, event Event) (memory.Answer, error) {
	briefing := memory.BriefingQuery{User: h.User, Project: h.Project, Session: event.Session, MaxChars: h.MaxChars}
	switch {
	case event.Name == sessionStart:
		return h.Engine.Briefing(ctx, briefing)
	case event.Name == promptSubmit:
		// The agent has the session's last turns already, so the query does not ask for them.
		prompt := importer.Split(importer.Turn(memory.Message{}, memory.RoleUser, event.Prompt), maxQueryBytes)[0]
		if prompt.Text != "" {
			return h.Engine.Query(ctx, memory.Query{User: h.User, Project: h.Project, Ongoing: event.Session, Text: prompt.Text, MaxChars: h.MaxChars})
		}
	case event.IsToolCall():
		action, output := importer.Finish(importer.Action(memory.Message{}, "", event.Tool, event.Input), event.output(), event.Name == toolFailure)
		// A file or a diff may show errors that nothing has met.
		if briefing.Output = output.Text; work.Commands(work.CallOf(action).Command()) != nil && work.Errors(output.Text) != nil {
			return h.Engine.Briefing(ctx, briefing)
		}
	}
	return memory.Answer{}, nil
}

// saveTask keeps a session's task state and scratchpad past their time to live. All else of its handoff is in the record already.
func (h Handler) saveTask(ctx context.Context, event Event) error {
	ref := memory.SessionRef{User: h.User, Session: event.Session}
	session, err := h.Engine.Session(ctx, ref)
	if err == nil && (session.Scratchpad != "" || !reflect.ValueOf(session.Task).IsZero()) {
		_, err = h.Engine.Checkpoint(ctx, ref)
	}
	return err
}
