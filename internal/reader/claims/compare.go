package claims

import (
	"math/bits"
	"slices"

	"github.com/rem-rag/remrag/internal/model/vec"
)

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
	fOldLength
	fSharesRare
	fSharesTwoRare
	fPrefix
	fSharesLast
	fOldLastKept
	fOldValueKept
	fNewValue
	fSubjectNarrowed
	fKeyKept
	fOneSlot
	fOneSlotSingle
	fOneSlotPlural
	fChangeOfValue
	fEndsOld
	fSoleShared
	fNoEvidence
	fSlotsNone
	fSlotsOne
	fSlotsMore
	fSubjectSwapped
	fVerbSwapped
	fVerbKept
	fObjectSwapped
	fObjectKept
	fPlaceSwapped
	fPurposeSwapped
	fParallelOnce
	fParallelTwice
	fHeadsMatch
	fHeadsClash
	fOldHeadKept
	fNewHeadKnown
	fNewHeadUnknown
	fQuantities
	fSameUnit
	fClocks
	fDates
	fTwoValues
	fTargetShared
	fTargetUnshared
	fKeyInValueOut
	fCosineChange
	fCosineValues
	fLeavesSelf
	fMirrorsOther
	fForeignSubject
	fForeignOwner
	fMyOther
	fRewording
	fEventOnTopic
	fKeyQualifiersClash
	fNewValueInTopic
	pairFeatures
)

var pairNames = [pairFeatures]string{
	"cosine", "cosine over 0.3", "cosine over 0.5", "cosine over 0.7", "share of old", "share of new", "shares one",
	"shares two", "shares name", "shares number", "shares first", "single topic", "many topic", "other topic", "numbers differ",
	"names differ", "value differs", "gives up old", "gives up other", "same subject", "old subject kept", "old subject lost",
	"new subject known", "new subject unknown", "subjects clash", "qualifiers clash", "differs twice", "differs once",
	"new person", "old person lost", "polarity flips", "ends shared", "ends unshared", "break in topic", "parallel",
	"parallel single", "parallel plural", "old is remark", "new is remark", "both preferences", "both orders", "new length",
	"old length", "shares rare", "shares two rare", "prefix", "shares last", "old last kept", "old value kept", "new value",
	"subject narrowed", "key kept", "one slot", "one slot single", "one slot plural", "change of value", "ends old", "sole shared",
	"no evidence", "slots none", "slots one", "slots more", "subject swapped", "verb swapped", "verb kept", "object swapped",
	"object kept", "place swapped", "purpose swapped", "parallel once", "parallel twice", "heads match", "heads clash", "old head kept",
	"new head known", "new head unknown", "quantities", "same unit", "clocks", "dates", "two values", "target shared", "target unshared",
	"key in value out", "cosine change", "cosine values", "leaves self", "mirrors other",
	"foreign subject", "foreign owner", "my other", "rewording", "event on topic", "key qualifiers clash", "new value in topic",
}

// A side is how the terms of one claim fare in another.
type side struct {
	terms  []term
	shared uint32 // bit i: the other claim has terms[i]
	count  int    // of shared terms
	rare   int    // of those, the ones that are not common words
	kept   term   // the flags of the shared terms
	own    term   // the flags of the others
}

func align(old, later []term) (a, b side) {
	a.terms, b.terms = old, later
	for i, t := range old {
		for j, u := range later {
			if t.same(u) {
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
			if t&termCommon == 0 {
				s.rare++
			}
		} else {
			s.own |= t & termFlags
		}
	}
}

func (s *side) has(i int) bool { return i >= 0 && s.shared>>i&1 != 0 }

// ownsAll reports whether one term that the other claim lacks has all of these flags.
func (s *side) ownsAll(flags term) bool {
	for i, t := range s.terms {
		if t&flags == flags && !s.has(i) {
			return true
		}
	}
	return false
}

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
		if qualified(a, i) && qualified(b, slices.IndexFunc(b.terms, t.same)) {
			return true
		}
	}
	return false
}

