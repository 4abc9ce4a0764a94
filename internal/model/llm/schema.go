package llm

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
)

// A task is what a model is asked to do. shape is the JSON Schema of its reply, or "" for prose.
type task struct{ instructions, shape string }

// Schemas are built as text, since a model writes fields in their schema's order, and should quote before it concludes.
const (
	number  = `{"type":"integer"}`
	words   = `{"type":"string"}`
	boolean = `{"type":"boolean"}`
)

type field struct{ name, shape string }

func object(fields ...field) string {
	return fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`,
		strings.Join(each.Map(fields, func(f field) string { return fmt.Sprintf("%q:%s", f.name, f.shape) }), ","),
		quotedList(each.Map(fields, func(f field) string { return f.name })))
}

func list(most int, item string) string {
	return fmt.Sprintf(`{"type":"array","maxItems":%d,"items":%s}`, most, item)
}

func oneOf[T ~string](names []T) string {
	return fmt.Sprintf(`{"type":"string","enum":[%s]}`, quotedList(names))
}

func quotedList[T ~string](names []T) string {
	return strings.Join(each.Map(names, func(name T) string { return fmt.Sprintf("%q", name) }), ",")
}

// listIn returns the items of the list that a reply has under a name, and counts those that are of another shape, or too many.
func listIn[T any](reply, name string) (items []T, misshapen int, err error) {
	var fields map[string]json.RawMessage
	if err := decode(reply, &fields); err != nil {
		return nil, 0, err
	}
	var all []json.RawMessage
	if json.Unmarshal(fields[name], &all) != nil || all == nil {
		return nil, 0, fmt.Errorf("%w: it has no list of %s", ErrReply, name)
	}
	for _, data := range all[:min(len(all), maxProposals)] {
		if item := new(T); json.Unmarshal(data, item) == nil {
			items = append(items, *item)
		}
	}
	return items, len(all) - len(items), nil
}
