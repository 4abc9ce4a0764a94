package encoder

import (
	"cmp"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/traces"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
)

// DropDerived removes all that was made from the present text of these
// messages. It runs before they are corrected or erased.
func (e *Encoder) DropDerived(w *journal.Write, keys ...memory.Key) error {
	return cmp.Or(
		consolidation.Release(w, keys),
		procedural.Drop(w, keys...),
		dropBorrowedEdges(w, keys),
		semantic.DropClaims(w, keys...),
		semantic.DropEncodings(w, keys...),
	)
}

// dropBorrowedEdges removes the edges in which a pronoun stands for someone of these
// messages. It needs their claims, and dropping those touches the borrowers.
func dropBorrowedEdges(w *journal.Write, keys []memory.Key) error {
	return each.Try(keys, func(key memory.Key) error {
		borrowers, err := semantic.Borrowers(w, key)
		return cmp.Or(err, each.Try(borrowers, func(borrower memory.Key) error { return graphmem.Loosen(w, borrower) }))
	})
}

// EraseMessages removes messages, and everything that may quote them.
func (e *Encoder) EraseMessages(w *journal.Write, keys []memory.Key) error {
	return cmp.Or(e.DropDerived(w, keys...), traces.Drop(w), episodic.Erase(w, keys))
}
