package claims

import (
	"slices"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
)

// From leastUnsure up to these, the local reader is unsure whether a statement lasts, or whether it is a rule.
const leastUnsure, sureToLast, sureToRule = 0.15, 0.8, 0.7

// mostlyRules are the attributes whose statements are seldom anything but rules.
var mostlyRules = []memory.Attribute{"allergy", "medication", "diet", "style", "conduct"}

// Unsure reports whether r deserves a second reader. The plain reader knows nothing of what it passes over.
func Unsure(r reader.Reading) bool {
	return slices.ContainsFunc(r.Statements, func(s reader.Statement) bool {
		kind, _ := kindOf(s)
		odd := s.Kept() && kind != memory.FactRule && (s.Attribute == memory.AttributeOther || slices.Contains(mostlyRules, s.Attribute))
		return s.Voice == reader.Own && (odd || s.Confidence < sureToLast && (s.Confidence >= leastUnsure || r.Version == reader.PlainVersion) ||
			s.RuleConfidence >= leastUnsure && s.RuleConfidence < sureToRule)
	})
}

// Overlay returns a local reading with what a second reader found in the same message.
// A finding counts only within the person's own words, and takes away no fact.
func Overlay(m reader.Turn, r reader.Reading, findings []reader.Finding) reader.Reading {
	if len(findings) == 0 {
		return r
	}
	own, local := r.OwnWords(m.Message), r.Statements
	r.Statements = slices.Clone(local)
	for _, f := range findings {
		found, ok := f.Statement(m.Text, own)
		at := hostOf(local, found)
		if !ok || at < 0 {
			continue
		}
		host := &r.Statements[at]
		found.Meaning, found.Sentence = host.Meaning, union(host.Sentence, found.Span)
		if found.Leans = found.Leans || host.Leans; found.Leans {
			found.Asked, found.Source = m.Question()
		}
		if host.Lasting == reader.ForThisChat {
			found.Lasting = host.Lasting
		}
		switch kind, _ := kindOf(*host); {
		case host.Change == reader.Corrects && host.Confidence >= likelyCorrection, host.Kept() && (host.Change == reader.Forgets || reader.IsWork(host.Attribute)):
			// The person's word on what they said before, or a procedure, stays as it is.
		case kind == Remark || !host.InEarnest():
			// A few words may leave out a "never", so all of their clause is quoted.
			found.Quote = union(host.Quote, found.Span)
			*host = found
		case found.Rule != "" || sameMatter(*host, found):
			amend(host, found, f.Rule == reader.NoRule)
		case !slices.ContainsFunc(r.Statements[len(local):], func(s reader.Statement) bool { return sameMatter(s, found) }):
			// Pins and retractions name a claim by its words, so it needs some of its own.
			if found.Quote = found.Span; found.Quote == host.Quote {
				found.Quote = found.Values[0]
			}
			r.Statements = append(r.Statements, found)
		}
	}
	return r
}

// hostOf returns the place of the statement that holds found's value, or else of the likeliest that it touches, or -1.
func hostOf(local []reader.Statement, found reader.Statement) int {
	at, best := -1, float32(-1)
	for i, s := range local {
		if fit := s.Confidence + 2*vec.Bit[float32](len(found.Values) > 0 && meet(s.Quote, found.Values[0])); meet(s.Sentence, found.Span) {
			if fit += 4 * vec.Bit[float32](meet(s.Quote, found.Span)); fit > best {
				at, best = i, fit
			}
		}
	}
	return at
}

func sameMatter(s, found reader.Statement) bool {
	return len(found.Values) == 0 || slices.ContainsFunc(s.Values, func(value memory.Span) bool { return meet(value, found.Values[0]) }) ||
		len(s.Values) == 0 && (s.Attribute == found.Attribute || s.Attribute == memory.AttributeOther)
}

// amend gives a kept statement what found adds to it. If that is nothing, it stays as it was stated.
func amend(s *reader.Statement, found reader.Statement, noRule bool) {
	was := *s
	_, rule := kindOf(was)
	switch {
	case rule == "" && found.Rule != "":
		s.Rule, s.RuleConfidence, s.Tense = found.Rule, found.RuleConfidence, found.Tense // what happened once may show a need that holds
	case noRule && s.RuleConfidence < sureToRule && (rule == memory.RuleInstruction || rule == memory.RuleProhibition):
		s.RuleConfidence = likelyRule
	case rule == "" && s.Change == reader.NoChange:
		s.Change = found.Change
	}
	if found.Custom || rule == "" && s.Attribute == memory.AttributeOther {
		s.Attribute, s.Custom, s.Single = found.Attribute, found.Custom, found.Single
	}
	if _, now := kindOf(*s); now == rule && s.Attribute == was.Attribute && s.Change == was.Change {
		*s = was
		return
	}
	if s.Attribute != was.Attribute {
		s.Values, s.Lasting = found.Values, found.Lasting
	}
	if s.Source == 0 {
		s.Leans, s.Asked, s.Source = found.Leans, found.Asked, found.Source
	}
	s.Wording, s.Stated, s.Confidence = found.Wording, was.Stated || was.Wording == "", max(s.Confidence, found.Confidence)
}

func meet(a, b memory.Span) bool { return a.Start < b.End && b.Start < a.End }

func union(a, b memory.Span) memory.Span {
	return memory.Span{Start: min(a.Start, b.Start), End: max(a.End, b.End)}
}
