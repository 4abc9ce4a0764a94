package readertest

import (
	"context"
	"sync"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// A Script is a reader that reads each text as it was marked, and any other as
// small talk. The zero value is ready.
type Script struct{ marked sync.Map }

// Learn returns marked without its marks, which is the text that s will know.
func (s *Script) Learn(marked string) string {
	plain, _, _ := unmark(marked)
	s.marked.Store(plain, marked)
	return plain
}

// Read returns one reading for each turn.
func (s *Script) Read(_ context.Context, turns []reader.Turn) ([]reader.Reading, error) {
	readings := make([]reader.Reading, len(turns))
	for i, turn := range turns {
		readings[i].Version = reader.LearnedVersion
		if marked, known := s.marked.Load(turn.Text); known {
			_, readings[i] = Read(memory.Message{Text: marked.(string), Time: turn.Time})
		}
	}
	return readings, nil
}
