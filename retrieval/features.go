package retrieval

import (
	"cmp"
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// scales holds the extremes among a query's candidates, which put its signals
// on a scale from 0 to 1.
type scales struct {
	topCosine, lowCosine float32
	topKeyword           float32
	topThread            float32
	oldest, newest       int64
}

// minCosineRange keeps a small store's slight differences from filling the scale.
const minCosineRange = 0.2

func (s *search) measureScales() {
	sc := scales{oldest: math.MaxInt64, newest: math.MinInt64}
	var echo float32
	for _, c := range s.candidates {
		sc.oldest, sc.newest = min(sc.oldest, c.Time.Unix()), max(sc.newest, c.Time.Unix())
		if !s.recallable(c.entry) {
			continue
		}
		if s.isQuery(c.text) { // its perfect match would flatten all the others
			echo = c.hit.score
			continue
		}
		sc.topCosine, sc.topKeyword = max(sc.topCosine, c.cosine), max(sc.topKeyword, c.hit.score)
		if c.thread != nil {
			t := &s.byThread[c.thread.id]
			sc.topThread, t.cosine = max(sc.topThread, t.keyword), max(t.cosine, c.cosine)
		}
	}
	sc.topKeyword = cmp.Or(sc.topKeyword, echo)
	if len(s.Similar) > 0 {
		sc.lowCosine = max(0, min(s.Similar[len(s.Similar)-1].Score, sc.topCosine-minCosineRange))
	}
	s.scale = sc
}

func ratio(part, whole float32) float32 {
	if whole <= 0 {
		return 0
	}
	return max(0, part/whole)
}

func (s *search) scaleCosine(cosine float32) float32 {
	return min(1, ratio(cosine-s.scale.lowCosine, max(s.scale.topCosine-s.scale.lowCosine, minCosineRange)))
}

func (s *search) vectorOf(c *candidate) float32 { return s.scaleCosine(c.cosine) }

func (s *search) keywordOf(h hit) float32 { return min(1, ratio(h.score, s.scale.topKeyword)) }

func lengthOf(terms int32) float32 { return min(1, float32(math.Log(float64(1+terms)))/4) }

// A nearTurn is how a neighbour of a candidate matches the query.
type nearTurn struct {
	hit    hit
	cosine float32
	asks   bool
	sketch sketch
}

// near reads no more than the traits of a turn that is no candidate, if it can help it.
func (s *search) near(c *candidate, offset int) nearTurn {
	key, found := c.beside(offset)
	if !found {
		return nearTurn{}
	}
	p, _ := s.table.Find(key)
	if n := s.bySlot[p.Slot()]; n != nil {
		return nearTurn{n.hit, n.cosine, n.traits.asks > 0, n.traits.sketch}
	}
	if !p.Admitted(&s.filter) || (s.only != nil || s.Only != nil) && !s.visible(s.entry(key)) {
		return nearTurn{}
	}
	traits := traitsAt(p)
	return nearTurn{hit: s.hitAt(p), asks: traits.asks > 0, sketch: traits.sketch}
}

func (s *search) measure(c *candidate) {
	c.values = rank.Values{rank.Constant: vec.Bit[float32](s.timeWeights != nil)}
	s.measureMatch(c)
	s.measureContext(c)
	s.measureTime(c)
	s.measureKind(c)

	// Being the right kind of answer, or in the right session, counts as far as
	// the memory is on the topic at all.
	v := &c.values
	onTopic := min(1, 2*max(v[rank.Vector], v[rank.Keyword], v[rank.VectorAsked], v[rank.KeywordAsked], v[rank.Linked]))
	v[rank.VectorFact] = v[rank.Vector] * v[rank.Fact]
	v[rank.TimeForWhen] *= onTopic
	v[rank.NumberForAmount] *= onTopic
	v[rank.NameForWhich] *= onTopic
	v[rank.VectorSession] *= (1 + onTopic) / 2
}

func (s *search) measureMatch(c *candidate) {
	v := &c.values
	v[rank.Vector] = s.vectorOf(c)
	v[rank.Cosine] = max(0, c.cosine-s.scale.lowCosine) * 2
	v[rank.Keyword] = s.keywordOf(c.hit)
	v[rank.Coverage] = s.keywords.coverage(c.hit.terms)
	v[rank.Feedback] = c.feedback
	v[rank.Linked] = c.linked
}

// measureContext credits a turn with what its neighbours and session match: an
// answer often shares no word with the question that it follows.
func (s *search) measureContext(c *candidate) {
	v := &c.values
	before2, before, after, after2 := s.near(c, -2), s.near(c, -1), s.near(c, 1), s.near(c, 2)
	v[rank.VectorBefore], v[rank.VectorAfter] = s.scaleCosine(before.cosine), s.scaleCosine(after.cosine)
	v[rank.VectorNearby] = s.scaleCosine(max(before2.cosine, after2.cosine))
	v[rank.KeywordEarlier] = s.keywordOf(before2.hit)
	v[rank.KeywordPair] = s.keywords.coverage(before.hit.terms | c.hit.terms)
	v[rank.NewCoverage] = s.keywords.coverage(c.hit.terms &^ before.hit.terms &^ before2.hit.terms)
	if c.byPerson() || s.asked.Reply || slices.Contains(s.speakers, c.Speaker) {
		v[rank.Fresh] = c.traits.sketch.freshAfter(&before.sketch, &before2.sketch)
	}
	if before.asks {
		v[rank.VectorAsked], v[rank.KeywordAsked] = v[rank.VectorBefore], s.keywordOf(before.hit)
	}
	v[rank.KeywordWindow] = s.keywords.coverage(before2.hit.terms | before.hit.terms | c.hit.terms | after.hit.terms)
	if c.thread == nil || c.Session == "" {
		// A memory on its own is its own session.
		v[rank.VectorSession], v[rank.SessionBest], v[rank.KeywordSession] = v[rank.Vector], v[rank.Vector], v[rank.Keyword]
		return
	}
	v[rank.VectorSession] = s.scaleCosine(max(c.cosine, s.byThread[c.thread.id].cosine))
	v[rank.KeywordSession] = min(1, ratio(s.byThread[c.thread.id].keyword, s.scale.topThread))
	v[rank.SessionBest] = v[rank.Vector] * vec.Bit[float32](c.cosine >= s.byThread[c.thread.id].cosine)
	v[rank.Opening] = 2 / float32(2+c.turn)
}

func (s *search) measureTime(c *candidate) {
	v, at := &c.values, c.Time.Unix()
	if s.timeWeights != nil {
		// An assistant's closing turn says how things were left.
		v[rank.Latest] = vec.Bit[float32](c.Role == memory.RoleAssistant && c.Session != "" && c.neighbour(1) == nil && c.traits.terms > shortWords/2)
	} else if s.wantsLatest() {
		v[rank.Latest] = ratio(float32(at-s.scale.oldest), float32(max(s.scale.newest-s.scale.oldest, secondsPerDay)))
	}
	if len(s.periods) == 0 {
		return
	}
	// An event is mostly told of in the days after it, seldom before.
	switch gap := s.gap(at); {
	case gap == 0:
		v[rank.SaidInRange], v[rank.SaidNearRange] = 1, 1
	case gap > 0:
		v[rank.SaidNearRange] = 1 / (1 + gap*gap/25)
	default:
		v[rank.SaidNearRange] = 1 / (1 + gap*gap)
	}
	v[rank.EventInRange] = s.eventInRange(c.entry, c.text)
}

// measureKind describes who spoke and what sort of thing they said.
func (s *search) measureKind(c *candidate) {
	v, t := &c.values, &c.traits
	named := slices.Contains(s.speakers, c.Speaker)
	v[rank.Speaker], v[rank.FirstSpeaker] = vec.Bit[float32](named), vec.Bit[float32](named && s.speakers[0] == c.Speaker)
	v[rank.Length], v[rank.Asks] = lengthOf(t.terms), t.asks
	v[rank.TimeForWhen] = vec.Bit[float32](s.asked.When) * t.has(cueTime)
	v[rank.NumberForAmount] = vec.Bit[float32](s.asked.Amount) * t.has(cueNumber)
	v[rank.Names] = min(float32(t.names), 2) / 2
	v[rank.NameForWhich] = vec.Bit[float32](s.asked.Which && t.names > 0)
	// A summary leads when an overview is asked for, and otherwise yields to its sources.
	v[rank.Summary] = vec.Bit[float32](c.isSummary()) * (3*vec.Bit[float32](s.is(reader.Overview)) - 1)
	switch {
	case c.byPerson() || named:
		v[rank.FirstPerson] = min(float32(t.firstPerson), 3) / 3
		v[rank.SecondPerson] = ratio(float32(t.secondPerson), float32(t.firstPerson)+float32(t.secondPerson)+1)
		v[rank.Preference] = t.has(cuePreference) * t.has(cueFirstPerson)
		v[rank.TimePhrase] = t.has(cueTime)
	case c.Role == memory.RoleAssistant && s.asked.Reply:
		v[rank.AssistantAsked] = 1
	case c.Role == memory.RoleAssistant:
		v[rank.Assistant] = 1
	default:
		v[rank.Assistant] = 0.5 // a tool reports, where an assistant mostly repeats
	}
	v[rank.Rule] = vec.Bit[float32](c.rule)
	for _, statement := range c.statements {
		fit := float32(math.Sqrt(float64(s.asked.Attributes[statement.Attribute])))
		if fit > 0 && statement.Of != "" && !statement.Attribute.NamesPerson() {
			if whom, _ := s.keywords.match(s.Index, statement.Of); whom.terms == 0 {
				fit /= 4 // the query asks of someone else
			}
		}
		v[rank.Fact], v[rank.Attribute] = 1, max(v[rank.Attribute], fit)
		if statement.Attribute == "taste" || statement.Attribute == "favourite" || c.rule {
			v[rank.Preference] = 1
		}
		if !statement.Until.IsZero() {
			v[rank.Outdated] = 1
		}
	}
	if c.strength == 0 { // a candidate is measured several times
		c.strength = s.strengthOf(c)
	}
	v[rank.Strength] = c.strength
}

// strengthOf is centred, so that an ordinary memory scores the same without it.
func (s *search) strengthOf(c *candidate) float32 {
	switch {
	case s.strength != nil:
		return float32(s.strength(&c.Doc)) - 0.5
	case s.Strength != nil:
		return float32(s.Strength(c.Key)) - 0.5
	}
	return 0
}
