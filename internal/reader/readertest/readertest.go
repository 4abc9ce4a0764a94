// Package readertest makes readings from text that is marked as docs/labels.md
// describes, so that policy can be tested without a model.
package readertest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// Read returns m without the marks in its text, and the reading that they spell
// out. A mark with an intent is a clause, and any other a sure statement; one may
// stand inside the other. @@…@@ surrounds a name. It panics at a flag that it does not know.
func Read(m memory.Message) (memory.Message, reader.Reading) {
	r := reader.Reading{Version: reader.LearnedVersion}
	var marks []*mark
	m.Text, marks, r.Names = unmark(m.Text)
	r.Dates = dates.Find(m.Text, m.Time)
	for _, sentence := range text.Sentences(m.Text) {
		var stated []reader.Statement
		for _, k := range marks {
			switch {
			case k.Start < sentence.Start || k.Start >= sentence.End:
			case slices.Contains(intents, k.labels[0]):
				r.Clauses = append(r.Clauses, k.clause(sentence))
			default:
				stated = append(stated, k.statement(m.Text, sentence))
			}
		}
		switch len(stated) {
		case 0:
			stated = []reader.Statement{{Span: sentence, Quote: sentence, Sentence: sentence, Attribute: memory.AttributeOther}}
		case 1:
			stated[0].Quote = sentence
		}
		r.Statements = append(r.Statements, stated...)
	}
	return m, r
}

// User is [Read] for a user's text.
func User(marked string) (memory.Message, reader.Reading) {
	return Read(memory.Message{Role: memory.RoleUser, Text: marked})
}

var (
	intents = []string{"states", "prefers", "forbids", "wants", "asks", "instructs", "small_talk"}
	sign    = regexp.MustCompile(`\{\{[a-z_ ]+: |\}\}|\[\[|\]\]|\(\(|\)\)|<<|>>|@@`)
)

// A mark is a statement or a clause.
type mark struct {
	memory.Span
	labels []string
	parts  map[string][]memory.Span // by their closing sign
}

func unmark(marked string) (plain string, marks []*mark, names []memory.Span) {
	var open []*mark
	from, start, name := 0, 0, -1
	for _, at := range sign.FindAllStringIndex(marked, -1) {
		plain, from = plain+marked[from:at[0]], at[1]
		switch s := marked[at[0]:at[1]]; s {
		case "[[", "((", "<<":
			start = len(plain)
		case "]]", "))", ">>":
			k := open[len(open)-1]
			k.parts[s] = append(k.parts[s], memory.Span{Start: start, End: len(plain)})
		case "@@":
			if name < 0 {
				name = len(plain)
			} else {
				names, name = append(names, memory.Span{Start: name, End: len(plain)}), -1
			}
		case "}}":
			open[len(open)-1].End, open = len(plain), open[:len(open)-1]
		default:
			k := &mark{memory.Span{Start: len(plain)}, strings.Fields(strings.Trim(s, "{: ")), map[string][]memory.Span{}}
			open, marks = append(open, k), append(marks, k)
		}
	}
	return plain + marked[from:], marks, names
}

func (k *mark) part(sign string) memory.Span { return cmp.Or(k.parts[sign]...) }

func (k *mark) clause(sentence memory.Span) reader.Clause {
	c := reader.Clause{Span: k.Span, Sentence: sentence, Intent: memory.Intent(k.labels[0]), Actor: k.part(">>"), Verb: k.part("]]"), Object: k.part("))")}
	for _, flag := range k.labels[1:] {
		if !choose(&c.Outcome, flag, "success", "failure", "pending") && !set(&c.Negated, flag, "negated") {
			panic("readertest: a clause has no flag " + flag)
		}
	}
	return c
}

var rules = map[string]memory.RuleKind{
	"safety": memory.RuleSafety, "access": memory.RuleAccess, "diet": memory.RuleDiet, "never": memory.RuleProhibition, "always": memory.RuleInstruction,
}

func (k *mark) statement(plain string, sentence memory.Span) reader.Statement {
	s := reader.Statement{
		Span: k.Span, Quote: k.Span, Sentence: sentence, Confidence: 1,
		Attribute: memory.Attribute(k.labels[0]), Values: k.parts["]]"], About: reader.Words(plain, k.part("))")),
	}
	for _, flag := range k.labels[1:] {
		switch {
		case rules[flag] != "":
			s.Rule, s.RuleConfidence = rules[flag], 1
		case choose(&s.Voice, flag, "quoted", "supposed", "joking"), choose(&s.Tense, flag, "past", "planned"):
		case choose(&s.Lasting, flag, "while", "chat", "passing"):
		case choose(&s.Change, flag, "ends", "changes", "corrects", "repeats", "adds", "forget"):
		case set(&s.Denied, flag, "not"), set(&s.Leans, flag, "leans"), set(&s.Optional, flag, "optional"), set(&s.Everywhere, flag, "everywhere"):
		default:
			panic("readertest: a statement has no flag " + flag)
		}
	}
	return s
}

// choose sets field if flag is one of the labels, which name its constants from 1.
func choose[T ~uint8](field *T, flag string, labels ...string) bool {
	i := slices.Index(labels, flag)
	if i >= 0 {
		*field = T(i + 1)
	}
	return i >= 0
}

func set(field *bool, flag, label string) bool {
	*field = *field || flag == label
	return flag == label
}
