package reader

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// maxAskedBytes is the longest question that is kept with its answer.
const maxAskedBytes = 160

// resolve makes statements stand alone: it gives a short answer its question, and
// a pronoun the last person mentioned. read is called for the turns before, if they are needed.
func resolve(turns []Turn, readings []Reading, read func([]Turn) ([]Reading, error)) error {
	for i, turn := range turns {
		r := &readings[i]
		for n := range r.Statements {
			s := &r.Statements[n]
			if !s.Kept() {
				continue
			}
			if s.Leans {
				s.Asked, s.Source = turn.Question()
			}
			if !IsPronoun(s.About) {
				continue
			}
			if who := r.lastPerson(turn.Text, s.Start); who != "" {
				s.About = who
				continue
			}
			for _, before := range turn.Before {
				earlier, err := read([]Turn{{Message: before.Message}})
				if err != nil {
					return err
				}
				if who := earlier[0].lastPerson(before.Text, len(before.Text)); who != "" {
					if s.Source != before.Key {
						s.Asked = "" // a statement copies from one turn only, so that erasing that turn finds the copy
					}
					s.About, s.Leans, s.Source = who, true, before.Key
					break
				}
			}
		}
	}
	return nil
}

// IsPronoun reports whether a statement's About names nobody.
func IsPronoun(about string) bool {
	words := text.Words(about)
	return len(words) > 0 && (text.IsStopword(words[0]) || text.IsStopword(strings.TrimSuffix(words[0], "s"))) && len(words) == 1
}

// lastPerson returns whom the statements before an offset last spoke of, or "".
func (r *Reading) lastPerson(said string, offset int) string {
	for _, s := range slices.Backward(r.Statements) {
		switch {
		case s.Start >= offset || !s.InEarnest():
		case s.Kept() && s.Attribute.NamesPerson() && len(s.Values) > 0:
			return strings.Join(s.ValueWords(said), " ")
		case s.About != "" && !IsPronoun(s.About):
			return s.About
		}
	}
	return ""
}

// ValueWords returns the statement's values, given the text of its message.
func (s *Statement) ValueWords(said string) []string {
	return each.Map(s.Values, func(value memory.Span) string { return Words(said, value) })
}

// Question returns what another speaker asked last in the turn before, if anything, and that turn's key.
func (t Turn) Question() (string, memory.Key) {
	if len(t.Before) == 0 || sameSpeaker(t.Before[0].Message, t.Message) {
		return "", 0
	}
	before := t.Before[0]
	for _, span := range slices.Backward(text.Sentences(before.Text)) {
		if sentence := Words(before.Text, span); text.IsQuestion(sentence) && len(sentence) <= maxAskedBytes {
			return sentence, before.Key
		}
	}
	return "", 0
}

// Previous returns the speaker's own last turn, or 0.
func (t Turn) Previous() memory.Key {
	for _, before := range t.Before {
		if sameSpeaker(before.Message, t.Message) {
			return before.Key
		}
	}
	return 0
}