// Below topicCosine, a topic that two claims share is taken for chance.
const topicCosine = 0.22

// describe fills f with the features of a pair. cosine is 0 without vectors.
func describe(f *Features, old, later *Prepared, a, b *side, cosine float32) {
	single := topics().single
	common := old.topics & later.topics
	if cosine != 0 && cosine < topicCosine {
		common = 0 // a word of the topic was used in another sense
	}
	oldSubject, newSubject := (a.kept|a.own)&termSubject != 0, (b.kept|b.own)&termSubject != 0
	first := a.has(0) && b.has(0)
	ends := later.cues.has(cuesOfEnding)
	parallel := first && !later.cues.has(cuesOfBreak)

	f[fCosine] = cosine
	f[fCosineOver30], f[fCosineOver50], f[fCosineOver70] = max(cosine-0.3, 0), max(cosine-0.5, 0), max(cosine-0.7, 0)
	f[fShareOfOld] = float32(a.count) / float32(max(len(a.terms), 1))
	f[fShareOfNew] = float32(b.count) / float32(max(len(b.terms), 1))
	f[fSharesOne], f[fSharesTwo] = vec.Bit[float32](a.count > 0), vec.Bit[float32](a.count > 1)
	f[fSharesName] = vec.Bit[float32]((a.kept|b.kept)&termName != 0)
	f[fSharesNumber] = vec.Bit[float32](a.kept&termNumber != 0)
	f[fSharesFirst] = vec.Bit[float32](first)
	f[fSingleTopic], f[fManyTopic] = vec.Bit[float32](common&single != 0), vec.Bit[float32](common&^single != 0)
	f[fOtherTopic] = vec.Bit[float32](common == 0 && old.topics != 0 && later.topics != 0)
	f[fNumbersDiffer] = vec.Bit[float32](a.own&b.own&termNumber != 0)
	f[fNamesDiffer] = vec.Bit[float32](a.own&b.own&termName != 0)
	f[fValueDiffers] = vec.Bit[float32](a.own&termValue != 0 && b.own&termValue == 0 && !ends)
	f[fGivesUpOld] = vec.Bit[float32](b.kept&termGivenUp != 0)
	f[fGivesUpOther] = vec.Bit[float32](b.kept&termGivenUp == 0 && b.own&termGivenUp != 0)
	f[fSameSubject] = vec.Bit[float32](oldSubject && newSubject && (a.own|b.own)&termSubject == 0)
	f[fOldSubjectKept] = vec.Bit[float32](oldSubject && a.own&termSubject == 0)
	f[fOldSubjectLost] = vec.Bit[float32](a.own&termSubject != 0)
	f[fNewSubjectKnown] = vec.Bit[float32](newSubject && b.own&termSubject == 0)
	f[fNewSubjectUnknown] = vec.Bit[float32](b.own&termSubject != 0)
	f[fSubjectsClash] = vec.Bit[float32](a.own&b.own&termSubject != 0 && a.count > 0 && inSameOrder(a, b) && !first)
	f[fQualifiersClash] = vec.Bit[float32](qualifiesOtherwise(a, b))
	f[fDiffersTwice] = vec.Bit[float32](a.count > 0 && a.gaps() > 1 && b.gaps() > 1 && inSameOrder(a, b))
	f[fDiffersOnce] = vec.Bit[float32](a.count > 0 && a.gaps() <= 1 && b.gaps() <= 1)
	f[fNewPerson] = vec.Bit[float32](later.cues.has(cueOther) && b.own&termSubject != 0 && b.kept&termPerson == 0)
	f[fOldPersonLost] = vec.Bit[float32](a.own&termPerson != 0 && b.own&termPerson != 0)
	f[fPolarityFlips] = vec.Bit[float32](old.negative != later.negative) * f[fShareOfOld]
	f[fEndsShared], f[fEndsUnshared] = vec.Bit[float32](ends && a.count > 0), vec.Bit[float32](ends && a.count == 0)
	f[fBreakInTopic] = vec.Bit[float32](later.cues.has(cuesOfBreak) && common != 0)
	f[fParallel] = vec.Bit[float32](parallel)
	f[fParallelSingle] = vec.Bit[float32](parallel && (old.cues & later.cues).has(cueSingle))
	f[fParallelPlural] = vec.Bit[float32](parallel && (old.cues & later.cues).has(cuePlural))
	f[fOldIsRemark], f[fNewIsRemark] = vec.Bit[float32](old.kind == Remark), vec.Bit[float32](later.kind == Remark)
	f[fBothPreferences] = vec.Bit[float32](old.taste && later.taste && old.negative == later.negative)
	f[fBothOrders] = vec.Bit[float32]((old.cues & later.cues).has(cueImperative))
	f[fNewLength], f[fOldLength] = float32(min(len(b.terms), 12))/12, float32(min(len(a.terms), 12))/12
	f[fSharesRare], f[fSharesTwoRare] = vec.Bit[float32](a.rare > 0), vec.Bit[float32](a.rare > 1)
	f[fPrefix] = float32(min(bits.TrailingZeros32(^(a.shared&b.shared)), 3)) / 3
	f[fSharesLast] = vec.Bit[float32](a.has(len(a.terms)-1) && b.has(len(b.terms)-1))
	f[fOldLastKept] = vec.Bit[float32](a.has(len(a.terms)-1) && !later.cues.has(cuesOfBreak))
	f[fOldValueKept] = vec.Bit[float32](a.kept&termValue != 0 && a.own&termValue == 0 && !later.cues.has(cuesOfBreak))
	f[fNewValue] = vec.Bit[float32](b.own&termValue != 0)
	f[fSubjectNarrowed] = vec.Bit[float32](b.kept&termSubject != 0 && b.own&termSubject != 0 && a.kept&termSubject != 0)
	f[fKeyKept] = vec.Bit[float32](a.has(0) && a.own&termSubject == 0 && b.own&termSubject == 0)
	oneSlot := f[fKeyKept] == 1 && first && a.gaps() == 1 && b.gaps() == 1 && !(old.cues | later.cues).has(cueChatter|cueEvent)
	f[fOneSlot] = vec.Bit[float32](oneSlot)
	f[fOneSlotSingle] = vec.Bit[float32](oneSlot && (oldSubject || common&single != 0 || (old.cues & later.cues).has(cueSingle)))
	f[fOneSlotPlural] = vec.Bit[float32](oneSlot && (old.cues & later.cues).has(cuePlural))
	f[fChangeOfValue] = vec.Bit[float32](later.cues.has(cuesOfBreak|cueNow|cueLasting) && a.own&b.own&termValue != 0)
	f[fEndsOld] = vec.Bit[float32](ends) * f[fShareOfOld]
	f[fSoleShared] = vec.Bit[float32](later.cues.has(cueSole) && a.count > 0)
	f[fNoEvidence] = vec.Bit[float32](!later.cues.has(cuesOfBreak|cueNow|cueLasting|cueSole) && a.own&b.own&termValue == 0 && !oneSlot && old.negative == later.negative)
	swapped := a.own & b.own & termRoles &^ termAside
	slots := bits.OnesCount64(uint64(swapped))
	f[fSlotsNone], f[fSlotsOne], f[fSlotsMore] = vec.Bit[float32](slots == 0), vec.Bit[float32](slots == 1), vec.Bit[float32](slots > 1)
	f[fSubjectSwapped], f[fVerbSwapped] = vec.Bit[float32](swapped&termSubject != 0), vec.Bit[float32](swapped&termVerb != 0)
	f[fVerbKept], f[fObjectKept] = vec.Bit[float32](a.kept&b.kept&termVerb != 0), vec.Bit[float32](a.kept&b.kept&termObject != 0 && a.own&termObject == 0)
	f[fObjectSwapped], f[fPlaceSwapped], f[fPurposeSwapped] = vec.Bit[float32](swapped&termObject != 0), vec.Bit[float32](swapped&(termAt|termTo|termWith|termFrom) != 0), vec.Bit[float32](swapped&(termFor|termOf) != 0)
	mirrored := a.count > 0 && inSameOrder(a, b) && ((a.own|a.kept)^(b.own|b.kept))&termRoles&^termAside == 0
	f[fParallelOnce], f[fParallelTwice] = vec.Bit[float32](mirrored && slots == 1 && swapped != termSubject), vec.Bit[float32](mirrored && (slots > 1 || swapped == termSubject))
	f[fHeadsMatch], f[fHeadsClash] = vec.Bit[float32](a.kept&b.kept&termHead != 0), vec.Bit[float32](a.own&b.own&termHead != 0)
	f[fOldHeadKept], f[fNewHeadKnown], f[fNewHeadUnknown] = vec.Bit[float32](a.kept&termHead != 0), vec.Bit[float32](b.kept&termHead != 0), vec.Bit[float32](b.own&termHead != 0)
	values := a.own & b.own & termValue
	f[fQuantities], f[fClocks], f[fDates] = vec.Bit[float32](values&termQuantity != 0), vec.Bit[float32](values&termClock != 0), vec.Bit[float32](values&termCalendar != 0)
	f[fSameUnit] = vec.Bit[float32](a.countsShared() && b.countsShared())
	f[fTwoValues] = vec.Bit[float32](values&termName != 0 && values&termNumber != 0)
	f[fTargetShared], f[fTargetUnshared] = vec.Bit[float32](b.kept&termTarget != 0 && b.own&termTarget == 0), vec.Bit[float32](b.kept&termTarget == 0 && b.own&termTarget != 0)
	f[fKeyInValueOut] = vec.Bit[float32](a.count > 0 && a.own&(termSubject) == 0 && values != 0 && swapped&termSubject == 0 && f[fParallelTwice] == 0)
	f[fCosineChange], f[fCosineValues] = cosine*vec.Bit[float32](later.cues.has(cuesOfBreak|cueSole)), cosine*vec.Bit[float32](values != 0)
	f[fLeavesSelf] = vec.Bit[float32](old.cues.has(cueSelf) && !later.cues.has(cueSelf|cueGroup))
	f[fMirrorsOther] = vec.Bit[float32](old.cues.has(cueFirstPerson) && b.own&termSubject != 0 && a.kept&b.kept&termVerb != 0)
	foreign := b.own&termHead != 0 && !later.cues.has(cueInvolves)
	f[fForeignSubject] = vec.Bit[float32](foreign && old.cues.has(cueSelf|cueGroup))
	f[fForeignOwner] = vec.Bit[float32](later.cues.has(cueOwned) && !later.cues.has(cueInvolves) && b.own&termSubject != 0 && !old.cues.has(cueOwned|cueOther))
	f[fMyOther] = vec.Bit[float32](foreign && old.cues.has(cueFirstPerson) && later.cues.has(cueSelf|cueGroup) && !later.cues.has(cueCopula))
	f[fRewording] = cosine * vec.Bit[float32](!mirrored && !first && !later.cues.has(cueEvent))
	// The qualifier is then part of what is spoken of, and no value: "chemistry teacher", "English teacher".
	f[fKeyQualifiersClash] = f[fQualifiersClash] * vec.Bit[float32](swapped&termSubject != 0 || a.gaps() > 1 && b.gaps() > 1 && mirrored)
	f[fNewValueInTopic] = vec.Bit[float32](common&single != 0 && values != 0 && later.cues.has(cuesOfChange) && (old.cues & later.cues).has(cueSelf|cueGroup))
	f[fEventOnTopic] = vec.Bit[float32](later.cues.has(cueEvent) && !later.cues.has(cuesOfBreak) && values == 0)
}

// countsShared reports whether a quantity of the claim's own comes before a shared term, its unit.
func (s *side) countsShared() bool {
	for i, t := range s.terms {
		if t&termQuantity != 0 && !s.has(i) && s.has(i+1) && s.terms[i+1]&termJoined != 0 {
			return true
		}
	}
	return false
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
		if !t.same(b.terms[j]) {
			return false
		}
		j++
	}
	return true
}
