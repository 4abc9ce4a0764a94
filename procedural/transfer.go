package procedural

import (
	"context"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// Tells reports whether a person's text spells out a procedure so plainly that it takes no model to see it.
func Tells(text string) bool {
	return len(recipesOf(text, plainly(memory.Message{Role: memory.RoleUser, Text: text}))) > 0
}

func plainly(m memory.Message) reader.Reading {
	readings, _ := reader.Plain{}.Read(context.Background(), []reader.Turn{{Message: m}}) // it has no way to fail
	return readings[0]
}
