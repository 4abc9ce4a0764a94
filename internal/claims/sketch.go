package claims

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/text"
)

// maxTerms bounds the terms of a sketch, and so the cost of comparing two.
const maxTerms = 24

// A term is a hashed word stem, with flags in its low bits.
type term uint32

const (
	termName    term = 1 << iota
	termNumber       // a quantity, a weekday or a month
	termPerson       // "sister", "landlord"
	termSubject      // in the subject of the first clause
	termGivenUp      // after "instead of", "no longer", "sold"...
	termJoined       // straight after another term, as "alerts" is in "cost alerts"
	termFlags   = termJoined<<1 - 1
)

func (t term) stem() term { return t &^ termFlags }

// A Sketch is what comparing claims needs of their words.
type Sketch struct {
	cues   Cues
	topics uint64
	terms  []term // in the order said, each stem once
}

// Cues returns the cues found in the claim.
func (s Sketch) Cues() Cues { return s.cues }

// Changes reports whether the claim's words announce a change.
func (s Sketch) Changes() bool { return s.cues.has(cuesOfChange) }

func sketch(said []clause, cues Cues) Sketch {
	s := Sketch{cues: cues}
	for n, c := range said {
		inSubject := n == 0 && !c.cues.has(cueImperative)
		givenUp, joined := 0, false
		for i, w := range c.words {
			if endsSubject(c.words, i) {
				inSubject = false
			}
			if in("givesup", w.text) {
				givenUp = 4
			} else if givenUp--; w.text == "to" || w.text == "for" || w.text == "and" || w.text == "with" {
				givenUp = 0
			}
			if text.IsStopword(w.text) || in("empty", w.text) {
				joined = false
				continue
			}
			stem := text.Stem(strings.ReplaceAll(w.text, ",", ""))
			t := hashStem(stem)
			number := w.number() || in("calendar", w.text)
			for flag, set := range [...]bool{w.name && !number, number, in("kin", w.text), inSubject, givenUp > 0 && givenUp < 4, joined} {
				if set {
					t |= 1 << flag
				}
			}
			s.add(t)
			s.topics |= topics().byStem[stem]
			joined = true
		}
	}
	return s
}

func (s *Sketch) add(t term) {
	if len(s.terms) == maxTerms || slices.ContainsFunc(s.terms, func(u term) bool { return u.stem() == t.stem() }) {
		return
	}
	s.terms = append(s.terms, t)
	if t&termNumber != 0 {
		s.cues |= cueNumber
	}
	if t&termName != 0 {
		s.cues |= cueName
	}
}

// endsSubject guesses whether words[i] is the first word after a clause's subject.
func endsSubject(words []word, i int) bool {
	w := words[i].text
	return i > 5 || w == "i" || w == "we" || w == "now" || in("aux", w) || isPast(w) || i > 0 && in("preposition", w) && w != "of" && w != "for"
}

// hashStem is FNV-1a.
func hashStem(stem string) term {
	h := uint32(2166136261)
	for i := range len(stem) {
		h = (h ^ uint32(stem[i])) * 16777619
	}
	return term(h ^ h<<26).stem()
}

// AppendBinary appends the stored form of s to b.
func (s Sketch) AppendBinary(b []byte) ([]byte, error) {
	b = binary.LittleEndian.AppendUint64(b, uint64(s.cues))
	b = binary.LittleEndian.AppendUint64(b, s.topics)
	for _, t := range s.terms {
		b = binary.LittleEndian.AppendUint32(b, uint32(t))
	}
	return b, nil
}

// UnmarshalBinary reverses [Sketch.AppendBinary].
func (s *Sketch) UnmarshalBinary(b []byte) error {
	if len(b) < 16 || len(b)%4 != 0 || len(b) > 16+4*maxTerms {
		return errors.New("a claim's sketch is damaged")
	}
	s.cues, s.topics = Cues(binary.LittleEndian.Uint64(b)), binary.LittleEndian.Uint64(b[8:])
	s.terms = make([]term, len(b)/4-4)
	for i := range s.terms {
		s.terms[i] = term(binary.LittleEndian.Uint32(b[16+4*i:]))
	}
	return nil
}
