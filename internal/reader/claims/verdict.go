package claims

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
	// Retracts means that the earlier claim was never true.
	Retracts
	// Hides means that it asks for the earlier claim to be forgotten.
	Hides
)

// A Verdict is a relation with its strength, from 0 to 1.
type Verdict struct {
	Relation Relation
	Score    float32
	// Crowd is, for a replacement, the most earlier claims among which it holds.
	// The more there are, the likelier it is that one resembles a claim by chance.
	Crowd int32
	// Inferred is set on a doubt that a second reader made a replacement. It is not stored.
	Inferred bool
}

// Among returns v as it stands when its claim has n earlier ones.
func (v Verdict) Among(n int) Verdict {
	if v.Relation == Replaces && n > int(v.Crowd) {
		v.Relation = Doubts
	}
	return v
}

// Beats reports whether v is a better link than other.
func (v Verdict) Beats(other Verdict) bool {
	return v.Relation > other.Relation || v.Relation == other.Relation && v.Score > other.Score
}

const (
	// From replaceAbove a chance is a replacement, and from doubtAbove it is worth recording.
	replaceAbove, doubtAbove = 0.5, 0.15
	// smallCrowd is the number of earlier claims up to which chances hold as they
	// are. Beyond it, the odds that two claims are related fall with its root.
	smallCrowd = 60
)

// weigh turns the chance of a replacement into a verdict.
func weigh(chance float32) Verdict {
	switch margin := odds(chance) / odds(replaceAbove); {
	case chance >= replaceAbove:
		return Verdict{Relation: Replaces, Score: chance, Crowd: int32(min(smallCrowd*margin*margin, 1e9))}
	case chance >= doubtAbove:
		return Verdict{Relation: Doubts, Score: chance}
	}
	return Verdict{}
}

func odds(chance float32) float64 { return float64(chance) / max(1-float64(chance), 1e-9) }
