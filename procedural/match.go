package procedural

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// The least fit for a question about how to do something, and for any other query.
	askedFit, unaskedFit = 0.3, 0.6
	// A second procedure is offered only if it fits nearly as well as the first.
	maxMatches, runnerUp = 2, 0.92
	// Cosines between these count from nothing to a perfect fit.
	unrelatedCosine, sameCosine = 0.12, 0.58
	// maxDescribed bounds the procedures that one query has embedded.
	maxDescribed = 64
	// maxQueryBytes is how much of a query is read.
	maxQueryBytes = 2000
)

// A Match is a procedure that bears on a query.
type Match struct {
	memory.Procedure
	Fit float64 // from 0 to 1
}

// A Search looks for the procedures that a query asks about or sets out to do.
type Search struct {
	Query memory.Query
	// Vector is the query's embedding, and Embed gives those of texts. Without
	// Vector, procedures are found by their words alone.
	Vector []int8
	Embed  func(texts []string) ([][]int8, error)
}

// Match returns the procedures that fit a search, best first. If embedding
// fails it returns the error, beside what the words alone find.
func (b *Book) Match(s Search) (matches []Match, err error) {
	entries := b.entries(s.Query.Filter())
	if len(entries) == 0 {
		return nil, nil
	}
	query := tidy(s.Query.Text, maxQueryBytes)
	terms, asked := askedTerms(query), asksHow(query)
	if s.Query.Session != "" && asksNext(query) {
		if e, _ := underWay(entries, b.sessionRun(s.Query.Session, s.Query.Filter())); e != nil {
			return []Match{{e.procedure(), 1}}, nil
		}
	}
	fits := wordFits(entries, terms)
	least := unaskedFit
	if asked {
		if least = askedFit; s.Vector != nil && len(terms) > 0 {
			err = b.addMeaning(s, entries, fits)
		}
	}
	for _, i := range bestFirst(entries, fits) {
		if fits[i] < least || len(matches) == maxMatches {
			continue
		}
		if fit := fits[i] * entries[i].trust(); len(matches) == 0 || fit >= runnerUp*matches[0].Fit {
			matches = append(matches, Match{entries[i].procedure(), fit})
		}
	}
	return matches, err
}

// trust is 1 for what was told, and approaches it with support.
func (e *entry) trust() float64 {
	if e.Told {
		return 1
	}
	return float64(e.Support) / (float64(e.Support) + 1.5)
}

func bestFirst(entries []*entry, fits []float64) []int {
	order := make([]int, len(entries))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(fits[b]*entries[b].trust(), fits[a]*entries[a].trust()), entries[b].Time.Compare(entries[a].Time))
	})
	return order
}

// wordFits returns how much of the terms each entry accounts for. A term that
// few of them have counts for more.
func wordFits(entries []*entry, terms []string) []float64 {
	fits, total := make([]float64, len(entries)), 0.0
	for _, term := range terms {
		holders := each.Sum(entries, func(e *entry) float64 { return e.terms[term] })
		weight := 1 / math.Sqrt(max(holders, 1))
		total += weight
		for i, e := range entries {
			fits[i] += weight * math.Sqrt(e.terms[term])
		}
	}
	for i := range fits {
		fits[i] /= max(total, 1e-9)
	}
	return fits
}

// addMeaning blends into fits how near each entry's description is to the query.
func (b *Book) addMeaning(s Search, entries []*entry, fits []float64) error {
	order := bestFirst(entries, fits)
	order = order[:min(len(order), maxDescribed)]
	texts := each.Map(order, func(i int) string { return entries[i].description() })
	vectors, err := b.embed(texts, s.Embed)
	if err != nil {
		return err
	}
	for n, i := range order {
		meaning := min(1, max(0, (float64(vec.Cosine(s.Vector, vectors[n]))-unrelatedCosine)/(sameCosine-unrelatedCosine)))
		// Either is enough: a paraphrase shares no word, and a model may not know a name.
		fits[i] = (2*max(meaning, fits[i]) + min(meaning, fits[i])) / 3
	}
	return nil
}

func (e *entry) description() string {
	steps := each.Map(e.Steps, func(step memory.Step) string { return spaced(step.Name) })
	return tidy(e.Name+": "+strings.Join(steps, ", "), maxRequestBytes)
}

// embed returns the vectors of texts, and keeps them for the next query.
func (b *Book) embed(texts []string, embed func([]string) ([][]int8, error)) ([][]int8, error) {
	vectors := make([][]int8, len(texts))
	var missing []string
	b.mu.Lock()
	for i, t := range texts {
		if vectors[i] = b.vectors[t]; vectors[i] == nil {
			missing = append(missing, t)
		}
	}
	b.mu.Unlock()
	if len(missing) == 0 {
		return vectors, nil
	}
	fresh, err := embed(missing)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.vectors == nil || len(b.vectors) > 4*maxDescribed {
		b.vectors = map[string][]int8{}
	}
	for i, t := range texts {
		if vectors[i] == nil {
			vectors[i], fresh = fresh[0], fresh[1:]
		}
		b.vectors[t] = vectors[i]
	}
	return vectors, nil
}

// askingTerms are stems that ask for a procedure without saying which.
const askingTerms = "step process procedur workflow routin checklist runbook playbook recip"

// askedTerms returns the distinct stems that say which task a text is about.
func askedTerms(s string) []string {
	return slices.DeleteFunc(appendNew(nil, taskTerms(s), maxRunWords), func(term string) bool {
		return oneOf(term, askingTerms+" usual normal way walk remind tell go next involv")
	})
}

func asksHow(query string) bool {
	terms := text.Terms(query)
	for i, term := range terms {
		next := ""
		if i+1 < len(terms) {
			next = terms[i+1]
		}
		if oneOf(term, askingTerms) || term == "how" && oneOf(next, "do doe to can should would i we is are be") ||
			term == "way" && next == "to" || term == "walk" && oneOf(next, "me us through") || term == "do" && oneOf(next, "to when") {
			return true
		}
	}
	return false
}

// asksNext recognizes "what's next?" and its like, which name no task.
func asksNext(query string) bool {
	words := text.Words(query)
	return len(askedTerms(query)) <= 1 && (slices.Contains(words, "next") || slices.Contains(words, "what") && slices.Contains(words, "now"))
}
