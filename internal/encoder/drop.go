package encoder

import (
	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

// DropDerived removes all that was made from the present text of these
// messages. It runs before they are corrected or erased.
func (e *Encoder) DropDerived(w *journal.Write, keys ...memory.Key) error {
	if err := consolidation.Release(w, keys); err != nil {
		return err
	}
	if err := procedural.Drop(w, keys...); err != nil {
		return err
	}
	if err := semantic.DropClaims(w, keys...); err != nil {
		return err
	}
	return semantic.DropEncodings(w, keys...)
}

// EraseMessages removes messages, and everything that may quote them.
func (e *Encoder) EraseMessages(w *journal.Write, keys []memory.Key) error {
	if err := e.DropDerived(w, keys...); err != nil {
		return err
	}
	if err := traces.Drop(w); err != nil {
		return err
	}
	return episodic.Erase(w, keys)
}
