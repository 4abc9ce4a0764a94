package retrieval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/text"
)

// A sentence is the unit that the block quotes.
type sentence struct {
	text  string
	gloss string  // stands before it in the block
	place int     // in its message
	worth float32 // how much it bears on the query
	words int
	print string // its fingerprint, once needed

	fact     bool
	asked    string // the question that its fact answers
	outdated *Statement
	// partly is set on an outdated sentence that also states what still holds.
	partly bool
}

// read returns the sentences of c, those that bear most on the query first.
func (s *search) read(c *candidate) []sentence {
	if c.sentences != nil {
		return c.sentences
	}
	spans := text.Sentences(c.text)
	c.sentences = make([]sentence, len(spans))
	for i, span := range spans {
		n := &c.sentences[i]
		n.text, n.place = c.text[span.Start:span.End], i
		n.words = text.CountWords(n.text)
		n.mark(c.statements)
		if len(spans) > 1 {
			n.worth = s.worth(c, n)
		}
	}
	slices.SortStableFunc(c.sentences, func(a, b sentence) int { return cmp.Compare(b.worth, a.worth) })
	return c.sentences
}

// worth weighs a sentence against the others of its message.
func (s *search) worth(c *candidate, n *sentence) float32 {
	h, t := s.keywords.match(s.Index, n.text)
	worth := 2*ratio(s.keywords.coverage(h.terms), s.keywords.coverage(c.hit.terms)) + 1.5*lengthOf(t.terms)
	worth += c.closeness(n.text) * (0.2 + 0.8*vec.Bit[float32](c.byPerson()) + 3*vec.Bit[float32](c.readWhole))
	worth += 0.4*t.has(cueFirstPerson) + 0.3*vec.Bit[float32](t.names > 0) + 0.3*vec.Bit[float32](n.fact) - 0.8*t.asks - 0.3*t.has(cueSecondPerson)
	worth += t.has(cueTime)*(0.2+0.6*vec.Bit[float32](s.asked.When)) + 0.8*t.has(cueNumber)*vec.Bit[float32](s.asked.Amount)
	if slices.ContainsFunc(c.names, func(name string) bool { return strings.Contains(n.text, name) }) {
		worth += 1.5 * max(c.linked, vec.Bit[float32](s.Query.Text == ""))
	}
	return worth
}

// mark notes which statements a sentence makes.
func (n *sentence) mark(statements []Statement) {
	for i, statement := range statements {
		if !overlaps(n.text, statement.Text) {
			continue
		}
		if n.asked = cmp.Or(n.asked, statement.Asked); statement.About != "" {
			n.gloss = "(of " + statement.About + ") "
		}
		if statement.Until.IsZero() {
			n.fact = true
		} else if n.outdated == nil || statement.Until.After(n.outdated.Until) {
			n.outdated = &statements[i]
		}
	}
	n.partly = n.fact && n.outdated != nil
}

// overlaps reports whether a sentence holds a quotation, or is held by it.
func overlaps(sentence, quotation string) bool {
	return quotation != "" && (strings.Contains(sentence, quotation) || strings.Contains(quotation, sentence))
}

// excerpt returns the text of c if it is within limit bytes, or else its best
// sentences in their own order. The very best is given whatever its length.
func (s *search) excerpt(c *candidate, limit int) string {
	if len(c.text) <= limit {
		return c.text
	}
	var chosen []*sentence
	for i := range s.read(c) {
		n := &c.sentences[i]
		if limit -= len(n.text) + 1; limit < 0 && i > 0 {
			break
		}
		chosen = append(chosen, n)
	}
	return join(chosen, func(n *sentence) string { return n.text })
}

const omission = " … "

// join puts sentences of one message in order, and marks the gaps between them.
func join(sentences []*sentence, format func(*sentence) string) string {
	slices.SortFunc(sentences, func(a, b *sentence) int { return a.place - b.place })
	var b strings.Builder
	for i, n := range sentences {
		if i > 0 && sentences[i-1].place == n.place-1 {
			b.WriteByte(' ')
		} else if i > 0 {
			b.WriteString(omission)
		}
		b.WriteString(format(n))
	}
	return b.String()
}
