package graphmem

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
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
		if s.Attribute != c.Attribute || !overlap(s.Span, c.Sentence) || !strings.Contains(c.Text, reader.Words(x.said, s.Span)) {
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

func overlap(a, b memory.Span) bool { return a.Start < b.End && b.Start < a.End }

func capitalized(word string) bool { return word != strings.ToLower(word) }

func contentWords(s string) []string { return slices.DeleteFunc(text.Words(s), text.IsStopword) }
