package hook

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/exchange/importer"
	"github.com/rem-rag/remrag/internal/exchange/project"
	"github.com/rem-rag/remrag/memory"
)

// viaField marks, in its metadata, a turn that a hook stored.
const viaField = "via"

// Store keeps what was said or done in an event, unless an import has brought it already.
func (h Handler) Store(ctx context.Context, event Event) error {
	h, err := h.at(ctx, event, true)
	if err != nil {
		return err
	}
	shared := memory.Message{User: h.User, Session: event.Session, Project: h.Project}
	switch event.Name {
	case promptSubmit:
		return h.storeTurn(ctx, importer.Turn(shared, memory.RoleUser, event.Prompt), event)
	case stop:
		if event.Native == "" && event.TurnID == "" {
			if err := h.storeNew(ctx, shared, importer.Asides(ctx, event.transcriptEnd())); err != nil {
				return err
			}
		}
		return h.storeTurn(ctx, importer.Turn(shared, memory.RoleAssistant, event.Reply), event)
	case preCompact:
		return h.saveTask(ctx, event)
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
func (h Handler) storeTurn(ctx context.Context, turn memory.Message, event Event) error {
	promptID := event.PromptID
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
	return h.ingest(ctx, importer.Split(importer.Placed(turn, event.Folder, project.Branch(event.Folder)), engine.MaxTextBytes))
}

func (h Handler) storeAction(ctx context.Context, shared memory.Message, event Event) (err error) {
	if event.Tool == "" {
		return errors.New("tool_name: it is missing; want a hook event of Claude Code, Codex or Gemini CLI")
	}
	callID := cmp.Or(event.CallID, time.Now().String()) // early releases send none
	// Gemini CLI's calls have no ids, so each is numbered after those like it.
	for base, n, taken := importer.GeminiCallID(event.Tool, event.Input), 0, event.Native == geminiTool; taken; n++ {
		callID = importer.Numbered(base, n)
		kept := conclude(shared, callID, event)
		if len(kept) == 0 {
			return nil
		}
		if _, taken, err = h.find(ctx, kept[0].ID); err != nil {
			return err
		}
	}
	return h.storeNew(ctx, shared, conclude(shared, callID, event))
}

// conclude returns what is kept of a tool's event.
func conclude(shared memory.Message, callID string, event Event) []memory.Message {
	result := importer.Result{Text: event.output(), Failed: event.Name == toolFailure, Input: event.Input, Details: event.Response}
	kept := importer.Conclude(importer.Action(shared, callID, event.Tool, event.Input), result, time.Time{})
	if event.Unsure && len(kept) > 0 {
		kept[0].Outcome = ""
	}
	return kept
}

// storeNew stores, in shared's session, those of the messages whose ids are free.
func (h Handler) storeNew(ctx context.Context, shared memory.Message, messages []memory.Message) error {
	var fresh []memory.Message
	for _, m := range messages {
		m.User, m.Session, m.Project = shared.User, shared.Session, shared.Project
		if _, found, err := h.find(ctx, m.ID); err != nil {
			return err
		} else if !found {
			fresh = append(fresh, importer.Split(m, engine.MaxTextBytes)...)
		}
	}
	if fresh == nil {
		return nil
	}
	return h.ingest(ctx, fresh)
}

func (h Handler) ingest(ctx context.Context, messages []memory.Message) error {
	_, err := h.Engine.Ingest(ctx, memory.Batch{Messages: messages})
	return err
}
