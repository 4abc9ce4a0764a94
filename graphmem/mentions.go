package graphmem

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

// mentions ties the names of a statement to its speaker and to the first of their sentence, and to the roles that they may fill.
func (x *extractor) mentions(s reader.Statement) {
	if s.Change == reader.Forgets && s.Kept() {
		return
	}
	names := x.namesIn(s.Quote)
	for _, name := range names {
		x.add(x.self, memory.EdgeMentions, name)
		if first := x.namesIn(s.Sentence); !s.Denied {
			x.add(first[0], memory.EdgeNear, name)
		}
	}
	plain := x.Version == reader.PlainVersion
	if first, _, _ := strings.Cut(reader.Words(x.said, s.Sentence), " "); plain && capitalized(first) {
		// Without a model it may be a name or not. As a concept, it is reached only if another message names it.
		first, _ = cutPossessive(strings.TrimRight(first, ",.:!?"))
		x.add(x.self, memory.EdgeMentions, memory.Entity{Name: first, Kind: memory.EntityConcept})
	}
	if len(names) == 0 || s.Voice != reader.Own || s.Denied {
		return
	}
	said, marked := reader.Words(x.said, s.Quote), s.About+" "+strings.Join(s.ValueWords(x.said), " ")
	ofPerson := s.Attribute.NamesPerson() || s.Attribute == "provider"
	for _, p := range pathsIn(said) {
		owner, words := x.self, p.steps[0]
		if p.owner != "" {
			owner = named(p.owner)
		}
		for i, role := range words {
			others := slices.DeleteFunc(slices.Clone(names), func(name memory.Entity) bool { return hasWords(name.Name, p.owner) || hasWords(name.Name, role) })
			beside := slices.IndexFunc(others, func(name memory.Entity) bool { return hasWords(said, role+" "+name.Name) })
			isSubject := hasWords(s.About, role)
			switch {
			case len(others) == 0 || len(p.steps) > 1:
			case beside >= 0 && (i == 0 && !s.Kept() || ofPerson || hasWords(marked, role) || i == 0 && s.About != ""):
				x.add(roleEntity(owner, role), edgePerhaps, others[beside])
			case ofPerson && !isSubject && (i == 0 || !hasWords(s.About, words[0])):
				x.add(roleEntity(owner, role), edgePerhaps, others[0])
			case isSubject || plain && i == 0:
				x.add(roleEntity(owner, role), memory.EdgeNear, others[0])
			}
		}
	}
}

// numbered is a thing that is named by its number: "Locker 31".
var numbered = regexp.MustCompile(`\b\p{Lu}\p{Ll}{2,} \d+\b`)

// wholeNames returns a reading's names in order, without dates. "Dr. Abara" and "Locker 31" are one each.
func wholeNames(said string, r reader.Reading) (whole []memory.Span) {
	names := slices.Clone(r.Names)
	for _, s := range r.Statements {
		for _, at := range numbered.FindAllStringIndex(reader.Words(said, s.Quote), -1) {
			if span := (memory.Span{Start: s.Quote.Start + at[0], End: s.Quote.Start + at[1]}); len(contentWords(reader.Words(said, span))) == 2 {
				names = append(names, span)
			}
		}
	}
	slices.SortFunc(names, func(a, b memory.Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, name := range names {
		switch n := len(whole) - 1; {
		case slices.ContainsFunc(r.Dates, func(d dates.Mention) bool { return overlap(d.Span, name) }):
		case n >= 0 && (name.Start < whole[n].End || said[whole[n].End:name.Start] == ". " && len(text.Sentences(said[whole[n].Start:name.End])) == 1):
			whole[n].End = max(whole[n].End, name.End)
		default:
			whole = append(whole, name)
		}
	}
	return whole
}

// namesIn returns the names that overlap a span.
func (x *extractor) namesIn(span memory.Span) (names []memory.Entity) {
	from, _ := slices.BinarySearchFunc(x.Names, span.Start+1, func(name memory.Span, at int) int { return cmp.Compare(name.End, at) })
	for _, name := range x.Names[from:] {
		if !overlap(name, span) {
			break
		}
		bare, _ := cutPossessive(reader.Words(x.said, name))
		names = append(names, named(bare))
	}
	return names
}
