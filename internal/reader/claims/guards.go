package claims

import (
	"slices"

	"github.com/rem-rag/remrag/memory"
)

// barred holds the cases in which later never replaces old, whatever a model says.
func barred(old, later *Prepared, a, b *side) bool {
	switch {
	case old.rule.Vital():
		// One more allergy never cancels another: the claim must name this one and end it.
		ends := later.negative || later.cues.has(cuesOfEnding|cueUsedTo) || later.cues.has(cueCorrection) && later.cues.has(cueNegation)
		return !ends || later.cues.has(cueOther|cueGoal|cueFuture|cueStill) || later.rule != "" || !namesCondition(a, b)
	case a.own&b.own&termLabel != 0 && !later.cues.has(cueAmount):
		return true // locker 31 is not locker 37
	case old.cues.has(cueEvent) && (old.cues.has(cueBackThen) || old.kind == Remark && !old.cues.has(cueSwitch|cueInstead|cueAmount|cueNow|cueLasting)),
		old.kind == Remark && old.cues.has(cueRecent|cueTemporary) && !old.cues.has(cuesOfChange):
		return !later.cues.has(cueInstead | cueCorrection) // what happened stays true, unless it is corrected
	case later.cues.has(cueUsedTo) && !later.cues.has(cueNow|cuesOfBreak) && !a.whole():
		return true
	case later.cues.has(cueBackThen) && later.cues.has(cueEvent) && !later.cues.has(cueNow|cueLasting|cueNoLonger|cueSwitch):
		return true // a memory of the past
	case later.cues.has(cueAlso|cueStill|cueTemporary) && !later.cues.has(cuesOfBreak|cueSole) && (later.cues.has(cueAlso) || !later.cues.has(cueLasting)) && a.own&b.own&termNumber == 0:
		return true // one more, or only for now
	}
	// Dislikes and prohibitions add up.
	return (old.cues & later.cues).has(cuePrefers|cueDislikes|cueForbids) && old.negative && later.negative &&
		!later.cues.has(cuesOfBreak) && a.own&b.own&termNumber == 0
}

// unlikely holds the cases in which only a reader may find that later replaces old.
func unlikely(old, later *Prepared, a, b *side) bool {
	switch {
	case old.rule.Vital():
		return false
	case a.ownsAll(termName|termSubject) && b.ownsAll(termName|termSubject) && !(old.cues | later.cues).has(cueInvolves):
		return true // one firm is not another
	case a.count == 0 && old.cues.has(cueSelf) && !later.cues.has(cueSelf|cueGroup|cueImperative|cuesOfBreak|cueSole|cueNumber) && b.ownsAll(termName|termSubject):
		return true // news of someone else
	case later.kind == Remark && later.cues.has(cueImperative) && !old.cues.has(cueImperative) && b.own&termValue == 0 && !later.cues.has(cuesOfChange|cueSole|cueEvery):
		return true // a request that brings no news
	case later.rule.Vital() && !old.negative:
		return true
	case later.kind == memory.FactGoal && old.kind != memory.FactGoal && !later.cues.has(cuesOfBreak) && a.own&b.own&termQuantity == 0:
		return true
	case later.cues.has(cueMention) && !later.cues.has(cuesOfChange|cueRecent), old.cues.has(cueMention) && !old.cues.has(cuesOfChange) && !later.cues.has(cuesOfBreak):
		return true // a question that only mentions a thing
	case later.cues.has(cueOwned) && !later.cues.has(cueInvolves) && !b.has(0) && b.terms[0]&termSubject != 0 && a.kept&b.kept&termHead != 0:
		return true // "my teacher's car" is not "my car"
	case later.cues.has(cueOther) && !later.cues.has(cueRelation|cueInvolves) && b.own&termSubject != 0 && !namesSubject(a, b) &&
		(!old.cues.has(cueOther) || b.own&termPerson != 0):
		// Someone else's affair, unless it is put as a change to the speaker's: "the landlord raised the rent".
		mirrors := later.cues.has(cueOwned) || a.kept&b.kept&termVerb != 0
		endsIt := later.cues.has(cuesOfEnding) && b.kept&termGivenUp == 0 && a.count > 0 && b.terms[0]&termPerson == 0
		return mirrors || later.cues.has(cueCopula|cueSelf|cueGroup) && !endsIt
	}
	return false
}

// namesSubject reports whether the earlier claim mentions the person that the later is about.
func namesSubject(a, b *side) bool {
	for i, t := range b.terms {
		if b.has(i) && t&termSubject != 0 && (t&termPerson != 0 || (t|a.kept)&termName != 0 && b.own&termName == 0 && i == 0) {
			return true
		}
	}
	return false
}

// namesCondition reports whether the later claim is about the very condition
// that a vital rule is, and not merely about the food or thing that it names.
func namesCondition(a, b *side) bool {
	thing, condition := false, slices.ContainsFunc(b.terms, func(t term) bool { return conditionWords()[t.stem()] })
	for i, t := range a.terms {
		thing = thing || a.has(i) && !conditionWords()[t.stem()] && t&termCommon == 0
	}
	return a.whole() || thing && condition
}
