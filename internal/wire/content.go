package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Content is what a chat message says, as OpenAI and Anthropic write it: a string, a part, or a list of either.
type Content struct {
	Text string
	// Others counts the parts that are no text, such as pictures.
	Others int
}

// UnmarshalJSON joins the parts that are text, a line each.
func (c *Content) UnmarshalJSON(data []byte) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	parts, isList := value.([]any)
	if !isList {
		parts = []any{value}
	}
	var texts []string
	for _, part := range parts {
		switch part := part.(type) {
		case nil:
		case string:
			texts = append(texts, part)
		case map[string]any:
			if text, ok := part["text"].(string); ok && part["type"] != "reasoning" {
				texts = append(texts, text)
			} else {
				c.Others++
			}
		default:
			return errors.New(`want a string, or a list of parts such as {"type": "text", "text": "…"}`)
		}
	}
	c.Text = strings.Join(texts, "\n")
	return nil
}

// MarshalJSON writes the text alone.
func (c Content) MarshalJSON() ([]byte, error) { return json.Marshal(c.Text) }

// WarnOfOthers returns the warning, if any, that n parts were no text.
func WarnOfOthers(n int) []string {
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprintf("only text is stored; parts left out, such as images, documents and tool calls: %d", n)}
}
