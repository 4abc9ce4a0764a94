package graphmem

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// maxRelations bounds the relations of one message.
	maxRelations = 512
	// maxNameBytes bounds the name of an entity.
	maxNameBytes = 120
)

// Extract returns what a message adds to the graph, as it is read without a model.
func Extract(e memory.Episode) Source {
	r := reader.Plainly(e.Message)
	return SourceOf(e, r, claims.Of(reader.Turn{Message: e.Message}, r))
}

// SourceOf returns what a message adds to the graph: an edge for each value of its
// claims, and loose edges for what it mentions. Only a person's own messages, and
// notes about them, add anything.
func SourceOf(e memory.Episode, r reader.Reading, claimed []claims.Read) Source {
	x := extractor{Reading: r, said: e.Text, self: memory.Entity{Name: cmp.Or(e.Speaker, memory.UserName), Kind: memory.EntitySpeaker}}
	x.Names = wholeNames(e.Text, r)
	if e.Role == "" || e.Role == memory.RoleUser || e.Origin != "" {
		for _, c := range claimed {
			x.claim(c.Claim)
		}
		for _, s := range r.Statements {
			x.mentions(s)
		}
	}
	return Source{Key: e.Key, Time: e.Time, Project: e.Project, Tags: e.Tags, Relations: x.found}
}

type extractor struct {
	reader.Reading
	said  string
	self  memory.Entity
	found []memory.Relation
}

func (x *extractor) add(from memory.Entity, edgeType string, to memory.Entity) {
	usable := func(e memory.Entity) bool { return len(e.Name) <= maxNameBytes && len(contentWords(e.Name)) > 0 }
	r := memory.Relation{From: from, Type: edgeType, To: to}
	if len(x.found) < maxRelations && (from == x.self || usable(from)) && usable(to) && ID(from.Name) != ID(to.Name) && !slices.Contains(x.found, r) {
		x.found = append(x.found, r)
	}
}

func (x *extractor) claim(c claims.Claim) {
	if c.Is(claims.Forgets) {
		return
	}
	values := x.values(c)
	for _, value := range values {
		x.add(x.self, memory.EdgeMentions, value)
	}
	edgeType := typeOf(c)
	if edgeType == "" {
		return
	}
	subject := x.self
	if c.About != "" && edgeType == "name" && len(values) > 0 {
		if role, name := x.person(c.About); name.Name == "" {
			x.fill(subject, role, named(values[0].Name))
			return
		}
		edgeType = memory.EdgeAlias
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(c.About, "’", "'"), "'s ") {
		if role, name := x.person(part); part != "" {
			subject = x.fill(subject, role, x.complete(c, role, name))
		}
	}
	if subject.Name == "" {
		return // a pronoun that stands for nobody known
	}
	if c.Attribute.NamesPerson() {
		x.people(c, subject, edgeType, values)
		return
	}
	for _, value := range values {
		if role, name := x.person(value.Name); c.Attribute == "provider" && name.Name != "" && owned(c.Text, role) {
			value = x.fill(subject, role, name)
		}
		if c.Attribute == memory.EdgeGoal {
			value.Kind = memory.EntityGoal
			for _, name := range x.namesIn(c.Sentence) {
				if hasWords(value.Name, name.Name) {
					x.add(value, memory.EdgeAbout, name)
				}
			}
		} else if edgeType == memory.EdgeAlias {
			value.Kind = memory.EntityName
		}
		x.add(subject, edgeType, value)
	}
}

// typeOf returns the type of the edges that c states, or "" if it states none.
func typeOf(c claims.Claim) string {
	// A remark becomes a fact only by replacing one.
	idle := c.Kind == claims.Remark && !c.Is(claims.Changes) && !c.Attribute.Single()
	edgeType := string(c.Attribute)
	switch {
	case idle, c.Is(claims.Done), c.Attribute == memory.AttributeOther, c.Attribute == "style", c.Attribute == "conduct":
		return ""
	case c.Is(claims.Negative):
		return negated + edgeType
	case c.Is(claims.Past):
		return edgeType + "_past"
	}
	return edgeType
}

