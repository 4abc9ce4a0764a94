package claims

import "slices"

// The features of a pair of claims, in the order of pairNames.
const (
	fCosine = iota
	fCosineOver30
	fCosineOver50
	fCosineOver70
	fShareOfOld
	fShareOfNew
	fSharesOne
	fSharesTwo
	fSharesName
	fSharesNumber
	fSharesFirst
	fSingleTopic
	fManyTopic
	fOtherTopic
	fNumbersDiffer
	fNamesDiffer
	fValueDiffers
	fGivesUpOld
	fGivesUpOther
	fSameSubject
	fOldSubjectKept
	fOldSubjectLost
	fNewSubjectKnown
	fNewSubjectUnknown
	fSubjectsClash
	fQualifiersClash
	fDiffersTwice
	fDiffersOnce
	fNewPerson
	fOldPersonLost
	fPolarityFlips
	fEndsShared
	fEndsUnshared
	fBreakInTopic
	fParallel
	fParallelSingle
	fParallelPlural
	fOldIsRemark
	fNewIsRemark
	fBothPreferences
	fBothOrders
	fNewLength
	pairFeatures
)

var pairNames = [pairFeatures]string{
	"cosine", "cosine over 0.3", "cosine over 0.5", "cosine over 0.7", "share of old", "share of new", "shares one",
	"shares two", "shares name", "shares number", "shares first", "single topic", "many topic", "other topic", "numbers differ",
	"names differ", "value differs", "gives up old", "gives up other", "same subject", "old subject kept", "old subject lost",
	"new subject known", "new subject unknown", "subjects clash", "qualifiers clash", "differs twice", "differs once",
	"new person", "old person lost", "polarity flips", "ends shared", "ends unshared", "break in topic", "parallel",
	"parallel single", "parallel plural", "old is remark", "new is remark", "both preferences", "both orders", "new length",
}

// A side is how the terms of one claim fare in another.
type side struct {
	terms  []term
	shared uint32 // bit i: the other claim has terms[i]
	count  int    // of shared terms
	kept   term   // the flags of the shared terms
	own    term   // the flags of the others
}

func align(old, later []term) (a, b side) {
	a.terms, b.terms = old, later
	for i, t := range old {
		for j, u := range later {
			if t^u <= termFlags {
				a.shared |= 1 << i
				b.shared |= 1 << j
				a.count++
			}
		}
	}
	b.count = a.count
	a.gatherFlags()
	b.gatherFlags()
	return a, b
}

func (s *side) gatherFlags() {
	for i, t := range s.terms {
		if s.has(i) {
			s.kept |= t & termFlags
		} else {
			s.own |= t & termFlags
		}
	}
}

func (s *side) has(i int) bool { return s.shared>>i&1 != 0 }

func (s *side) whole() bool { return s.count == len(s.terms) }

// gaps counts the runs of terms that the other claim lacks.
func (s *side) gaps() (n int) {
	for i := range s.terms {
		if !s.has(i) && (i == 0 || s.has(i-1)) {
			n++
		}
	}
	return n
}

// qualifiesOtherwise reports whether both claims put a word of their own before
// one that they share, as in "cost alerts" and "security alerts".
func qualifiesOtherwise(a, b *side) bool {
	qualified := func(s *side, i int) bool { return i > 0 && s.has(i) && !s.has(i-1) && s.terms[i]&termJoined != 0 }
	for i, t := range a.terms {
		if qualified(a, i) && qualified(b, slices.IndexFunc(b.terms, func(u term) bool { return t^u <= termFlags })) {
			return true
		}
	}
	return false
}

func flag(b bool) float32 {
	if b {
		return 1
	}
	return 0
}

