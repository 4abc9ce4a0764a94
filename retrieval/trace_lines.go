package retrieval

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// sectionReasons say why a line is in the block, unless more is known of it.
var sectionReasons = [numSections]string{
	sectionProfile: "profile", sectionRules: "rule", sectionCommands: "command", sectionDecisions: "decision", sectionHandoff: "handoff",
	sectionSoFar: "progress", sectionFixes: "fix", sectionChanges: "change", sectionProcedures: "procedure", sectionRecalled: "context", sectionSession: "task",
}

// traceLines explains the lines of a finished block, as far as a trace keeps them.
func (s *search) traceLines(items []*item, b *block) (lines []memory.Line) {
	kept := strings.Count(firstBytes(b.text, tracedPrompt), "\n")
	for _, l := range b.lines {
		if l.n <= kept {
			lines = append(lines, s.traceLine(l, items, b))
		}
	}
	if b.omittedRules > 0 && b.noteLine <= kept {
		lines = append(lines, memory.Line{N: b.noteLine, Reason: "omitted"})
	}
	slices.SortFunc(lines, func(x, y memory.Line) int { return x.N - y.N })
	return lines
}

func (s *search) traceLine(l *line, items []*item, b *block) memory.Line {
	traced, first := memory.Line{N: l.n, Reason: sectionReasons[l.section]}, l.sentences[0]
	if l.source != nil {
		traced.IDs = []string{l.source.Ref}
	}
	switch l.section {
	case sectionProfile:
		for _, t := range b.traits {
			if l.prefix == profilePrefix(t.Fact) {
				traced.IDs = append(traced.IDs, s.entry(t.Key).Ref)
			}
		}
	case sectionRules:
		if slices.ContainsFunc(s.held, func(r heldRule) bool { return r.Safety && r.Key == l.source.Key }) {
			traced.Reason = "safety"
		}
	case sectionProcedures:
		if i := slices.IndexFunc(s.Procedures, func(p Procedure) bool { return p.sentence() == first.text }); i >= 0 {
			traced.IDs = []string{s.Procedures[i].ID}
		}
	case sectionRecalled:
		if i := slices.IndexFunc(items, func(it *item) bool { return it.Key == l.source.Key }); i >= 0 {
			traced.Reason, traced.Warrant, traced.Score = items[i].reasonFor(first), s.warrant(items[i]), s.scoreOf(items[i])
		}
	case sectionSession:
		if l.source != nil {
			traced.Reason = "turn"
		}
	default:
		if sources := s.work.lines[first.place].sources; len(sources) > 0 {
			traced.IDs = []string{s.work.log.messages[sources[0]].Ref}
		}
	}
	return traced
}

// reasonFor says why a sentence of the item is quoted.
func (it *item) reasonFor(n *sentence) string {
	switch {
	case n.outdated != nil:
		return "outdated"
	case it.lead != "":
		return "replacement"
	case it.outcome:
		return "outcome"
	}
	return "match"
}
