package mem0

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// target reads a request about the memory that its path names.
func (c call) target(ctx context.Context, in any) (memory.Item, error) {
	if err := c.bind(in); err != nil {
		return memory.Item{}, err
	}
	return c.locate(ctx, "memory_id", c.PathValue("id"))
}

func (c call) get(ctx context.Context) (any, error) {
	item, err := c.target(ctx, &hints{})
	if err != nil {
		return nil, err
	}
	stored, err := c.engine.Message(ctx, item)
	return recordOf(stored), err
}

type change struct {
	Text      *string        `json:"text"`
	Metadata  map[string]any `json:"metadata"`
	Timestamp any            `json:"timestamp"`
	Expiry    expiry         `json:"expiration_date"`
	hints
}

// correction reads a change, whose fields are named with prefix in errors. A
// turn that is changed is a memory from then on, whatever it says.
func (c call) correction(ctx context.Context, in change, item memory.Item, prefix string) (memory.Correction, error) {
	correction := memory.Correction{Item: item, Text: *cmp.Or(in.Text, new(""))}
	if in.Timestamp != nil {
		return correction, unsupported(prefix+"timestamp", "a memory keeps its time, so delete it and add it again")
	}
	if strings.TrimSpace(correction.Text) == "" && (in.Text != nil || in.Metadata == nil && !in.Expiry.given) {
		return correction, valid.Errorf(prefix+"text", "it is blank; give the new text, or only metadata or expiration_date")
	}
	stored, err := c.engine.Message(ctx, item)
	if in.Metadata == nil {
		in.Metadata = stored.Metadata
	}
	if !in.Expiry.given {
		in.Expiry.day = recordOf(stored).Expiry
	}
	correction.Metadata = withExpiry(in.Metadata, in.Expiry.day)
	return correction, err
}

func (c call) update(ctx context.Context) (any, error) {
	var in change
	item, err := c.target(ctx, &in)
	if err != nil {
		return nil, err
	}
	correction, err := c.correction(ctx, in, item, "")
	if err != nil {
		return nil, err
	}
	detail, err := c.engine.Correct(ctx, correction)
	return struct {
		record
		Text string `json:"text"`
	}{recordOf(detail.Episode), detail.Text}, err
}

func (c call) delete(ctx context.Context) (any, error) {
	var in struct {
		DeleteLinked bool `json:"delete_linked"`
		hints
	}
	item, err := c.target(ctx, &in)
	if err = cmp.Or(err, refuseIf(in.DeleteLinked, "delete_linked", "find the earlier memories with search, and use batch_delete")); err != nil {
		return nil, err
	}
	erased, err := c.engine.Erase(ctx, item)
	return acknowledgement{"Memory deleted successfully", erased.Pending}, err
}

type revision struct {
	ID        string  `json:"id"`
	MemoryID  string  `json:"memory_id"`
	OldMemory *string `json:"old_memory"`
	NewMemory string  `json:"new_memory"`
	Event     string  `json:"event"`
	owners
	Input      []turn    `json:"input"`
	Categories []string  `json:"categories"`
	CreatedAt  time.Time `json:"created_at"`
	UpdatedAt  time.Time `json:"updated_at"`
}

func (c call) history(ctx context.Context) (any, error) {
	item, err := c.target(ctx, &hints{})
	if err != nil {
		return nil, err
	}
	stored, err := c.engine.Message(ctx, item)
	if err != nil {
		return nil, err
	}
	wordings, err := c.engine.History(ctx, item)
	r, history := recordOf(stored), []revision{}
	for i, wording := range wordings.Items {
		step := revision{
			ID: fmt.Sprintf("%s.%d", r.ID, wording.Version), MemoryID: r.ID, NewMemory: wording.Text, Event: "ADD", owners: r.owners,
			Input:      []turn{{Role: string(r.Role), Name: stored.Speaker, Content: wire.Content{Text: wording.Text}}},
			Categories: r.Categories, CreatedAt: r.CreatedAt, UpdatedAt: r.CreatedAt,
		}
		if i > 0 {
			step.Event, step.OldMemory, step.UpdatedAt = "UPDATE", &wordings.Items[i-1].Text, wording.Time
		}
		history = append(history, step)
	}
	return history, err
}

type batchEntry struct {
	MemoryID string `json:"memory_id"`
	change
}

// batch reads a batch, and finds each of its memories.
func (c call) batch(ctx context.Context) ([]batchEntry, []memory.Item, error) {
	var in struct {
		Memories []batchEntry `json:"memories"`
		hints
	}
	if err := c.bind(&in); err != nil {
		return nil, nil, err
	}
	if len(in.Memories) == 0 || len(in.Memories) > maxItems {
		return nil, nil, valid.Errorf("memories", "there are %d; give 1 to %d", len(in.Memories), maxItems)
	}
	items := make([]memory.Item, len(in.Memories))
	for i, entry := range in.Memories {
		var err error
		if items[i], err = c.locate(ctx, fmt.Sprintf("memories[%d].memory_id", i), entry.MemoryID); err != nil {
			return nil, nil, err
		}
	}
	return in.Memories, items, nil
}

func (c call) batchUpdate(ctx context.Context) (any, error) {
	entries, items, err := c.batch(ctx)
	if err != nil {
		return nil, err
	}
	corrections := make([]memory.Correction, len(entries))
	for i, entry := range entries {
		if corrections[i], err = c.correction(ctx, entry.change, items[i], fmt.Sprintf("memories[%d].", i)); err != nil {
			return nil, err
		}
	}
	return acknowledgement{Message: fmt.Sprintf("Successfully updated %d memories", len(entries))}, c.engine.CorrectAll(ctx, corrections)
}

func (c call) batchDelete(ctx context.Context) (any, error) {
	_, items, err := c.batch(ctx)
	if err != nil {
		return nil, err
	}
	erased, err := c.engine.EraseAll(ctx, items)
	return deleted(erased), err
}

func deleted(erased memory.Erased) acknowledgement {
	return acknowledgement{fmt.Sprintf("Successfully deleted %d memories", erased.Erased), erased.Pending}
}

type verdict struct {
	MemoryID string `json:"memory_id"`
	Feedback string `json:"feedback"`
	Reason   string `json:"feedback_reason"`
	hints
}

func (c call) feedback(ctx context.Context, in verdict) (any, error) {
	item, err := c.locate(ctx, "memory_id", in.MemoryID)
	if err != nil {
		return nil, err
	}
	feedback := memory.Feedback{User: item.User}
	switch strings.ToUpper(in.Feedback) {
	case "POSITIVE":
		feedback.Used = []string{item.ID}
	case "NEGATIVE", "VERY_NEGATIVE":
		feedback.Wrong = []string{item.ID}
	case "":
		return nil, valid.Errorf("feedback", "taking feedback back is not supported by remrag; give POSITIVE, NEGATIVE or VERY_NEGATIVE")
	default:
		return nil, valid.Errorf("feedback", "%.40q is unknown; give POSITIVE, NEGATIVE or VERY_NEGATIVE", in.Feedback)
	}
	out := map[string]string{"id": item.ID, "feedback": strings.ToUpper(in.Feedback), "message": "Feedback recorded"}
	if in.Reason != "" {
		out["message"] += "; its reason is not kept"
	}
	_, err = c.engine.Feedback(ctx, feedback)
	return out, err
}