// describe fills f with the features of a pair. cosine is 0 without vectors.
func describe(f *[pairFeatures]float32, old, later *Prepared, a, b *side, cosine float32) {
	single := topics().single
	common := old.topics & later.topics
	oldSubject, newSubject := (a.kept|a.own)&termSubject != 0, (b.kept|b.own)&termSubject != 0
	first := a.has(0) && b.has(0)
	ends := later.cues.has(cuesOfEnding)
	parallel := first && !later.cues.has(cuesOfBreak)

	f[fCosine] = cosine
	f[fCosineOver30], f[fCosineOver50], f[fCosineOver70] = max(cosine-0.3, 0), max(cosine-0.5, 0), max(cosine-0.7, 0)
	f[fShareOfOld] = float32(a.count) / float32(max(len(a.terms), 1))
	f[fShareOfNew] = float32(b.count) / float32(max(len(b.terms), 1))
	f[fSharesOne], f[fSharesTwo] = flag(a.count > 0), flag(a.count > 1)
	f[fSharesName] = flag((a.kept|b.kept)&termName != 0)
	f[fSharesNumber] = flag(a.kept&termNumber != 0)
	f[fSharesFirst] = flag(first)
	f[fSingleTopic], f[fManyTopic] = flag(common&single != 0), flag(common&^single != 0)
	f[fOtherTopic] = flag(common == 0 && old.topics != 0 && later.topics != 0)
	f[fNumbersDiffer] = flag(a.own&b.own&termNumber != 0)
	f[fNamesDiffer] = flag(a.own&b.own&termName != 0)
	f[fValueDiffers] = flag(a.own&termValue != 0 && b.own&termValue == 0 && !ends)
	f[fGivesUpOld] = flag(b.kept&termGivenUp != 0)
	f[fGivesUpOther] = flag(b.kept&termGivenUp == 0 && b.own&termGivenUp != 0)
	f[fSameSubject] = flag(oldSubject && newSubject && (a.own|b.own)&termSubject == 0)
	f[fOldSubjectKept] = flag(oldSubject && a.own&termSubject == 0)
	f[fOldSubjectLost] = flag(a.own&termSubject != 0)
	f[fNewSubjectKnown] = flag(newSubject && b.own&termSubject == 0)
	f[fNewSubjectUnknown] = flag(b.own&termSubject != 0)
	f[fSubjectsClash] = flag(a.own&b.own&termSubject != 0 && a.count > 0 && inSameOrder(a, b) && !first)
	f[fQualifiersClash] = flag(qualifiesOtherwise(a, b))
	f[fDiffersTwice] = flag(a.count > 0 && a.gaps() > 1 && b.gaps() > 1 && inSameOrder(a, b))
	f[fDiffersOnce] = flag(a.count > 0 && a.gaps() <= 1 && b.gaps() <= 1)
	f[fNewPerson] = flag(later.cues.has(cueOther) && b.own&termSubject != 0 && b.kept&termPerson == 0)
	f[fOldPersonLost] = flag(a.own&termPerson != 0 && b.own&termPerson != 0)
	f[fPolarityFlips] = flag(old.negative != later.negative) * f[fShareOfOld]
	f[fEndsShared], f[fEndsUnshared] = flag(ends && a.count > 0), flag(ends && a.count == 0)
	f[fBreakInTopic] = flag(later.cues.has(cuesOfBreak) && common != 0)
	f[fParallel] = flag(parallel)
	f[fParallelSingle] = flag(parallel && (old.cues & later.cues).has(cueSingle))
	f[fParallelPlural] = flag(parallel && (old.cues & later.cues).has(cuePlural))
	f[fOldIsRemark], f[fNewIsRemark] = flag(old.kind == Remark), flag(later.kind == Remark)
	f[fBothPreferences] = flag(old.taste && later.taste && old.negative == later.negative)
	f[fBothOrders] = flag((old.cues & later.cues).has(cueImperative))
	f[fNewLength] = float32(min(len(b.terms), 12)) / 12
}

// inSameOrder reports whether the shared terms come in one order in both claims.
func inSameOrder(a, b *side) bool {
	j := 0
	for i, t := range a.terms {
		if !a.has(i) {
			continue
		}
		for !b.has(j) {
			j++
		}
		if t^b.terms[j] > termFlags {
			return false
		}
		j++
	}
	return true
}
