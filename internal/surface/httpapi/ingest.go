package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// A chatTurn is a message, which may be written as for a model's API.
type chatTurn struct {
	memory.Message
	Content *wire.Content `json:"content"`
	Name    string        `json:"name"`
	// These are left out, and those that say something are warned of.
	ToolCalls    []any `json:"tool_calls"`
	FunctionCall any   `json:"function_call"`
	Audio        any   `json:"audio"`
	ToolCallID   any   `json:"tool_call_id"`
	Refusal      any   `json:"refusal"`
	Annotations  any   `json:"annotations"`
}

// ingest reads one message or a batch. What its messages share may stand once beside a batch.
func ingest(w http.ResponseWriter, r *http.Request) (any, error) {
	var in struct {
		chatTurn
		Messages []chatTurn `json:"messages"`
		Wait     bool       `json:"wait"`
	}
	if err := bind(w, r, &in); err != nil {
		return nil, err
	}
	shared, isBatch := in.chatTurn, in.Messages != nil
	if !isBatch {
		in.Messages = []chatTurn{shared}
	} else if !reflect.DeepEqual(shared, chatTurn{Message: inherit(memory.Message{}, shared.Message)}) {
		return nil, valid.Errorf("messages", "only user, session, project, tags and metadata may stand beside it; put the rest in each message")
	}
	batch, others := memory.Batch{Wait: in.Wait}, 0
	for i, t := range in.Messages {
		m := inherit(t.Message, shared.Message)
		if m.Speaker = cmp.Or(m.Speaker, t.Name); m.Role == "developer" {
			m.Role = memory.RoleSystem
		}
		if t.Content != nil && m.Text != "" {
			err := valid.Errorf("content", "it comes beside text; give one of them")
			if isBatch {
				err = valid.Within(err, fmt.Sprintf("messages[%d]", i))
			}
			return nil, err
		}
		left := len(t.ToolCalls)
		if t.Content != nil {
			m.Text, left = t.Content.Text, left+t.Content.Others
		}
		if t.FunctionCall != nil || t.Audio != nil {
			left++
		}
		// A model or a tool may say nothing, and a person may send only a picture. That costs no other turn its place.
		if others += left; strings.TrimSpace(m.Text) == "" && (left > 0 || m.Role != "" && m.Role != memory.RoleUser || isBatch && t.Content != nil) {
			m.Ephemeral = true
		}
		batch.Messages = append(batch.Messages, m)
	}
	receipt, err := EngineOf(r.Context()).Ingest(r.Context(), batch)
	receipt.Warnings = append(receipt.Warnings, wire.WarnOfOthers(others)...)
	return receipt, err
}

func inherit(m, shared memory.Message) memory.Message {
	m.User, m.Session, m.Project = cmp.Or(m.User, shared.User), cmp.Or(m.Session, shared.Session), cmp.Or(m.Project, shared.Project)
	if m.Tags == nil {
		m.Tags = shared.Tags
	}
	if m.Metadata == nil {
		m.Metadata = shared.Metadata
	}
	return m
}
