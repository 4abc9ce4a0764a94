package retrieval

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
)

const (
	// Nothing is recalled unless the best memory has leadChance of being relevant.
	// The others then need tailChance, and tailShare of the best one's.
	leadChance, tailChance, tailShare = 0.025, 0.001, 0.001
	// answerChance takes tailChance's place for a question, which has fewer answers than a list or a request.
	answerChance = 0.002
	// pointChance is what a main point of some time needs.
	pointChance = 0.25
	// unneededOdds is what is left of a memory's odds if the query needs none.
	// Real requests are less often personal than the asker's examples, so its doubt about one counts needPower times.
	unneededOdds, needPower = 0.01, 3
	// Whatever it seems to need, a query is about a memory that has evidentCoverage of
	// its words, if their cosine is evidentCosine or it is no more than keywordWords.
	evidentCoverage, evidentCosine, keywordWords = 0.6, 0.5, 3
)

// A calibration turns one query's logits into chances of being relevant.
type calibration struct{ slope, offset float64 }

func (k calibration) chance(logit float64) float64 {
	return 1 / (1 + math.Exp(-k.slope*logit-k.offset))
}

// measureField describes the scored candidates as a whole: a logit means less
// among strong rivals, and where even the best is a poor match.
func (s *search) measureField() (field rank.Values) {
	var odds, top float64
	first := true
	for _, c := range s.candidates {
		if s.isQuery(c.text) || !s.recallable(c.entry) {
			continue
		}
		if first {
			top, first = c.logit, false
		}
		odds += math.Exp(c.logit - top)
		field[rank.BestCoverage] = max(field[rank.BestCoverage], c.values[rank.Coverage], c.linked*vec.Bit[float32](len(c.names) == 0)) // an inferred fact's words count
	}
	field[rank.Rivals], field[rank.BestCosine], field[rank.Constant] = float32(top+math.Log(max(odds, 1))), s.scale.topCosine, 1
	return field
}

// calibrate sets the chances for the candidates as a stage left them.
func (s *search) calibrate(stage rank.Stage) {
	if s.timeWeights != nil {
		s.calibration = calibration{slope: 1}
		return
	}
	field, weights, need := s.measureField(), s.trial.Model[stage.Chance()][s.intent], float64(s.asked.Need)
	if s.intent == rank.Request {
		need = math.Pow(need, needPower)
	}
	if field[rank.BestCoverage] >= evidentCoverage && (field[rank.BestCosine] >= evidentCosine || text.CountWords(s.Query.Text) <= keywordWords) {
		need = 1
	}
	s.calibration = calibration{float64(weights[rank.FirstPass]), field.Dot(weights) + math.Log(need+(1-need)*unneededOdds)}
	if s.trial.Observe != nil {
		list := rank.List{Stage: stage.Chance(), Intent: s.intent}
		for _, c := range s.candidates {
			field[rank.FirstPass] = float32(c.logit)
			list.Candidates = append(list.Candidates, rank.Candidate{ID: c.ID, Values: field})
		}
		s.trial.Observe(list)
	}
}

// matters reports whether a memory with this logit is worth saying after the items so far.
func (s *search) matters(logit float64, items []*item) bool {
	chance := s.chance(logit)
	switch {
	case s.Query.Fill:
		return true
	case s.is(reader.Chatter) && len(s.context) == 0, s.is(reader.Profile) && len(s.Profile) > 0:
		return false
	case len(items) == 0:
		return chance >= leadChance
	case s.timeWeights != nil:
		return chance >= pointChance
	case s.intent == rank.Question:
		return chance >= answerChance
	}
	return chance >= max(tailChance, tailShare*s.chance(items[0].logit))
}

// firmLink is how strongly the graph must tie a memory to the query for it to be said against its chance.
const firmLink = 0.25

// leadsOnFrom reports whether the graph reached c through a name in one of the items.
// Such a memory has none of the query's words, so its chance is always slight.
func (c *candidate) leadsOnFrom(items []*item) bool {
	return c.linked >= firmLink && c.hit.terms == 0 && slices.ContainsFunc(items, func(it *item) bool {
		return slices.ContainsFunc(c.names, func(name string) bool { return strings.Contains(it.text, name) })
	})
}

const (
	// A memory in much the same words as a better one is about another thing if it
	// lacks this much of what the better one shares with the query.
	lookalikeWords, lackedShare = 0.4, 0.25
	// lookalikeLeaders is how many of the best items others are held against.
	lookalikeLeaders = 2
)

// lookalike reports whether c is a neighbour of what was asked for: the next locker, or another order.
func (s *search) lookalike(c *candidate, items []*item) bool {
	if s.Query.Fill || s.intent != rank.Question {
		return false
	}
	return slices.ContainsFunc(items[:min(len(items), lookalikeLeaders)], func(leader *item) bool {
		lacked := leader.hit.terms &^ c.hit.terms
		adds := c.hit.terms &^ leader.hit.terms
		if s.is(reader.Status) { // only the code says which order is meant
			adds &= s.keywords.identifiers
		}
		if adds != 0 || lacked == 0 {
			return false
		}
		if named := lacked & s.keywords.identifiers; named != 0 && hasIdentifier(c.text, s.keywords.terms[bits.TrailingZeros64(uint64(named))].stem) {
			return true
		}
		if leader.traits.asks >= 0.5 || s.isQuery(leader.text) {
			return false // an answer repeats some of its question's words
		}
		return s.keywords.coverage(lacked) >= lackedShare*s.keywords.coverage(leader.hit.terms) && c.traits.sketch.overlap(&leader.traits.sketch) >= lookalikeWords &&
			!s.replaces(c, leader.candidate)
	})
}

// replaces reports whether c took, or may have taken, the place of something that old says.
func (s *search) replaces(c, old *candidate) bool {
	later, _ := s.doubter(old)
	return later == c || slices.ContainsFunc(old.statements, func(st Statement) bool { return st.By == c.Key })
}
