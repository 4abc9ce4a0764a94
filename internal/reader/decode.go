package reader

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
	"github.com/rem-rag/remrag/memory"
)

// tokens is a run of a message's tokens, with the model's outputs for them.
type tokens struct {
	words   []subword.Range
	outputs []float32
}

func (t tokens) cut(from, to int) tokens {
	return tokens{t.words[from:to], t.outputs[from*outputWidth : to*outputWidth]}
}

func (t tokens) span() memory.Span {
	return memory.Span{Start: t.words[0].Start, End: t.words[len(t.words)-1].End}
}

// chances returns, for each token, the chance that it has a mark.
func (t tokens) chances(mark string) []float32 {
	chances, column := make([]float32, len(t.words)), builtIn().marks[mark]
	for i := range chances {
		chances[i] = sigmoid(t.outputs[i*outputWidth+column])
	}
	return chances
}

func (t tokens) startsWord(i int) bool { return i == 0 || t.words[i] != t.words[i-1] }

// marked returns the runs of whole words that have a mark with at least this chance.
func (t tokens) marked(mark string, least float32) []memory.Span {
	var spans []memory.Span
	last := -2
	for i, chance := range t.chances(mark) {
		if n := len(spans) - 1; n >= 0 && t.words[i].End == spans[n].End {
			last = i
		} else if chance >= least && (last == i-1 || n >= 0 && t.words[i].Start == spans[n].End) {
			spans[n].End, last = t.words[i].End, i
		} else if chance >= least {
			spans, last = append(spans, memory.Span(t.words[i])), i
		}
	}
	return spans
}

// likeliest is marked for a part that is seldom absent: if no word is likely, it takes the likeliest.
func (t tokens) likeliest(mark string) []memory.Span {
	const least = 0.15
	return t.marked(mark, min(max(0.7*slices.Max(t.chances(mark)), least), 0.45))
}

// split cuts t before each word at which begins is true.
func (t tokens) split(begins func(i int) bool) []tokens {
	var parts []tokens
	from := 0
	for i := 1; i < len(t.words); i++ {
		if t.startsWord(i) && begins(i) {
			parts, from = append(parts, t.cut(from, i)), i
		}
	}
	return append(parts, t.cut(from, len(t.words)))
}

// mean is the mean of some tokens' outputs, which holds the logits of their labels as a span.
type mean []float32

func (t tokens) mean() mean {
	m := make(mean, outputWidth)
	kernel.Best().Combine(m, slices.Repeat([]float32{1 / float32(len(t.words))}, len(t.words)), t.outputs)
	return m
}

func (m mean) chances(name string) []float32 {
	g := builtIn().groups[name]
	return softmax(m[g.column:][:len(g.Labels)])
}

func best(chances []float32) int { return slices.Index(chances, slices.Max(chances)) }

func (m mean) choice(name string) int { return best(m.chances(name)) }

func (m mean) label(name string) string { return builtIn().groups[name].Labels[m.choice(name)] }

// decode adds what the model made of a window's words to its turn's reading.
func (w *window) decode(r *Reading, text string, outputs []float32) {
	all := tokens{w.words, outputs}
	for _, sentence := range w.sentences {
		from := slices.IndexFunc(w.words, func(word subword.Range) bool { return word.End > sentence.Start })
		to := from + 1
		for to < len(w.words) && w.words[to].Start < sentence.End {
			to++
		}
		t := all.cut(from, to)
		r.Statements = append(r.Statements, t.statements(text, sentence)...)
		r.Clauses = append(r.Clauses, t.clauses(text, sentence)...)
		r.Names = append(r.Names, trimmed(text, t.marked("name", 0.5))...)
	}
}

// joining is the word that only leads on to the next statement.
var joining = regexp.MustCompile(`(?i)[ ,]+(?:and|but|so)[ ,]*$`)

// statements cuts a sentence where a second statement begins.
func (t tokens) statements(text string, sentence memory.Span) []Statement {
	kept, begins := t.chances("kept"), t.chances("begins")
	// The model seldom marks a second beginning, but leaves out the word that joins two statements, and not one that joins two values.
	const leastTokens, leftOut = 2, 0.7
	inside, gap := 0, 0
	parts := t.split(func(i int) bool {
		if kept[i-1] >= keptAbove {
			inside, gap = inside+1, 0
		} else {
			gap++
		}
		joined := kept[i-1] < leftOut && joining.MatchString(text[t.words[max(i-2, 0)].End:t.words[i].Start])
		another := inside >= leastTokens && i+1 < len(kept) && min(kept[i], kept[i+1]) >= keptAbove && (begins[i] > 0.5 || gap > leastTokens || joined)
		if another {
			inside = 0
		}
		return another
	})
	statements := make([]Statement, len(parts))
	for i, part := range parts {
		statements[i] = part.statement(text)
		statements[i].Sentence, statements[i].Quote = sentence, sentence
		if i > 0 && statements[i].About == "" && len(part.marked("actor", 0.4)) == 0 {
			statements[i].About = statements[i-1].About // "my sister lives in Rome and works as a vet"
		}
		if len(parts) > 1 {
			quote := part.span()
			if i+1 < len(parts) {
				quote.End = quote.Start + len(joining.ReplaceAllString(Words(text, quote), ""))
			}
			statements[i].Quote = trim(text, quote)
			statements[i].End = max(min(statements[i].End, quote.End), statements[i].Start)
		}
	}
	return statements
}

