package claims

import (
	"math/bits"

	"github.com/rem-rag/remrag/memory"
)

// A Relation is how a claim bears on an earlier one.
type Relation uint8

// The relations, weakest first. Their numbers are stored.
const (
	Unrelated Relation = iota
	// Doubts means that it may replace the earlier claim. Both are kept.
	Doubts
	Replaces
	// Fulfils means that it carries out a promise.
	Fulfils
	Restates
)

// A Verdict is a relation with its strength, from 0 to 1.
type Verdict struct {
	Relation Relation
	Score    float32
	// Crowd is, for a replacement, the most earlier claims among which it holds.
	// The more there are, the likelier it is that one resembles a claim by chance.
	Crowd int32
}

// Among returns v as it stands when its claim has n earlier ones.
func (v Verdict) Among(n int) Verdict {
	if v.Relation == Replaces && n > int(v.Crowd) {
		v.Relation = Doubts
	}
	return v
}

// smallCrowd is the number of earlier claims up to which a model's chances hold
// as they are. Beyond it, the odds that two claims are related fall with its root.
const smallCrowd = 40

// crowd solves for the number at which a replacement's chance falls to threshold.
func crowd(related, displaces, threshold float32) int32 {
	odds := func(chance float32) float64 { return float64(chance) / max(1-float64(chance), 1e-9) }
	margin := odds(related) / odds(threshold/displaces)
	return int32(min(smallCrowd*margin*margin, 1e9))
}

// Beats reports whether v is a better link than other.
func (v Verdict) Beats(other Verdict) bool {
	return v.Relation > other.Relation || v.Relation == other.Relation && v.Score > other.Score
}

// A Prepared claim is ready to be compared with many others.
type Prepared struct {
	Sketch
	signature [4]uint64 // a bit for each term
	kind      memory.FactKind
	rule      memory.RuleKind
	speaker   string
	negative  bool
	done      bool
	taste     bool
	embedded  bool
}

// Prepare readies a speaker's claim. embedded says that it has a vector of the local model.
func Prepare(c Claim, speaker string, embedded bool) Prepared {
	p := Prepared{
		Sketch: c.Sketch, kind: c.Kind, rule: c.Rule, speaker: speaker, negative: c.Negative, done: c.Done,
		taste: c.Sketch.cues.has(cuePrefers | cueDislikes), embedded: embedded,
	}
	for _, t := range p.terms {
		p.signature[t>>32&3] |= 1 << (t >> 34 & 63)
	}
	return p
}

// Embedded reports whether p has a vector of the local model.
func (p *Prepared) Embedded() bool { return p.embedded }

// Closeness ranks the claims that p could be judged against, from 0 to 1. It is
// quick, and the same both ways. It is 0 for a pair that is not [Near].
func (p *Prepared) Closeness(q *Prepared, cosine float32) float32 {
	if !Near(p, q, cosine) {
		return 0
	}
	if p.embedded && q.embedded {
		return min(cosine, 1)
	}
	shared := bits.OnesCount64(p.topics & q.topics)
	all := shared + len(p.terms) + len(q.terms)
	for i, word := range p.signature {
		shared += 2 * bits.OnesCount64(word&q.signature[i])
	}
	return float32(shared) / float32(all)
}

func (p *Prepared) mayShareTerm(q *Prepared) bool {
	return p.signature[0]&q.signature[0]|p.signature[1]&q.signature[1]|p.signature[2]&q.signature[2]|p.signature[3]&q.signature[3] != 0
}

const (
	// Below nearCosine, claims need a word or topic in common to be compared.
	// Below farCosine, not even that is enough.
	nearCosine, farCosine = 0.16, 0.1
	// paraphraseCosine is where two wordings mean the same.
	paraphraseCosine = 0.88
	// doubtAbove is the least chance of a replacement that is worth recording.
	doubtAbove = 0.15
)

// Judge returns how later bears on old. cosine is that of their vectors, and is
// ignored unless both were prepared with one.
func Judge(old, later *Prepared, cosine float32) Verdict {
	model := &Fitted().Vectors
	if !old.embedded || !later.embedded {
		model, cosine = &Fitted().Words, 0
	}
	a, b, verdict, settled := settle(old, later, cosine)
	if settled || unlikely(old, later, &a, &b) {
		return verdict
	}
	var f Features
	describe(&f, old, later, &a, &b, cosine)
	related := model.Related.Chance(&f)
	if related < doubtAbove {
		return Verdict{}
	}
	f.addCues(old.cues, later.cues)
	return weigh(related, model.displaces(&f), model.Threshold)
}

