package retrieval

import (
	"cmp"
	"math"
	"slices"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

const (
	// evidenceBytes is the length above which evidence gives only an excerpt.
	evidenceBytes = 1000
	// leastScore keeps what was ranked apart from what was not, whose score is 0.
	leastScore = 1e-4
)

// evidence lists the items, with procedures where their scores put them, and
// then, while there is room, the profile, rules and turns that the block holds regardless.
func (s *search) evidence(items []*item, b *block) []memory.Evidence {
	list, listed := []memory.Evidence{}, map[memory.Key]bool{}
	for _, it := range items {
		e := s.describe(it)
		if e.Warrant != memory.WarrantRule && b.holds(sectionSession, it.Key) {
			e.Warrant = memory.WarrantWorking
		}
		list, listed[it.Key] = append(list, e), true
	}
	for n, p := range s.Procedures {
		at := slices.IndexFunc(list, func(e memory.Evidence) bool { return e.Score <= p.Score && e.Steps == nil })
		if at < 0 {
			at = len(list)
		}
		if n == 0 {
			at = min(at, s.limit()-1)
		}
		list = slices.Insert(list, at, describeProcedure(p))
	}
	list = append(list, s.briefEvidence(b)...)
	if b.briefed != nil {
		slices.SortStableFunc(list, func(x, y memory.Evidence) int { return cmp.Compare(math.Floor(y.Score), math.Floor(x.Score)) })
	}
	for _, t := range b.traits {
		if c := s.consider(s.entry(t.Key)); !listed[t.Key] {
			e := s.describe(&item{candidate: c, sources: []string{c.sourceID()}})
			e.Text, e.Score, e.Warrant, e.Outdated = t.Text, t.Confidence*vec.Bit[float64](s.is(reader.Profile)), memory.WarrantFact, false
			list, listed[t.Key] = append(list, e), true
		}
	}
	for _, section := range [...]section{sectionRules, sectionSession} {
		for _, l := range b.lines {
			if l.section != section || l.source == nil || listed[l.source.Key] || len(list) >= s.limit() {
				continue
			}
			e := s.describe(&item{candidate: l.source, sources: []string{l.source.sourceID()}})
			e.Text, e.Score, e.Warrant = join(l.sentences, func(n *sentence) string { return n.text }), 0, memory.WarrantRule
			if section == sectionSession {
				e.Layer, e.Warrant = memory.LayerWorking, memory.WarrantWorking
			}
			list, listed[e.Key] = append(list, e), true
		}
	}
	return list[:min(len(list), s.limit())]
}

func (s *search) describe(it *item) memory.Evidence {
	e := memory.Evidence{
		ID: it.Ref, Key: it.Key, Layer: it.Layer, Text: s.excerpt(it.candidate, evidenceBytes), Time: it.Time,
		Role: it.Role, Speaker: it.Speaker, Origin: it.Origin, Sources: it.sources, Warrant: s.warrant(it), Score: s.scoreOf(it),
	}
	if len(it.statements) > 0 && it.lead == "" && len(s.read(it.candidate)) > 0 {
		e.Outdated = it.sentences[0].outdated != nil
	}
	if s.Query.Explain {
		e.Parts = it.parts(int(rank.NumFeatures))
	}
	return e
}

func (s *search) scoreOf(it *item) float64 {
	if math.IsInf(it.logit, -1) {
		return 0
	}
	return max(round(s.chance(it.logit)), leastScore)
}

// parts returns the n features that moved c's logit the most.
func (c *candidate) parts(n int) map[string]float64 {
	if c.weights == nil {
		return nil
	}
	var parts [rank.NumFeatures]float64
	order := make([]rank.Feature, 0, rank.NumFeatures)
	for f := range rank.NumFeatures {
		parts[f] = float64(c.values[f] * c.weights[f])
		if c.first != nil { // spread the first pass over its own features
			parts[f] += float64(c.weights[rank.FirstPass] * c.first.values[f] * c.first.weights[f])
		}
		if f != rank.FirstPass && round(parts[f]) != 0 {
			order = append(order, f)
		}
	}
	slices.SortStableFunc(order, func(a, b rank.Feature) int {
		return int(math.Round(1e4 * (math.Abs(parts[b]) - math.Abs(parts[a]))))
	})
	named := make(map[string]float64, min(n, len(order)))
	for _, f := range order[:min(n, len(order))] {
		named[f.String()] = round(parts[f])
	}
	return named
}

func describeProcedure(p Procedure) memory.Evidence {
	steps := each.Map(p.Steps, func(step Step) string { return step.Name })
	return memory.Evidence{
		ID: p.ID, Layer: memory.LayerProcedural, Text: p.sentence(), Time: p.Time,
		Sources: append([]string{}, p.Sources...), Warrant: memory.WarrantSimilarity, Score: round(p.Score), Steps: steps,
	}
}

func (p Procedure) sentence() string {
	said := p.Name + ":"
	for i, step := range p.Steps {
		if i > 0 {
			said += " →"
		}
		if said += " " + step.Name; step.Optional {
			said += " (optional)"
		}
	}
	return said
}
