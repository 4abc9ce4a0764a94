package engine

import "github.com/rem-rag/remrag/internal/reader"

// ReadWith puts r in the learned reader's place, and has queries read plainly. The engine must be short-lived and idle.
func (e *Engine) ReadWith(r reader.Reader) { e.encoder.Reader, e.retriever.Asker = r, nil }