// values returns the values of the statement that c was made from. One that is part of a name is all of it.
func (x *extractor) values(c claims.Claim) (values []memory.Entity) {
	for _, s := range x.Statements {
		if s.Attribute != c.Attribute || !s.Overlaps(c.Sentence) || !strings.Contains(c.Text, reader.Words(x.said, s.Span)) {
			continue
		}
		for _, span := range s.Values {
			value := memory.Entity{Name: reader.Words(x.said, span), Kind: memory.EntityConcept}
			if names := x.namesIn(span); len(names) > 0 && !slices.ContainsFunc(strings.Fields(value.Name), func(word string) bool { return !capitalized(word) }) {
				value.Kind = memory.EntityName
			}
			for _, name := range x.namesIn(span) {
				if hasWords(name.Name, strings.Join(contentWords(value.Name), " ")) {
					value = name
				}
			}
			values = append(values, value)
		}
	}
	return values
}

func capitalized(word string) bool { return word != strings.ToLower(word) }

func contentWords(s string) []string { return slices.DeleteFunc(text.Words(s), text.IsStopword) }

// people adds the edges to those whom values tell of. A role that comes before a
// name, as in "a dog called Rex", or that someone has, as in "Ilse is my sister", is that name's.
func (x *extractor) people(c claims.Claim, subject memory.Entity, edgeType string, values []memory.Entity) {
	var role string
	var last memory.Entity
	for _, value := range values {
		word, name := x.person(value.Name)
		if role = cmp.Or(word, role); name.Name != "" {
			last = name
			x.add(subject, edgeType, name)
		} else if !owned(c.Text, role) {
			continue
		}
		if last.Name != "" && Verb(edgeType) == edgeType {
			x.fill(subject, role, last)
		}
	}
	for _, value := range values {
		if last.Name == "" {
			x.add(subject, edgeType, value)
		}
	}
}

// complete returns the whole of the name that a claim's subject is part of, or the name that follows its role.
func (x *extractor) complete(c claims.Claim, role string, name memory.Entity) memory.Entity {
	for _, whole := range x.namesIn(c.Sentence) {
		follows := hasWords(c.Text, role+" "+whole.Name) || c.Attribute.NamesPerson() && hasWords(c.Text, role+" is "+whole.Name)
		if hasWords(whole.Name, name.Name) || name.Name == "" && role != "" && follows {
			return whole
		}
	}
	return name
}

// person parts a phrase such as "sister Ilse" into its role and its name. Either may be empty.
func (x *extractor) person(phrase string) (role string, name memory.Entity) {
	var nameWords []string
	for word := range strings.FieldsSeq(phrase) {
		word, _ = cutPossessive(strings.Trim(word, `,"()`))
		switch marked := slices.ContainsFunc(x.Names, func(span memory.Span) bool { return hasWords(reader.Words(x.said, span), word) }); {
		case !marked && len(contentWords(word)) == 0:
		case marked || capitalized(word):
			nameWords = append(nameWords, word)
		default:
			role = roleType(word) // the last, as in "younger brother"
		}
	}
	return role, named(strings.Join(nameWords, " "))
}

// fill adds that holder has a role for owner. It returns holder or, if that has no name, the entity for the role.
func (x *extractor) fill(owner memory.Entity, role string, holder memory.Entity) memory.Entity {
	if role == "" || owner.Name == "" {
		return holder
	}
	if holder.Name == "" {
		holder = roleEntity(owner, role)
	}
	x.add(owner, role, holder)
	return holder
}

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
		case slices.ContainsFunc(r.Dates, func(d dates.Mention) bool { return d.Overlaps(name) }):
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
		if !name.Overlaps(span) {
			break
		}
		bare, _ := cutPossessive(reader.Words(x.said, name))
		names = append(names, named(bare))
	}
	return names
}
