package engine

import (
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/retrieval"
)

// ReadWith puts r in the learned reader's place, and has queries read plainly. The engine must be short-lived and idle.
func (e *Engine) ReadWith(r reader.Reader) { e.encoder.Reader, e.retriever.Asker = r, nil }

// ReadNoPairs has statements compared by their meanings alone, as an erasure compares them.
func (e *Engine) ReadNoPairs() {
	if r := e.encoder.Reader; r != nil {
		e.encoder.Reader = struct{ reader.Reader }{r}
	}
}

// AskWith has a read the queries.
func (e *Engine) AskWith(a retrieval.Asker) { e.retriever.Asker = a }
