package consolidation

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// These bound a phrase that is taken from the text, a fact's value, and either.
	maxPhraseWords, maxValueWords, maxTitleBytes = 4, 6, 60
	// A fact names a topic if its value is this typical, beside the most typical phrase.
	factShare = 0.5
	// A second value or phrase joins a title if it is this typical, beside the first.
	secondShare = 0.6
	untitled    = "Various"
)

// headings gives the word under which a person would file an attribute's
// values. Those of the others, such as a goal or a milestone, speak for themselves.
var headings = map[memory.Attribute]string{
	"home": "Home", "housing": "Home", "origin": "Origins", "employer": "Work", "occupation": "Work", "work": "Work", "colleague": "Work",
	"education": "Education", "income": "Money", "money": "Money", "partner": "Family", "child": "Family", "relative": "Family",
	"friend": "Friends", "pet": "Pets", "health": "Health", "medication": "Health", "allergy": "Allergies", "diet": "Diet",
	"language": "Languages", "hobby": "Hobbies", "taste": "Likes", "favourite": "Likes", "trip": "Travel", "project": "Project",
	"tool": "Tools", "convention": "Conventions", "decision": "Decisions", "setup": "Setup", "subscription": "Subscriptions",
}

// A label is some words that could name a topic.
type label struct {
	words   string
	terms   []string
	heading string // that of a fact's value
	// holders counts the messages that say it, of which last is the latest.
	holders int
	last    *Memory
	score   float64
}

// titleOf names a topic by the values of its typical facts, or else by its most typical phrases.
func (p *planner) titleOf(members []*Memory) string {
	weights := p.termWeights(members)
	phrases, values := ranked(p.phrases(members), weights), ranked(p.values(members), weights)
	if len(values) > 0 && (len(phrases) == 0 || values[0].score >= factShare*phrases[0].score) {
		heading := values[0].heading
		title := joined(slices.DeleteFunc(values, func(l *label) bool { return l.heading != heading }))
		if heading != "" && !strings.Contains(strings.ToLower(title), strings.ToLower(heading)) {
			title = heading + ": " + title
		}
		return capitalized(title)
	}
	if len(phrases) == 0 {
		return untitled
	}
	return capitalized(joined(phrases))
}

// stillNames reports whether members still say all that a title does after its heading.
func (p *planner) stillNames(title string, members []*Memory) bool {
	if _, values, headed := strings.Cut(title, ": "); headed {
		title = values
	}
	said := p.termWeights(members)
	return !slices.ContainsFunc(p.terms(title), func(term string) bool { return said[term] == 0 })
}

// termWeights gives most to the terms that are common among members, and rare elsewhere. Speakers' names get none.
func (p *planner) termWeights(members []*Memory) map[string]float64 {
	weights := map[string]float64{}
	for _, m := range members {
		sentences := each.Map(m.usable(), func(span memory.Span) string { return m.Text[span.Start:span.End] })
		for _, term := range p.terms(strings.Join(sentences, " ")) {
			weights[term]++
		}
	}
	for term, holders := range weights {
		share := holders / max(holders, float64(p.Frequencies[term]))
		weights[term] = (holders - 0.9) * float64(p.rarity(term)) * math.Sqrt(share)
	}
	p.meet(members)
	maps.DeleteFunc(weights, func(term string, _ float64) bool { return p.speakers[term] })
	return weights
}

// meet notes the names of those who speak in memories.
func (p *planner) meet(memories []*Memory) {
	for _, m := range memories {
		p.eachTerm(m.Speaker, func(_ []byte, stem string) { p.speakers[stem] = true })
	}
}

// terms returns the distinct terms of s.
func (p *planner) terms(s string) (terms []string) {
	p.eachTerm(s, func(_ []byte, stem string) { terms = append(terms, stem) })
	return each.Distinct(terms)
}

// labels holds each wording once, as it was first spelled, or else in lower case.
type labels map[string]*label

func (all labels) add(m *Memory, heading, words string, terms []string) {
	key := strings.ToLower(words)
	if len(terms) == 0 || len(words) > maxTitleBytes {
		return
	}
	if all[key] == nil {
		all[key] = &label{words: words, terms: terms, heading: heading}
	}
	l := all[key]
	if words == key {
		l.words = words
	}
	l.holders, l.last = l.holders+vec.Bit[int](l.last != m), m
}

// values returns those of the facts that members affirm.
func (p *planner) values(members []*Memory) labels {
	all := labels{}
	for _, m := range members {
		for _, f := range m.Footings {
			if f.Remark || f.Denied || !f.Holds() || f.Kind == memory.FactCommitment || m.spoiled(f.Span) {
				continue
			}
			// An amount or a date is a detail, which may soon be out of date.
			if words := strings.Fields(f.Value); len(words) <= maxValueWords && !strings.ContainsFunc(f.Value, unicode.IsDigit) {
				all.add(m, cmp.Or(f.About, headings[f.Attribute]), strings.Join(words, " "), p.terms(f.Value))
			}
		}
	}
	return all
}

// phrases returns the short runs of words that stand between function words and punctuation, and their parts.
func (p *planner) phrases(members []*Memory) labels {
	all := labels{}
	for _, m := range members {
		for _, span := range m.usable() {
			var run []string
			for field := range strings.FieldsSeq(m.Text[span.Start:span.End]) {
				word := strings.TrimFunc(field, unicode.IsPunct)
				first, _ := utf8.DecodeRuneInString(word)
				if !strings.HasPrefix(field, word) {
					run = nil
				}
				if run = append(run, word); !unicode.IsLetter(first) || !slices.ContainsFunc(p.terms(word), func(term string) bool { return !p.speakers[term] }) {
					run = nil
				}
				for i := max(0, len(run)-maxPhraseWords); i < len(run); i++ {
					words := strings.Join(run[i:], " ")
					all.add(m, "", words, p.terms(words))
				}
				if !strings.HasSuffix(field, word) {
					run = nil
				}
			}
		}
	}
	// Words that met only once are no phrase.
	maps.DeleteFunc(all, func(_ string, l *label) bool { return l.holders == 1 && strings.Contains(l.words, " ") })
	return all
}

// ranked returns the labels with the most typical first.
func ranked(all labels, weights map[string]float64) []*label {
	var list []*label
	for _, l := range all {
		l.score += each.Sum(l.terms, func(term string) float64 { return weights[term] })
		// A longer label must be typical in most of its words. Of one term's spellings, the commonest comes first.
		if l.score *= (1 + 0.1*math.Log(float64(l.holders))) / math.Pow(float64(len(l.terms)), 0.6); l.score > 0 {
			list = append(list, l)
		}
	}
	slices.SortFunc(list, func(a, b *label) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.words, b.words)) })
	return list
}

// joined returns the first label, with the next that is nearly as typical and says something else if both are short.
func joined(list []*label) string {
	first := list[0]
	for _, l := range list[1:] {
		if l.score >= secondShare*first.score && !strings.Contains(first.words+l.words, " and ") && text.CountWords(first.words+" "+l.words) <= maxPhraseWords+1 &&
			!slices.ContainsFunc(l.terms, func(term string) bool { return slices.Contains(first.terms, term) }) {
			return first.words + " and " + l.words
		}
	}
	return first.words
}

func capitalized(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}
