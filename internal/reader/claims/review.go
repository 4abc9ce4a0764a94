package claims

import (
	"math"

	"github.com/rem-rag/remrag/internal/model/vec"
)

// A Lead is a pair of claims that a reader should see before it is judged.
type Lead struct {
	// Promise ranks the leads of one claim. It is 0 if the pair is no lead.
	Promise float32
	// prior is what the cues add to the reader's log odds.
	prior float32
}

// MaxLeads is how many of a claim's leads are read, in each direction of time.
const MaxLeads = 3

// Reading a statement costs as much as embedding it. Plain statements are read
// if they may be related at all, and asides only if the cues suggest a replacement.
const minRelated, minAsideChance = 0.03, 0.1

// The log odds of a replacement are this sum, from a logistic regression on the
// personas that the reader and the cues were not fitted to. Beyond plainCosine,
// a higher cosine says no more.
const (
	readerWeight, relatedWeight, displacesWeight = 0.52, 0.16, 0.32
	cosineWeight, plainCosine, bias              = 3.1, 0.35, -1
)

// These are set by design, since hiding a true fact is the worse error. The
// reader is apt to take a sibling for a successor: "maths tutor" and "piano
// tutor", or one more language spoken.
const asidePenalty, siblingPenalty, readThreshold = 1, 1.5, 0.5

// Screen is [Judge] for claims that have vectors and a reader at hand. It
// settles restatements and commitments, and leaves replacement to [Lead.Verdict].
func Screen(old, later *Prepared, cosine float32) (Verdict, Lead) {
	a, b, verdict, settled := settle(old, later, cosine)
	if settled {
		return verdict, Lead{}
	}
	model := &Fitted().Vectors
	var f Features
	describe(&f, old, later, &a, &b, cosine)
	related := model.Related.Chance(&f)
	if related < minRelated {
		return Verdict{}, Lead{}
	}
	f.addCues(old.cues, later.cues)
	displaces := model.displaces(&f)
	lead := Lead{
		Promise: related * (1 + displaces),
		prior:   bias + cosineWeight*min(cosine, plainCosine) + relatedWeight*logit(related, 0.002) + displacesWeight*logit(displaces, 0.01),
	}
	lead.prior -= siblingPenalty * max(f[fKeyQualifiersClash], f[fParallelPlural]*vec.Bit[float32](old.negative == later.negative && a.own&b.own&termNumber == 0))
	if (old.cues | later.cues).has(cueAside) {
		if related*displaces < minAsideChance || unlikely(old, later, &a, &b) {
			return Verdict{}, Lead{}
		}
		lead.prior -= asidePenalty
	}
	return Verdict{}, lead
}

// Verdict judges a lead, given the reader's log odds of a replacement.
func (l Lead) Verdict(read float32) Verdict {
	return weigh(sigmoid(readerWeight*read+l.prior), 1, readThreshold)
}

// logit returns the log odds of a chance that is kept a margin away from 0 and 1.
func logit(chance, margin float32) float32 {
	chance = min(max(chance, margin), 1-margin)
	return float32(math.Log(float64(chance / (1 - chance))))
}
