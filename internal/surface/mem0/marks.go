package mem0

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// The keys of a message's metadata that are ours. mem0's clients never see them.
const (
	passingKey = "mem0_passing"
	expiryKey  = "mem0_expiration_date"
)

// withExpiry returns a copy of metadata that has none of our keys, but for this last day if there is one.
func withExpiry(metadata map[string]any, lastDay string) map[string]any {
	marked := map[string]any{}
	maps.Copy(marked, metadata)
	delete(marked, passingKey)
	delete(marked, expiryKey)
	if lastDay != "" {
		marked[expiryKey] = lastDay
	}
	return marked
}

// An expiry is the last day, in UTC, on which a memory is listed and found. Null gives it, as none.
type expiry struct {
	day   string
	given bool
}

func (e *expiry) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, &e.day)
	if e.given = true; err == nil && e.day != "" {
		_, err = time.Parse(time.DateOnly, e.day)
	}
	if err != nil {
		return errors.New("want a day such as 2030-01-31, or null")
	}
	return nil
}

// hides reports whether r has expired, and such memories are not asked for.
func (c call) hides(in criteria, r record) bool {
	return !in.ShowExpired && r.Expiry != "" && r.Expiry < c.engine.Now().Format(time.DateOnly)
}

// maxPassing is the length above which a user's turn is taken to tell something, unread.
const maxPassing = 400

// markPassing marks the turns that tell nothing: what a user was answered, and what they said in passing.
func (c call) markPassing(ctx context.Context, turns []memory.Message, hasUser, inConversation bool) error {
	for i, m := range turns {
		passing := hasUser && m.Role != memory.RoleUser
		if m.Role == memory.RoleUser && len(m.Text) <= maxPassing {
			events, err := c.engine.Events(ctx, m)
			if err != nil {
				return err
			}
			// An order or a word or two that is added by itself may well be a note to self.
			idle := map[memory.Intent]bool{
				memory.IntentAsks: true, memory.IntentInstructs: inConversation, memory.IntentSmallTalk: inConversation || len(strings.Fields(m.Text)) > 2,
			}
			passing = reader.PlainQuestion(m.Text).Kind == reader.Chatter || !slices.ContainsFunc(events, func(e memory.Event) bool { return !idle[e.Intent] })
		}
		if passing {
			turns[i].Metadata = maps.Clone(m.Metadata)
			turns[i].Metadata[passingKey] = true
		}
	}
	return nil
}
