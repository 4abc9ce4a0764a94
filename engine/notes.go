package engine

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/claims"
	"github.com/rem-rag/remrag/internal/text"
	"github.com/rem-rag/remrag/memory"
)

// TakeNote stores an agent's note, and waits until it is in every index. A note
// counts, rules too, but never overrides what the person said.
func (e *Engine) TakeNote(ctx context.Context, note memory.Note) (memory.NoteReceipt, error) {
	if err := checkChoice("scope", note.Scope, memory.ReachProject, memory.ReachEverywhere); err != nil {
		return memory.NoteReceipt{}, err
	}
	m := memory.Message{User: note.User, Text: note.Text, Tags: note.Tags, Project: note.Project, Origin: memory.OriginNote}
	if err := Validate(m); err != nil {
		return memory.NoteReceipt{}, err
	}
	if note.Scope == memory.ReachEverywhere || note.Scope == "" && m.Project != "" && aboutThePerson(m) {
		m.Project = ""
	}
	receipt, err := e.Remember(ctx, m)
	return memory.NoteReceipt{Receipt: receipt, Project: m.Project}, err
}

// aboutThePerson reports whether a note should follow its user into other
// projects. An allergy that is missed costs more than a convention that leaks,
// so one rule about the body decides. Otherwise all of the note must be personal.
func aboutThePerson(m memory.Message) bool {
	found := claims.Extract(m)
	if slices.ContainsFunc(found, func(c claims.Claim) bool { return c.Rule.Vital() || c.Rule == memory.RuleDiet }) {
		return true
	}
	if len(found) == 0 || pointsAtWork(m.Text, m.Project) {
		return false
	}
	for _, sentence := range text.Sentences(m.Text) {
		if !opensWithPerson(m.Text[sentence.Start:sentence.End], m.User) {
			return false
		}
	}
	return !slices.ContainsFunc(found, func(c claims.Claim) bool { return c.Kind != memory.FactProfile && c.Kind != memory.FactPreference })
}

// opensWithPerson reports whether a sentence starts with the user, by name or otherwise.
func opensWithPerson(sentence, user string) bool {
	words := strings.FieldsFunc(strings.ToLower(sentence), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(words) > 1 && words[0] == "the" {
		words = words[1:]
	}
	return len(words) > 0 && slices.Contains([]string{"user", "i", "my", "he", "his", "she", "her", "they", "their", strings.ToLower(user)}, words[0])
}

// pointsAtWork reports whether s ties itself to the project at hand.
func pointsAtWork(s, project string) bool {
	words := text.Words(s)
	folder := project[strings.LastIndexAny(project, `/\`)+1:]
	if name := text.Words(folder); len(name) > 0 && strings.Contains(" "+strings.Join(words, " ")+" ", " "+strings.Join(name, " ")+" ") {
		return true
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"here", "this", "project", "repo", "repository", "codebase", "workspace"}, word)
	})
}
