package mem0

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// maxItems bounds the messages of an add, and the memories of a batch or a page.
const maxItems = 1000

type addition struct {
	owners
	Filters   owners          `json:"filters"`
	Messages  json.RawMessage `json:"messages"`
	Metadata  map[string]any  `json:"metadata"`
	Infer     *bool           `json:"infer"`
	Timestamp moment          `json:"timestamp"`
	Expiry    expiry          `json:"expiration_date"`
	hints

	CustomCategories        any `json:"custom_categories"`
	CustomInstructions      any `json:"custom_instructions"`
	AgentCustomInstructions any `json:"agent_custom_instructions"`
	StructuredDataSchema    any `json:"structured_data_schema"`
}

// hints are options that ask for nothing beyond what every call does anyway.
type hints struct {
	Source       any `json:"source"`
	Version      any `json:"version"`
	OutputFormat any `json:"output_format"`
	AsyncMode    any `json:"async_mode"`
}

const noExtraction = "messages are stored as they were said, so there is no extraction to steer"

func (a *addition) infers() bool { return a.Infer == nil || *a.Infer }

func (a *addition) check() error {
	for _, kind := range kinds() {
		id, filtered := a.of(kind), *a.Filters.of(kind)
		if *id = cmp.Or(*id, filtered); filtered != "" && filtered != *id {
			return valid.Errorf(kind+"_id", "it differs from the one in filters; give it once")
		}
		if *id == "*" || *id != "" && strings.TrimSpace(string(*id)) == "" {
			return valid.Errorf(kind+"_id", "%q cannot be an id; give a name", *id)
		}
	}
	if a.owners == (owners{}) {
		return valid.Errorf("user_id", "it is missing; give user_id, agent_id, app_id or run_id")
	}
	return cmp.Or(
		refuseIf(a.CustomCategories != nil, "custom_categories", noCategories),
		refuseIf(a.CustomInstructions != nil, "custom_instructions", noExtraction),
		refuseIf(a.AgentCustomInstructions != nil, "agent_custom_instructions", noExtraction),
		refuseIf(a.StructuredDataSchema != nil, "structured_data_schema", noExtraction),
	)
}

type added struct {
	Results  []record        `json:"results"`
	Redacted memory.Redacted `json:"redacted,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

func (c call) add(ctx context.Context, in addition) (any, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	// A key that is bound to a user can store nowhere else.
	in.User = cmp.Or(in.User, name(c.engine.Access().User))
	messages, warnings, err := in.messages()
	if err != nil {
		return nil, err
	}
	out := added{Results: []record{}, Warnings: warnings}
	if len(messages) == 0 {
		return out, nil
	}
	if in.infers() && in.Timestamp.IsZero() && !c.engine.Access().ReadOnly {
		known, err := c.overlap(ctx, messages)
		if err != nil {
			return nil, err
		}
		out.Results = each.Map(known, func(e memory.Episode) record { return eventOf(e, "NOOP") })
		if messages = messages[len(known):]; len(messages) == 0 {
			return out, nil
		}
	}
	if in.infers() {
		if err := c.markPassing(ctx, messages, in.User != "", len(out.Results)+len(messages) > 1); err != nil {
			return nil, err
		}
	}
	receipt, err := c.engine.Remember(ctx, messages...)
	if err != nil {
		return nil, err
	}
	out.Redacted, out.Warnings = receipt.Redacted, append(out.Warnings, receipt.Warnings...)
	for i, id := range receipt.IDs {
		if id == "" {
			continue
		}
		// It is read back because redaction may have changed it.
		stored, err := c.engine.Message(ctx, memory.Item{User: messages[i].User, ID: id})
		if err == nil {
			out.Results = append(out.Results, eventOf(stored, "ADD"))
		} else if !errors.Is(err, memory.ErrNotFound) {
			return nil, err
		}
	}
	return out, nil
}

func eventOf(episode memory.Episode, event string) record {
	r := recordOf(episode)
	r.Event = event
	return r
}

// overlap returns the latest stored messages, as far as messages starts by
// repeating them. Many programs send the whole conversation after every turn.
func (c call) overlap(ctx context.Context, messages []memory.Message) ([]memory.Episode, error) {
	first := messages[0]
	page, err := c.engine.List(ctx, memory.Listing{
		User: first.User, Session: first.Session, Tags: first.Tags, Newest: true, Paging: memory.Paging{Limit: len(messages)},
	})
	if err != nil {
		return nil, err
	}
	latest := page.Items
	slices.Reverse(latest)
	for len(latest) > 0 && !slices.EqualFunc(latest, messages[:len(latest)], repeats) {
		latest = latest[1:]
	}
	return latest, nil
}

func repeats(stored memory.Episode, m memory.Message) bool {
	a, b := recordOf(stored), recordOf(memory.Episode{Message: m})
	return stored.Text == m.Text && stored.Role == m.Role && stored.Speaker == m.Speaker && stored.Project == "" &&
		stored.Session == m.Session && slices.Equal(stored.Tags, m.Tags) && a.Expiry == b.Expiry && equal(a.Metadata, b.Metadata)
}

// A turn is a chat message. Whatever else a model's API put in it is of no use here.
type turn struct {
	Role    string       `json:"role"`
	Name    string       `json:"name,omitempty"`
	Content wire.Content `json:"content"`
}

func (a *addition) turns() (turns []turn, err error) {
	var text string
	data := a.Messages
	if json.Unmarshal(data, &text) == nil {
		return []turn{{Content: wire.Content{Text: text}}}, nil
	}
	if bytes.HasPrefix(data, []byte("{")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	if err := json.Unmarshal(data, &turns); err != nil {
		return nil, valid.Errorf("messages", `want a list such as [{"role": "user", "content": "I keep bees."}]`)
	}
	if len(turns) > maxItems {
		return nil, memory.Errorf(memory.ErrTooLarge, "messages", "there are %d, over the limit of %d; send them in parts", len(turns), maxItems)
	}
	return turns, nil
}

// messages returns what there is to store: neither a system prompt nor a turn without text.
func (a *addition) messages() (messages []memory.Message, warnings []string, err error) {
	turns, err := a.turns()
	if err != nil {
		return nil, nil, err
	}
	metadata, others := withExpiry(a.Metadata, a.Expiry.day), 0
	for i, t := range turns {
		m := a.message()
		m.Role, m.Speaker, m.Text, m.Metadata = memory.Role(cmp.Or(strings.ToLower(t.Role), "user")), t.Name, t.Content.Text, metadata
		switch m.Role {
		case memory.RoleUser, memory.RoleAssistant, memory.RoleTool:
		case memory.RoleSystem, "developer":
			continue
		default:
			return nil, nil, valid.Errorf(fmt.Sprintf("messages[%d].role", i), "%.40q is unknown; use user, assistant, tool or system", t.Role)
		}
		if !a.Timestamp.IsZero() {
			// A microsecond each keeps the turns in order.
			m.Time = a.Timestamp.Add(time.Duration(len(messages)) * time.Microsecond)
		}
		if others += t.Content.Others; strings.TrimSpace(m.Text) != "" {
			messages = append(messages, m)
		}
	}
	if len(messages)+others == 0 {
		return nil, nil, valid.Errorf("messages", "none has text from a user, an assistant or a tool; give at least one")
	}
	return messages, wire.WarnOfOthers(others), nil
}
