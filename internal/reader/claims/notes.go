package claims

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// AboutThePerson reports whether a note should follow its user into other
// projects. An allergy that is missed costs more than a convention that leaks,
// so one rule about the body decides. Otherwise all of the note must be personal.
func AboutThePerson(m memory.Message) bool {
	found := Extract(m)
	if slices.ContainsFunc(found, func(c Claim) bool { return c.Rule.Vital() || c.Rule == memory.RuleDiet }) {
		return true
	}
	if pointsAtWork(m.Text, m.Project) {
		return false
	}
	personal := []memory.FactKind{memory.FactProfile, memory.FactPreference, Remark}
	if slices.ContainsFunc(found, func(c Claim) bool { return !slices.Contains(personal, c.Kind) }) {
		return false
	}
	subjects := []string{"user", "i", "my", "he", "his", "she", "her", "they", "their", strings.ToLower(m.User)}
	return !slices.ContainsFunc(text.Sentences(m.Text), func(s memory.Span) bool { return !slices.Contains(subjects, firstWord(m.Text[s.Start:s.End])) })
}

// firstWord returns a sentence's first word after any "the", in lower case.
func firstWord(sentence string) string {
	for word := range strings.FieldsFuncSeq(strings.ToLower(sentence), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if word != "the" {
			return word
		}
	}
	return ""
}

// pointsAtWork reports whether s ties itself to the project at hand.
func pointsAtWork(s, project string) bool {
	words := text.Words(s)
	if name := text.Words(project); len(name) > 0 && strings.Contains(" "+strings.Join(words, " ")+" ", " "+strings.Join(name, " ")+" ") {
		return true
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"here", "this", "project", "repo", "repository", "codebase", "workspace"}, word)
	})
}
