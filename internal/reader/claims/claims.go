// Package claims reads what English messages assert, and judges whether a later
// claim restates or replaces an earlier one. Everything here is a pure function
// of its arguments.
package claims

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// Remark is the kind of a claim that is no fact about its speaker: an event,
// someone else's affair, a statement about the world. It can still be replaced,
// and becomes a fact if it replaces one.
const Remark memory.FactKind = "remark"

// The metadata of a manual message that overrides what its text suggests.
const (
	KindKey = "fact_kind"
	RuleKey = "fact_rule"
)

const (
	// maxClaims bounds the claims of one message.
	maxClaims = 200
	// briefBytes is the most that a message can hold and still be taken as the
	// speaker's own words throughout. Longer ones often carry pasted text.
	briefBytes = 320
	// chattyBytes is the most that a message can hold and still be taken as making one point.
	chattyBytes = 200
)

// A Claim is one thing that a message asserts.
type Claim struct {
	Text       string      // a sentence, or a clause of one
	Sentence   memory.Span // the whole sentence, in the message
	Kind       memory.FactKind
	Rule       memory.RuleKind
	Negative   bool
	Done       bool // a commitment that has been carried out, or a state that has ended
	Confidence float64
	Sketch     Sketch
}

// A setting is what the whole message tells about each of its sentences.
type setting struct {
	memory.Message
	brief    bool
	chatty   bool // it says several things, or is one side of a talk between people
	roleplay bool
	task     bool // some sentence asks for a piece of work
}

// Extract returns the claims of m in order. Tool and system text has none, and
// the assistant's has only commitments.
func Extract(m memory.Message) []Claim {
	switch {
	case m.Role == memory.RoleTool || m.Role == memory.RoleSystem:
		return nil
	case m.Origin == memory.OriginManual:
		return []Claim{manual(m)}
	case m.Role == memory.RoleAssistant && m.Origin != memory.OriginNote:
		return commitments(m)
	}
	in := setting{Message: m, brief: len(m.Text) <= briefBytes}
	spans := prose(m.Text)
	in.chatty = len(spans) > 2 || len(m.Text) > chattyBytes || m.Speaker != "" && len(spans) > 1
	sentences := make([][]clause, len(spans))
	for i, span := range spans {
		words := scan(m.Text, span)
		if m.Origin == memory.OriginNote {
			words = asFirstPerson(words, m.User, m.Speaker)
		}
		sentences[i] = clauses(words, strings.HasSuffix(strings.TrimRight(m.Text[span.Start:span.End], "!)\"” "), "?"))
		for _, c := range sentences[i] {
			in.roleplay = in.roleplay || c.cues.has(cueRoleplay)
			in.task = in.task || c.cues.has(cueTask)
		}
	}
	var found []Claim
	for i, span := range spans {
		groups := statements(sentences[i])
		for _, group := range groups {
			claim, ok := in.read(group)
			if !ok {
				continue
			}
			claim.Sentence, claim.Text = span, m.Text[span.Start:span.End]
			if len(groups) > 1 {
				claim.Text = m.Text[group[0].Start:group[len(group)-1].End]
			}
			found = append(found, claim)
		}
	}
	return bounded(found)
}

// bounded keeps at most maxClaims, giving up remarks first and rules last.
func bounded(found []Claim) []Claim {
	for _, expendable := range []func(Claim) bool{
		func(c Claim) bool { return c.Kind == Remark },
		func(c Claim) bool { return c.Kind != memory.FactRule },
	} {
		excess := len(found) - maxClaims
		found = slices.DeleteFunc(found, func(c Claim) bool {
			if excess <= 0 || !expendable(c) {
				return false
			}
			excess--
			return true
		})
	}
	return found[:min(len(found), maxClaims)]
}

// prose returns the sentences of s that are not code or a quotation.
func prose(s string) []memory.Span {
	var spans []memory.Span
	fenced, quoting, read := false, false, 0
	for _, span := range text.Sentences(s) {
		sentence := s[span.Start:span.End]
		if strings.Contains(s[read:span.Start], "\n") || read == 0 {
			quoting = strings.HasPrefix(sentence, ">")
		}
		read = span.End
		fences := strings.Count(sentence, "```")
		if !fenced && !quoting && fences == 0 && !looksLikeCode(sentence) {
			spans = append(spans, span)
		}
		fenced = fenced != (fences%2 == 1)
		marks := strings.Count(sentence, `"`) + strings.Count(sentence, "“") + strings.Count(sentence, "”")
		quoting = quoting != (marks%2 == 1)
	}
	return spans
}

func looksLikeCode(s string) bool {
	symbols := 0
	for i := range len(s) {
		if strings.IndexByte("{}[]=<>|\\_", s[i]) >= 0 {
			symbols++
		}
	}
	return symbols > 2 && symbols*16 > len(s) || s[0] == '[' && s[len(s)-1] == ']'
}

// manual takes the whole message as one fact, whatever its grammar or language.
func manual(m memory.Message) Claim {
	span := memory.Span{End: len(m.Text)}
	all := clauses(asFirstPerson(scan(m.Text, span), m.User, m.Speaker), false)
	in := setting{Message: m, brief: true}
	claim, ok := in.read(all)
	if !ok {
		claim = Claim{Sketch: sketch(all, 0)}
	}
	if kind, _ := m.Metadata[KindKey].(string); slices.Contains(AssertableKinds(), memory.FactKind(kind)) {
		claim.Kind = memory.FactKind(kind)
	}
	if rule, _ := m.Metadata[RuleKey].(string); slices.Contains(memory.RuleKinds(), memory.RuleKind(rule)) {
		claim.Kind, claim.Rule = memory.FactRule, memory.RuleKind(rule)
	}
	switch claim.Kind {
	case "", Remark:
		claim.Kind = memory.FactProfile
	case memory.FactRule:
		claim.Rule = cmp.Or(claim.Rule, memory.RuleInstruction)
	default:
		claim.Rule = ""
	}
	claim.Text, claim.Sentence, claim.Confidence = m.Text, span, 1
	return claim
}

// AssertableKinds returns the kinds that a fact entered by hand can have.
func AssertableKinds() []memory.FactKind {
	return []memory.FactKind{memory.FactProfile, memory.FactPreference, memory.FactRule, memory.FactGoal, memory.FactDecision}
}

// commitmentBytes is the longest assistant message read for commitments. Longer
// ones are essays and drafts, whose "I" is seldom the assistant.
const commitmentBytes = 700

func commitments(m memory.Message) []Claim {
	if len(m.Text) > commitmentBytes {
		return nil
	}
	var found []Claim
	for _, span := range prose(m.Text) {
		sentence := m.Text[span.Start:span.End]
		all := clauses(scan(m.Text, span), strings.HasSuffix(sentence, "?"))
		var cues Cues
		for _, c := range all {
			if c.mood == asserted {
				cues |= c.cues
			}
		}
		if cues.has(cuePromise | cueDone) {
			found = append(found, Claim{
				Text: sentence, Sentence: span, Kind: memory.FactCommitment,
				Done: !cues.has(cuePromise), Confidence: statedConfidence, Sketch: sketch(all, cues),
			})
		}
	}
	return found
}
