package procedural

import (
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// Tells reports whether a person's text spells out a procedure so plainly that it takes no model to see it.
func Tells(text string) bool {
	return len(recipesOf(text, reader.Plainly(memory.Message{Role: memory.RoleUser, Text: text}))) > 0
}
