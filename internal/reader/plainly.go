package reader

import (
	"context"

	"github.com/rem-rag/remrag/memory"
)

// Plainly returns what [Plain] makes of a message that stands alone.
func Plainly(m memory.Message) Reading {
	readings, _ := Plain{}.Read(context.Background(), []Turn{{Message: m}}) // it has no way to fail
	return readings[0]
}
