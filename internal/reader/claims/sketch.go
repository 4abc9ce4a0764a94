package claims

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
)

// maxTerms bounds the terms of a sketch, and so the cost of comparing two.
const maxTerms = 24

// A term is a hashed word stem in its high half, and what is known of the word in its low half.
type term uint64

const (
	termName term = 1 << iota
	termQuantity
	termClock
	termCalendar
	termPerson  // "sister", "landlord"
	termCommon  // "day", "use"
	termJoined  // straight after another term, as "alerts" is in "cost alerts"
	termHead    // the last word of the subject's noun phrase
	termGivenUp // after "instead of", "no longer", "sold"...
	termTarget  // what a verb of change acts on
	termLabel   // a number that names a thing, as in "locker 31"
	termCue     // the verb of change itself

	// A term has one of these roles.
	termSubject
	termVerb
	termObject
	termAt // after in, on, at...
	termTo
	termFor
	termWith
	termFrom
	termOf
	termAside // in a clause after the first

	termFlags  = 1<<32 - 1
	termNumber = termQuantity | termClock | termCalendar
	termValue  = termName | termNumber
	termRoles  = termAside<<1 - termSubject
)

func (t term) stem() term { return t &^ termFlags }

func (t term) same(u term) bool { return t^u <= termFlags }

// A Sketch is what comparing claims needs of their words.
type Sketch struct {
	cues   Cues
	topics uint64
	terms  []term // in the order said, each stem once
}

// Changes reports whether the claim's words announce a change.
func (s Sketch) Changes() bool { return s.cues.has(cuesOfChange) }

func sketch(said []clause, cues Cues) Sketch {
	s := Sketch{cues: cues}
	main := slices.IndexFunc(said, func(c clause) bool { return len(c.words) > 2 && hasVerb(c.words) })
	if main < 0 {
		main = slices.IndexFunc(said, func(c clause) bool { return len(c.words) > 2 })
	}
	for n, c := range said {
		flags := parse(c)
		for i, w := range c.words {
			if !isTerm(w) {
				continue
			}
			if n != main && len(said) > 1 {
				flags[i] = flags[i]&^(termRoles|termHead) | termAside
			}
			if i > 0 && flags[i]&termQuantity != 0 && flags[i]&termJoined != 0 && (flags[i]&termSubject != 0 || n == 0 && len(c.words) <= 3 && len(said) > 1) {
				flags[i] ^= termQuantity | termLabel
			}
			stem := text.Stem(strings.ReplaceAll(w.text, ",", ""))
			s.add(hashStem(stem) | flags[i])
			s.topics |= topics().byStem[stem]
		}
	}
	return s
}

func isTerm(w word) bool { return !text.IsStopword(w.text) && !in("empty", w.text) }

func (s *Sketch) add(t term) {
	if len(s.terms) == maxTerms || slices.ContainsFunc(s.terms, t.same) {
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

// hashStem is FNV-1a.
func hashStem(stem string) term {
	h := uint32(2166136261)
	for i := range len(stem) {
		h = (h ^ uint32(stem[i])) * 16777619
	}
	return term(h) << 32
}

// AppendBinary appends the stored form of s to b.
func (s Sketch) AppendBinary(b []byte) ([]byte, error) {
	b = binary.LittleEndian.AppendUint64(b, uint64(s.cues))
	b = binary.LittleEndian.AppendUint64(b, s.topics)
	for _, t := range s.terms {
		b = binary.LittleEndian.AppendUint64(b, uint64(t))
	}
	return b, nil
}

// UnmarshalBinary reverses [Sketch.AppendBinary].
func (s *Sketch) UnmarshalBinary(b []byte) error {
	if len(b) < 16 || len(b)%8 != 0 || len(b) > 16+8*maxTerms {
		return errors.New("a claim's sketch is damaged")
	}
	s.cues, s.topics = Cues(binary.LittleEndian.Uint64(b)), binary.LittleEndian.Uint64(b[8:])
	s.terms = make([]term, len(b)/8-2)
	for i := range s.terms {
		s.terms[i] = term(binary.LittleEndian.Uint64(b[16+8*i:]))
	}
	return nil
}
