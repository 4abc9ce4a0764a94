package retrieval

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// How many candidates each source puts forward.
const (
	keywordCandidates = 96
	// The turns around this many of the best become candidates too.
	seedCandidates = 16
)

// gather collects the candidates. It uses no fitted weight, so that a refit is
// judged on the same candidates that it will later be given.
func (s *search) gather() {
	for i, match := range s.Similar {
		c := s.consider(s.entry(match.Key))
		if c == nil {
			continue
		}
		if c.cosine = max(c.cosine, match.Score); c.matches == nil {
			c.matches = s.Similar[i : i+1 : i+1]
		} else {
			c.matches = append(c.matches, match)
		}
	}
	s.gatherKeywords()
	s.gatherPeriods()
	for _, key := range s.stating {
		s.consider(s.entry(key))
	}
	for _, link := range s.Linked {
		if c := s.consider(s.entry(link.Key)); c != nil {
			c.linked = max(c.linked, float32(link.Score))
			c.names = append(c.names, link.Names...)
		}
	}
	s.gatherRules()

	seeds := s.seeds()
	for _, seed := range seeds {
		for _, offset := range [...]int{-2, -1, 1, 2} {
			s.consider(seed.neighbour(offset))
		}
	}
	s.gatherFeedback(seeds)
}

func (s *search) visible(e *entry) bool {
	return e != nil && (!s.abroad(e) || s.carried[e.Key] != nil) && s.filter.Admits("", e.Tags, e.Time) && (s.only == nil || s.only(e)) &&
		(s.Only == nil || s.Only[e.Key] || e.isSummary())
}

func (s *search) recallable(e *entry) bool { return s.wanted == nil || s.wanted(e) }

// isQuery reports whether a text is a copy of the query: an agent often stores a message and then asks with it.
func (s *search) isQuery(said string) bool { return strings.EqualFold(said, s.Query.Text) }

// narrow adds a condition to what may be recalled.
func (s *search) narrow(wanted func(*entry) bool) {
	before := s.wanted
	s.wanted = func(e *entry) bool { return (before == nil || before(e)) && wanted(e) }
}

// consider returns the candidate for e, making one if need be. It returns nil
// if e is nil or the query may not see it.
func (s *search) consider(e *entry) *candidate {
	if !s.visible(e) {
		return nil
	}
	if c := s.bySlot[e.slot]; c != nil {
		return c
	}
	c := s.newCandidate(e)
	c.text, c.traits, c.hit = e.Text, e.traits, s.hitAt(e.place)
	if o, isOpen := s.opened[e.Key]; isOpen {
		c.text, c.traits = o.text, o.traits
	}
	c.text = s.showable(e, c.text)
	s.labelProject(c)
	if s.Standing != nil {
		c.statements = s.Standing(e.Key)
	}
	for i, st := range c.statements {
		if !s.mayGloss(e, st.About) {
			c.statements[i].About = ""
		} else if st.About != "" { // "she" is found by her name
			c.hit, _ = s.keywords.match(s.Index, st.About+" "+c.text)
		}
	}
	s.candidates = append(s.candidates, c)
	return c
}

// showable returns a text of e less what is to be forgotten, and any block of ours that was pasted into it.
func (s *search) showable(e *entry, said string) string {
	if said = reader.WithoutBlocks(said); s.abroad(e) {
		said = s.carriedRules(e, said)
	}
	switch {
	case strings.TrimSpace(said) == "":
		return ""
	case s.Withhold == nil:
		return said
	case e.isSummary():
		return s.Withhold(e.Key, time.Time{}, said) // it may quote from any time
	}
	return s.Withhold(e.Key, e.Time, said)
}

// mayGloss reports whether words that e took from the turn before it may be shown.
func (s *search) mayGloss(e *entry, gloss string) bool {
	return s.showable(e, gloss) == gloss && (e.neighbour(-1) == nil || s.filter.Admits(e.neighbour(-1).Project, e.neighbour(-1).Tags, e.Time))
}

// prior favours what a person said, and the speaker and dates that the query
// names, when choosing which matches to look at.
func (s *search) prior(r *row) float32 {
	prior := float32(1)
	if r.byPerson || s.asked.Reply {
		prior *= 1.5
	}
	if r.speaker != 0 && slices.Contains(s.speakerHashes, r.speaker) {
		prior *= 1.3
	}
	if len(s.periods) > 0 && s.gap(r.time) == 0 {
		prior *= 1.5
	}
	return prior
}

func (s *search) gatherKeywords() {
	for _, m := range s.matched {
		s.follow(m.place, m.score*s.prior(m.Row()))
	}
	for _, o := range s.bestLeads(max(keywordCandidates, s.Query.K), s.visible) {
		s.consider(o.entry)
	}
}

func (s *search) candidate(key memory.Key) *candidate {
	if e := s.entries[key]; e != nil {
		return s.bySlot[e.slot]
	}
	return nil
}

// seeds returns the best candidates by a plain sum of vector and keyword scores.
func (s *search) seeds() []offer {
	s.measureScales()
	best := shortlist{size: seedCandidates}
	for _, c := range s.candidates {
		if score := s.vectorOf(c) + s.keywordOf(c.hit); score > 0 {
			best.offer(c.entry, score*s.prior(c.place.Row()))
		}
	}
	return best.finish()
}

// A shortlist keeps the best few of many entries.
type shortlist struct {
	size   int
	bar    float32 // no lower score can enter
	offers []offer
}

type offer struct {
	*entry
	score float32
}

func (l *shortlist) offer(e *entry, score float32) {
	if score < l.bar {
		return
	}
	if l.offers = append(l.offers, offer{e, score}); len(l.offers) == 2*l.size {
		l.bar = l.finish()[l.size-1].score
	}
}

// finish returns the best offers in order.
func (l *shortlist) finish() []offer {
	slices.SortFunc(l.offers, func(a, b offer) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return newerFirst(a.entry, b.entry)
	})
	l.offers = l.offers[:min(l.size, len(l.offers))]
	return l.offers
}
