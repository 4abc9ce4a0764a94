package engine

import (
	"context"

	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// TakeNote stores an agent's note, and waits until it is in every index. A note
// counts, rules too, but never overrides what the person said.
func (e *Engine) TakeNote(ctx context.Context, note memory.Note) (memory.NoteReceipt, error) {
	if err := valid.Choice("scope", note.Scope, memory.ReachProject, memory.ReachEverywhere); err != nil {
		return memory.NoteReceipt{}, err
	}
	m := memory.Message{User: note.User, Text: note.Text, Tags: note.Tags, Project: note.Project, Origin: memory.OriginNote}
	if err := Validate(m); err != nil {
		return memory.NoteReceipt{}, err
	}
	if note.Scope == "" && m.Project != "" {
		found, err := e.claimsOf(ctx, m)
		if err != nil {
			return memory.NoteReceipt{}, err
		}
		if claims.AboutThePerson(found) {
			note.Scope = memory.ReachEverywhere
		}
	}
	if note.Scope == memory.ReachEverywhere {
		m.Project = ""
	}
	receipt, err := e.Remember(ctx, m)
	return memory.NoteReceipt{Receipt: receipt, Project: m.Project}, err
}
