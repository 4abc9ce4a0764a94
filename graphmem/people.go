package graphmem

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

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