// weigh turns the chances that two claims are related, and that the later then
// displaces the earlier, into a verdict.
func weigh(related, displaces, threshold float32) Verdict {
	switch chance := related * displaces; {
	case chance >= threshold:
		return Verdict{Relation: Replaces, Score: chance, Crowd: crowd(related, displaces, threshold)}
	case chance >= doubtAbove:
		return Verdict{Relation: Doubts, Score: chance}
	}
	return Verdict{}
}

// settle aligns two claims, and gives the verdicts that need no model.
func settle(old, later *Prepared, cosine float32) (a, b side, verdict Verdict, settled bool) {
	if !Near(old, later, cosine) || !sameSubject(old, later) {
		return a, b, Verdict{}, true
	}
	a, b = align(old.terms, later.terms)
	switch {
	case old.kind == memory.FactCommitment:
		return a, b, judgeCommitment(old, later, &a, &b), true
	case restates(old, later, &a, &b, cosine):
		return a, b, Verdict{Relation: Restates, Score: float32(2*a.count+1) / float32(len(a.terms)+len(b.terms)+1)}, true
	}
	return a, b, Verdict{}, barred(old, later, &a, &b)
}

// Near is the quick test, the same both ways, that two claims must pass for [Judge] to relate them.
func Near(a, b *Prepared, cosine float32) bool {
	if a.embedded && b.embedded && (cosine >= nearCosine || cosine < farCosine) {
		return cosine >= nearCosine
	}
	return a.topics&b.topics != 0 || a.mayShareTerm(b)
}

// sameSubject reports whether two claims can be about one thing. Between two
// speakers, only an outright change to something that belongs to neither is.
func sameSubject(old, later *Prepared) bool {
	if (old.kind == memory.FactCommitment) != (later.kind == memory.FactCommitment) {
		return false
	}
	return old.speaker == later.speaker ||
		!(old.cues|later.cues).has(cueSelf|cueGroup|cueOther|cueReaction) && later.cues.has(cuesOfBreak) && old.kind != memory.FactCommitment
}

// cuesOfTime place a claim somewhere other than the lasting present.
const cuesOfTime = cueBackThen | cueUsedTo | cueFuture | cueTemporary | cueGoal

// restates reports whether later says again what old says, and nothing more.
func restates(old, later *Prepared, a, b *side, cosine float32) bool {
	if old.negative != later.negative || (old.cues ^ later.cues).has(cuesOfTime|cueOther|cueNegation) || b.own&(termValue|termPerson|termLabel) != 0 ||
		a.count == 0 || (old.kind == memory.FactRule) != (later.kind == memory.FactRule) && !a.whole() {
		return false
	}
	if a.kept&termGivenUp != b.kept&termGivenUp || later.cues.has(cueSwitch|cueInstead) && !inSameOrder(a, b) {
		return false // "from tea to coffee", then "from coffee to tea"
	}
	switch {
	case a.whole() && b.whole():
		return inSameOrder(a, b) || a.kept&termValue == 0 || a.count < 4
	case (old.kind == Remark) != (later.kind == Remark):
		return false
	case cosine >= paraphraseCosine && a.own&termValue == 0 && (a.whole() || b.whole()):
		return true
	}
	// "I've moved to Ghent", then "I live in Ghent": one matter, one value, and no other word.
	return old.topics&later.topics&topics().single != 0 && a.kept&b.kept&termValue != 0 && len(b.terms)-b.count <= 1 &&
		len(a.terms)-a.count <= 2 && (b.whole() || later.topics&^old.topics == 0 && !b.has(0)) && a.own&termPerson == 0
}

// judgeCommitment links the report of a deed to its promise, and a repeated
// promise or report to the first.
func judgeCommitment(old, later *Prepared, a, b *side) Verdict {
	const id = termNumber | termLabel
	overlap := float32(a.count) / float32(max(min(len(a.terms), len(b.terms)), 1))
	switch {
	case a.own&id != 0 && b.own&id != 0 && a.kept&id == 0, a.own&b.own&termName != 0:
		return Verdict{}
	case old.done == later.done && a.whole() && b.whole():
		return Verdict{Relation: Restates, Score: 1}
	case !old.done && later.done && (a.count > 1 && overlap >= 0.5 || a.kept&id != 0 && a.count > 1 || a.has(0) && b.has(0) && overlap >= 0.5):
		return Verdict{Relation: Fulfils, Score: overlap}
	}
	return Verdict{}
}
