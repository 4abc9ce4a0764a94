package rank

// A Feature is one measurement of a memory against a query, on a scale of about
// 0 to 1. docs/retrieval.md says what each one measures.
type Feature int

// The features.
const (
	Vector Feature = iota
	Cosine
	VectorBefore
	VectorAfter
	VectorNearby
	VectorAsked
	VectorSession
	SessionBest
	VectorFact
	Keyword
	Coverage
	NewCoverage
	KeywordEarlier
	KeywordAsked
	KeywordPair
	KeywordWindow
	KeywordSession
	Feedback
	Attribute
	Speaker
	FirstSpeaker
	SaidInRange
	SaidNearRange
	EventInRange
	TimeForWhen
	NumberForAmount
	NameForWhich
	Latest
	FirstPerson
	SecondPerson
	Preference
	TimePhrase
	Names
	Asks
	Length
	Fresh
	Opening
	Assistant
	AssistantAsked
	Summary
	Linked
	Fact
	Rule
	Outdated
	Strength
	FirstPass
	Reranker
	RerankerRank
	// These describe all of a query's candidates. With FirstPass, they turn a logit into a chance.
	Rivals
	BestCosine
	BestCoverage
	Constant
	NumFeatures
)

var featureNames = [NumFeatures]string{
	Vector: "vector", Cosine: "cosine",
	VectorBefore: "vector_before", VectorAfter: "vector_after", VectorNearby: "vector_nearby",
	VectorAsked: "vector_asked", VectorSession: "vector_session", SessionBest: "session_best", VectorFact: "vector_fact",
	Keyword: "keyword", Coverage: "coverage", NewCoverage: "new_coverage", KeywordEarlier: "keyword_earlier",
	KeywordAsked: "keyword_asked", KeywordPair: "keyword_pair", KeywordWindow: "keyword_window", KeywordSession: "keyword_session", Feedback: "feedback", Attribute: "attribute",
	Speaker: "speaker", FirstSpeaker: "first_speaker", SaidInRange: "said_in_range", SaidNearRange: "said_near_range", EventInRange: "event_in_range",
	TimeForWhen: "time_for_when", NumberForAmount: "number_for_amount", NameForWhich: "name_for_which", Latest: "latest",
	FirstPerson: "first_person", SecondPerson: "second_person", Preference: "preference", TimePhrase: "time_phrase",
	Names: "names", Asks: "asks", Length: "length", Fresh: "fresh", Opening: "opening",
	Assistant: "assistant", AssistantAsked: "assistant_asked", Summary: "summary",
	Linked: "graph", Fact: "fact", Rule: "rule", Outdated: "outdated", Strength: "strength",
	FirstPass: "first_pass", Reranker: "reranker", RerankerRank: "reranker_rank",
	Rivals: "rivals", BestCosine: "best_cosine", BestCoverage: "best_coverage", Constant: "constant",
}

func (f Feature) String() string { return featureNames[f] }

// Values holds a number for each feature: a memory's measurements, or weights.
type Values [NumFeatures]float32

// Dot returns the sum of the products of v and w. Each product is exact in
// float64, so fused multiply-add cannot change the result between CPUs.
func (v *Values) Dot(w *Values) float64 {
	var sum float64
	for f := range v {
		sum += float64(v[f]) * float64(w[f])
	}
	return sum
}

// IsMatch reports whether f measures a fit to the query, so that more of it
// should never lower a score.
func (f Feature) IsMatch() bool { return f <= Latest || f == Linked }
