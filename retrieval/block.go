package retrieval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A section is a part of the block. They appear in this order.
type section int

const (
	sectionProfile section = iota
	sectionRules
	sectionCommands
	sectionDecisions
	sectionHandoff
	sectionSoFar
	sectionFixes
	sectionChanges
	sectionProcedures
	sectionRecalled
	sectionSession
	numSections
)

var headings = [numSections]string{
	sectionProfile:    "# About the user",
	sectionRules:      "# The user's needs and requests",
	sectionCommands:   "# Commands that work in this project",
	sectionDecisions:  "# Settled in this project",
	sectionHandoff:    "# Previous session in this project",
	sectionSoFar:      "# This session so far",
	sectionFixes:      "# Past failures in this project",
	sectionChanges:    "# Earlier changes in this project",
	sectionProcedures: "# Steps that worked before",
	sectionRecalled:   "# Recalled, newest first",
	sectionSession:    "# This session",
}

const (
	bullet         = "- "
	valueSeparator = "; "
	dayLayout      = "2006-01-02 Mon"
)

func day(t time.Time) string { return t.Format(dayLayout) }

func isDay(line string) bool {
	_, err := time.Parse(dayLayout, line)
	return err == nil
}

// A line quotes sentences of one memory, or states one thing that has no source.
type line struct {
	section   section
	source    *candidate
	group     string // the date that it stands under, if any
	prefix    string
	sentences []*sentence
	// n is its place in the finished block.
	n int
}

// A block is a prompt being filled. It knows an upper bound of its size in
// characters, and a close estimate in tokens.
type block struct {
	meter
	lines   []*line
	used    size
	said    map[string]bool  // fingerprints of the sentences in it
	quoted  map[string]bool  // ids of the memories in it
	traits  []semantic.Trait // the facts of its profile
	briefed []briefLine
	// omittedRules is how many rules did not fit.
	omittedRules int
	// noteLine is the place of the line that says so.
	noteLine int
	// text is the finished block.
	text string
}

// prefixFor starts the line on which a sentence of c belongs. Outdated
// sentences have lines of their own.
func prefixFor(in section, c *candidate, n *sentence) string {
	prefix := bullet
	if n.outdated != nil {
		if prefix += "[outdated "; n.partly {
			prefix += "in part "
		}
		if prefix += "since " + n.outdated.Until.Format(time.DateOnly); n.outdated.InferredEnd {
			prefix += ", inferred"
		}
		prefix += "] "
	}
	if in == sectionRules {
		prefix += c.Time.Format(time.DateOnly) + " "
	}
	return prefix + c.label() + ": "
}

// quote adds sentences of c if they all fit within limit, and reports whether
// the block now holds them. It never holds the same sentence twice.
func (b *block) quote(in section, c *candidate, sentences []*sentence, limit size) bool {
	var fresh []*sentence
	var prints []string
	words := 0
	for _, n := range sentences {
		if n.print == "" {
			n.print = fingerprint(c, n.text, n.outdated != nil)
		}
		if !b.said[n.print] && !slices.Contains(prints, n.print) {
			fresh, prints = append(fresh, n), append(prints, n.print)
			words += n.words
		}
	}
	if words > limit.chars-b.used.chars && len(fresh) > 0 {
		return false // no need to measure
	}
	group := ""
	if in == sectionRecalled {
		group = day(c.Time)
	}
	undo := b.mark()
	for _, n := range fresh {
		b.add(line{section: in, source: c, group: group, prefix: prefixFor(in, c, n)}, n)
	}
	if len(fresh) > 0 && !b.used.within(limit) {
		undo(fresh)
		return false
	}
	for _, print := range prints {
		b.said[print] = true
	}
	b.quoted[c.Ref] = true
	return true
}

// state adds a line that quotes no message, if it fits within limit.
func (b *block) state(in section, name, value string, limit size) bool {
	undo, n := b.mark(), &sentence{text: value, place: len(b.lines)}
	if b.add(line{section: in, prefix: bullet + name}, n); !b.used.within(limit) {
		undo([]*sentence{n})
		return false
	}
	return true
}

