package retrieval

import (
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// The most passages embedded for one message. Keywords cover all of its text.
const (
	personPassages    = 256
	toolPassages      = 8
	assistantPassages = 1
)

// A Passage is a part of a message, with the text to embed for it.
type Passage struct {
	memory.Span
	Text string
}

// Passages returns what to embed for a message: runs of whole sentences. An
// assistant's turn gives only its opening, which names its topic: such turns are
// most of a history's text, and seldom what is asked for.
func Passages(m memory.Message) []Passage {
	spans := text.Passages(m.Text)
	limit := personPassages
	switch {
	case m.Role == memory.RoleAssistant && m.Origin == "":
		limit = assistantPassages
	case m.Role == memory.RoleTool || m.Role == memory.RoleSystem:
		limit = toolPassages
	}
	if len(spans) > limit {
		tail := limit / 4 // a long text often ends on its point
		spans = append(spans[:limit-tail], spans[len(spans)-tail:]...)
	}
	return each.Map(spans, func(span memory.Span) Passage { return Passage{Span: span, Text: m.Text[span.Start:span.End]} })
}
