package reader

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A Finding is a [Statement] as a second reader gave it. It holds words in place
// of spans, so that it outlasts the reading that it is laid over.
type Finding struct {
	// Quote and Value are copied from the message. Text is the second reader's own wording.
	Quote     string           `json:"quote"`
	Text      string           `json:"text"`
	Attribute memory.Attribute `json:"attribute"`
	Value     string           `json:"value,omitempty"`
	About     string           `json:"about,omitempty"`
	// Rule is "" if the second reader did not say.
	Rule   memory.RuleKind `json:"rule,omitempty"`
	Time   string          `json:"time,omitempty"`
	Change string          `json:"change,omitempty"`
	Denied bool            `json:"denied,omitempty"`
	// Leans is set if it was drawn from the question before the message too. Text is then the quotation.
	Leans bool `json:"leans,omitempty"`
	// Custom is set for an operator's attribute, and Single if that has one value at a time.
	Custom bool `json:"custom,omitempty"`
	Single bool `json:"single,omitempty"`
}

// NoRule is the rule of a finding that says it is none.
const NoRule memory.RuleKind = "none"

// What a finding's fields may be, besides "". The times are the tenses in order, and then [ForAWhile]. The changes are in order too.
var (
	FindingRules   = append([]memory.RuleKind{NoRule}, memory.RuleKinds()...)
	FindingTimes   = []string{"present", "past", "planned", "temporary"}
	FindingChanges = []string{"none", "ends", "changes"}
)

var attributeName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)

// IsWork reports whether a marks a commitment or a part of a procedure, which no fact has as its attribute.
func IsWork(a memory.Attribute) bool { return a == Promise || a == Done || a == Task || a == Step }

// CanBeAttribute reports whether a fact could have a as its attribute.
func CanBeAttribute(a memory.Attribute) bool {
	return attributeName.MatchString(string(a)) && !IsWork(a)
}

// Attributes returns those that the learned reader gives to facts.
func Attributes() []memory.Attribute {
	return each.Where(each.Map(builtIn().groups["attribute"].Labels, func(label string) memory.Attribute { return memory.Attribute(label) }), CanBeAttribute)
}

// FitsIn reports whether f has the right shape, and copies only what said holds.
func (f Finding) FitsIn(said string) bool {
	return strings.TrimSpace(f.Quote) != "" && f.Text != "" && CanBeAttribute(f.Attribute) &&
		strings.Contains(said, f.Quote) && strings.Contains(f.Quote, f.Value) && strings.Contains(said, f.About) &&
		slices.Contains(FindingRules, cmp.Or(f.Rule, NoRule)) &&
		slices.Contains(FindingTimes, cmp.Or(f.Time, FindingTimes[0])) && slices.Contains(FindingChanges, cmp.Or(f.Change, FindingChanges[0]))
}

// inferredConfidence is that of every finding, since a second reader gives none.
const inferredConfidence = 0.8

// Statement returns f as a statement of said, unless its quotation lies in none of the spans.
func (f Finding) Statement(said string, within []memory.Span) (Statement, bool) {
	i := slices.IndexFunc(within, func(span memory.Span) bool { return strings.Contains(Words(said, span), f.Quote) })
	if i < 0 || !f.FitsIn(said) {
		return Statement{}, false
	}
	start := within[i].Start + strings.Index(Words(said, within[i]), f.Quote)
	s := Statement{
		Span: memory.Span{Start: start, End: start + len(f.Quote)}, Confidence: inferredConfidence, Attribute: f.Attribute, About: f.About, Denied: f.Denied, Leans: f.Leans,
		Change: Change(max(slices.Index(FindingChanges, f.Change), 0)), Inference: Inference{Wording: f.Text, Custom: f.Custom, Single: f.Single},
	}
	if f.Value != "" {
		start += strings.Index(f.Quote, f.Value)
		s.Values = []memory.Span{{Start: start, End: start + len(f.Value)}}
	}
	if f.Rule != "" && f.Rule != NoRule {
		s.Rule, s.RuleConfidence = f.Rule, inferredConfidence
	}
	if s.Tense = Tense(max(slices.Index(FindingTimes, f.Time), 0)); s.Tense > Planned {
		s.Tense, s.Lasting = Present, ForAWhile
	}
	return s, true
}

// An Inference is what a second reader adds to a statement. It is zero in any other.
type Inference struct {
	Wording string
	// Stated is set if the local reader kept the statement too.
	Stated bool
	// Custom and Single are as in [Finding].
	Custom, Single bool
}

// OwnWords returns the stretches of m in which a person speaks for themselves: no
// code, nothing pasted, supposed or joking, and nothing from a tool, an agent or the assistant.
func (r *Reading) OwnWords(m memory.Message) (spans []memory.Span) {
	if !ByPerson(m) {
		return nil
	}
	for _, s := range r.Statements {
		switch last := len(spans) - 1; {
		case slices.ContainsFunc(r.Statements, func(other Statement) bool { return other.Sentence == s.Sentence && other.Voice != Own }):
		case last >= 0 && strings.TrimSpace(m.Text[min(spans[last].End, s.Sentence.Start):s.Sentence.Start]) == "":
			spans[last].End = s.Sentence.End
		default:
			spans = append(spans, s.Sentence)
		}
	}
	return spans
}

// ByPerson reports whether a person said m in a conversation.
func ByPerson(m memory.Message) bool { return m.Role == memory.RoleUser && m.Origin == "" }