// mark returns a function that takes back the sentences added since.
func (b *block) mark() func(added []*sentence) {
	used, lines := b.used, len(b.lines)
	return func(added []*sentence) {
		b.used, b.lines = used, b.lines[:lines]
		for _, l := range b.lines {
			l.sentences = slices.DeleteFunc(l.sentences, func(n *sentence) bool { return slices.Contains(added, n) })
		}
	}
}

// add puts n on the line like want, starting one if need be, and counts the cost.
func (b *block) add(want line, n *sentence) {
	var hasSection, hasGroup bool
	for _, l := range b.lines {
		if l.section != want.section {
			continue
		}
		if l.source == want.source && (l.source != nil || l.section == sectionProfile) && l.prefix == want.prefix {
			separator := omission
			if l.section == sectionProfile {
				separator = valueSeparator
			} else if slices.ContainsFunc(l.sentences, func(m *sentence) bool { return m.place == n.place-1 || m.place == n.place+1 }) {
				separator = " "
			}
			l.sentences, b.used = append(l.sentences, n), b.used.plus(b.measure(separator+escape(n.gloss+n.text)))
			return
		}
		hasSection, hasGroup = true, hasGroup || l.group == want.group
	}
	cost := want.prefix + escape(n.gloss+n.text) + "\n"
	if !hasGroup && want.group != "" {
		cost = want.group + "\n" + cost
	}
	if !hasSection {
		cost = headings[want.section] + "\n" + cost
	}
	want.sentences = []*sentence{n}
	b.lines, b.used = append(b.lines, &want), b.used.plus(b.measure(cost))
}

func (b *block) holds(in section, key memory.Key) bool {
	return slices.ContainsFunc(b.lines, func(l *line) bool { return l.section == in && l.source != nil && l.source.Key == key })
}

func omissionNote(rules int) string {
	if rules == 1 {
		return bullet + "(1 more rule did not fit)\n"
	}
	return fmt.Sprintf("%s(%d more rules did not fit)\n", bullet, rules)
}

// render returns the block, or nothing if it is empty.
func (b *block) render() string {
	if len(b.lines) == 0 && b.omittedRules == 0 {
		return ""
	}
	var out strings.Builder
	written := 0
	write := func(line string) (n int) {
		out.WriteString(line)
		written++
		return written - 1
	}
	write(openTag + "\n")
	for in := range numSections {
		lines, group := b.arrange(in), ""
		noted := in == sectionRules && b.omittedRules > 0
		if len(lines) > 0 || noted {
			write(headings[in] + "\n")
		}
		for _, l := range lines {
			if l.group != group {
				group = l.group
				write(group + "\n")
			}
			// Escaping the whole line catches markup split over two sentences.
			l.n = write(l.prefix + escape(l.said()) + "\n")
		}
		if noted {
			b.noteLine = write(omissionNote(b.omittedRules))
		}
	}
	return out.String() + closeTag
}

func (l *line) said() string {
	if l.section != sectionProfile {
		return join(l.sentences, func(n *sentence) string { return n.gloss + n.text })
	}
	return strings.Join(each.Map(l.sentences, func(n *sentence) string { return n.text }), valueSeparator)
}

// arrange returns the lines of a section in the order in which they are shown.
func (b *block) arrange(in section) []*line {
	lines := each.Where(b.lines, func(l *line) bool { return l.section == in })
	switch in {
	case sectionRecalled: // the latest day first, and each day as it was said
		slices.SortStableFunc(lines, func(x, y *line) int {
			return cmp.Or(strings.Compare(y.group, x.group), compareTurns(x.source.entry, y.source.entry), x.sentences[0].place-y.sentences[0].place)
		})
	case sectionCommands, sectionDecisions, sectionHandoff, sectionSoFar, sectionFixes, sectionChanges:
		slices.SortStableFunc(lines, func(x, y *line) int { return x.sentences[0].place - y.sentences[0].place })
	case sectionSession: // the task, then the turns as they were said
		slices.SortStableFunc(lines, func(x, y *line) int {
			if x.source == nil || y.source == nil {
				return cmp.Compare(vec.Bit[float32](x.source != nil), vec.Bit[float32](y.source != nil))
			}
			return compareTurns(x.source.entry, y.source.entry)
		})
	}
	return lines
}