// sureAttribute is the chance below which no attribute is named.
const sureAttribute = 0.4

var ruleKinds = []memory.RuleKind{memory.RuleSafety, memory.RuleAccess, memory.RuleDiet, memory.RuleProhibition, memory.RuleInstruction}

func (t tokens) statement(text string) Statement {
	kept := t.chances("kept")
	s := Statement{Confidence: slices.Max(kept), Meaning: meaningOf(t.mean())}
	from, to := 0, len(kept)
	for kept[from] < 0.4*s.Confidence {
		from++
	}
	for kept[to-1] < 0.4*s.Confidence {
		to--
	}
	t = t.cut(from, to)
	m := t.mean()
	s.Span, s.Attribute, s.Values = t.span(), memory.Attribute(m.label("attribute")), trimmed(text, t.likeliest("value"))
	if slices.Max(m.chances("attribute")) < sureAttribute {
		s.Attribute = memory.AttributeOther
	}
	// A word is seldom both whom a statement is about and what it says of them.
	about := trimmed(text, t.marked("about", 0.4))
	if len(about) > 0 && len(s.Values) > 1 {
		s.Values = slices.DeleteFunc(s.Values, func(value memory.Span) bool { return value == about[0] })
	}
	if len(about) > 0 && (len(s.Values) != 1 || s.Values[0].End != about[0].End) {
		s.About = Words(text, about[0])
	}
	rules := m.chances("rule")
	s.Rule, s.RuleConfidence = ruleKinds[best(rules[1:])], s.Confidence*(1-rules[0])
	s.Voice, s.Tense, s.Lasting, s.Change = Voice(m.choice("voice")), Tense(m.choice("tense")), Lasting(m.choice("lasting")), Change(m.choice("change"))
	s.Denied, s.Leans, s.Optional = m.choice("denial") > 0, m.choice("context") > 0, m.choice("need") > 0
	s.Everywhere = m.choice("reach") > 0
	return s
}

func (t tokens) clauses(text string, sentence memory.Span) []Clause {
	begins, since := t.chances("clause"), 0
	parts := t.split(func(i int) bool {
		if begins[i] <= 0.5 || i-since < 2 {
			return false
		}
		since = i
		return true
	})
	clauses := make([]Clause, len(parts))
	for i, part := range parts {
		first := func(mark string) (span memory.Span) {
			if spans := trimmed(text, part.marked(mark, 0.4)); len(spans) > 0 {
				span = spans[0]
			}
			return span
		}
		m := part.mean()
		clauses[i] = Clause{
			Span: part.span(), Sentence: sentence, Intent: memory.Intent(m.label("intent")),
			Actor: first("actor"), Verb: first("verb"), Object: first("object"),
			Negated: m.choice("negation") > 0, Outcome: Outcome(m.choice("outcome")),
		}
	}
	return clauses
}

// trim takes the separators off both ends of a span.
func trim(text string, span memory.Span) memory.Span {
	const separators = " ,;:-–—，、；：،¿¡"
	span.End = span.Start + len(strings.TrimRight(Words(text, span), separators))
	span.Start = span.End - len(strings.TrimLeft(Words(text, span), separators))
	return span
}

// trimmed widens each span to the whole of a word such as "KX-2207" or "v1.4",
// trims it, and drops those that hold no letter or digit.
func trimmed(text string, spans []memory.Span) []memory.Span {
	alphanumeric := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	inWord := func(r rune) bool { return r < utf8.RuneSelf && alphanumeric(r) || strings.ContainsRune("-_.@", r) }
	var out []memory.Span
	for _, span := range spans {
		if !strings.ContainsFunc(Words(text, span), alphanumeric) {
			continue
		}
		span.Start = len(strings.TrimRightFunc(text[:span.Start], inWord))
		span.End = len(text) - len(strings.TrimLeftFunc(text[span.End:], inWord))
		span.End = span.Start + len(strings.TrimRight(Words(text, span), ".!?。！？।؟"))
		if span = trim(text, span); len(out) > 0 && span.Start < out[len(out)-1].End {
			out[len(out)-1].End = span.End
		} else {
			out = append(out, span)
		}
	}
	return out
}

// Labels returns the statement's attribute and flags, as the examples write them.
func (s *Statement) Labels() []string {
	of := func(group string, choice int) string { return builtIn().groups[group].Labels[choice] }
	labels := []string{string(s.Attribute)}
	if s.RuleConfidence > s.Confidence/2 {
		labels = append(labels, of("rule", 1+slices.Index(ruleKinds, s.Rule)))
	}
	if s.Everywhere {
		labels = append(labels, of("reach", 1))
	}
	if s.Denied {
		labels = append(labels, of("denial", 1))
	}
	labels = append(labels, of("tense", int(s.Tense)), of("lasting", int(s.Lasting)), of("change", int(s.Change)), of("voice", int(s.Voice)))
	if s.Leans {
		labels = append(labels, of("context", 1))
	}
	return slices.DeleteFunc(labels, func(label string) bool { return label == "" })
}
