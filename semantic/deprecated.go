package semantic

import "github.com/rem-rag/remrag/memory"

// Said is a message with its passages.
//
// Deprecated: facts come from readings. Use [Claimed].
type Said struct {
	memory.Episode
	Passages []memory.Passage
}

// A Reader judges pairs of statements.
//
// Deprecated: the judge is built in.
type Reader func(pairs [][2]string) []float32

// Plan returns a plan that changes nothing. Only the engine could ever save one.
//
// Deprecated: use [Linker.Link].
func (l *Linker) Plan([]Said, Reader) *FactPlan { return new(FactPlan) }
