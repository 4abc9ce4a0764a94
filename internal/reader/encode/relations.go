package encode

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

const (
	// maxRelations bounds the relations of one message.
	maxRelations = 512
	maxGoalWords = 8
)

// Relations returns what m says about pairs of entities, in order and without
// repeats. Only a person's own messages, and notes about them, have any. A question, a request or a
// supposition asserts only the roles that it takes for granted, as in "my sister
// Ilse". Every other name in m gets an edge that says only that it was there.
func Relations(m memory.Message) []memory.Relation {
	if m.Role != "" && m.Role != memory.RoleUser && m.Origin == "" {
		return nil
	}
	r := relater{parser: newParser(m)}
	for clauses := range r.sentences() {
		for _, c := range clauses {
			r.clause(c)
		}
		r.leftovers(clauses)
		if len(r.found) == maxRelations {
			break
		}
	}
	return r.found
}

type relater struct {
	*parser
	found []memory.Relation
	// Once a role has been given a name, the name stands for it.
	role, holder memory.Entity
}

func (r *relater) add(from memory.Entity, edge string, to memory.Entity) {
	if from == r.role {
		from = r.holder
	}
	relation := memory.Relation{From: from, Type: edge, To: to}
	if from.Name != "" && to.Name != "" && from.Name != to.Name && len(r.found) < maxRelations && !slices.Contains(r.found, relation) {
		r.found = append(r.found, relation)
	}
}

// leftovers links each name of the sentence that has no edge yet to the first
// name or role in it, or else to the speaker.
func (r *relater) leftovers(clauses []clause) {
	var first memory.Entity
	if len(clauses) > 0 && clauses[0].subject.entity.Kind == memory.EntityRole {
		first = clauses[0].subject.entity
	}
	for i := range r.tokens {
		if !r.at(i).name || r.at(i-1).name || r.addressed(i) {
			continue
		}
		e := memory.Entity{Name: r.names(i, i+1)[0], Kind: memory.EntityName}
		switch {
		case slices.ContainsFunc(r.found, func(known memory.Relation) bool { return known.From.Name == e.Name || known.To.Name == e.Name }):
		case first.Name == "" || r.asking:
			r.add(r.self, memory.EdgeMentions, e)
		default:
			r.add(first, memory.EdgeNear, e)
		}
		first = cmp.Or(first, e)
	}
}

// addressed reports whether the name at i only calls to the listener, as in
// "Thanks, Ana!", or is a stray capital.
func (r *relater) addressed(i int) bool {
	before := r.at(i - 1)
	return r.at(i+1).class == punctuation && (i == 0 || before.class == greeting || before.word == "," && r.at(i+1).word != ",")
}

// roles adds what a phrase takes for granted: that Ilse is my sister.
func (r *relater) roles(ph phrase) {
	r.add(ph.entity, memory.EdgeAlias, ph.alias)
	if ph.owner == nil {
		return
	}
	r.roles(*ph.owner)
	if ph.head != "" && (ph.named() || ph.entity.Kind == memory.EntityRole) {
		r.fills(ph, ph.entity)
	}
}

// fills adds that e is what the phrase with an owner stands for.
func (r *relater) fills(ph phrase, e memory.Entity) {
	role, _ := roleOf(ph.head)
	r.add(ph.owner.entity, role.name, e)
	if ph.entity.Kind == memory.EntityRole && ph.entity != e {
		r.found = slices.DeleteFunc(r.found, func(known memory.Relation) bool { return known.To == ph.entity && known.Type == role.name })
		r.role, r.holder = ph.entity, e
	}
}

func (r *relater) clause(c clause) {
	r.roles(c.subject)
	r.roles(c.partner)
	for _, object := range c.complements {
		r.roles(object.phrase)
	}
	switch {
	case c.verb == "" || r.asking:
	case r.naming(c):
	case c.imperative:
	case r.isGoal(c):
		r.goal(c)
	case !c.hedged && !r.wants(c):
		r.actions(c)
		if c.partner.end > 0 {
			c.subject, c.partner = c.partner, phrase{}
			r.actions(c)
		}
	}
}

// naming reads the clauses that say who someone is, or what they are called.
func (r *relater) naming(c clause) bool {
	if c.negated || c.hedged || len(c.complements) == 0 {
		return false
	}
	subject, first, last := c.subject, c.complements[0], c.complements[len(c.complements)-1]
	equates := c.verb == "be" && first.preposition == ""
	called := oneOf(c.verb, "call name nickname") && r.at(c.verbAt).verb.form == past && r.at(r.before(c.verbAt)).class == be ||
		c.verb == "go" && first.preposition == "by" || c.verb == "know" && first.preposition == "as"
	switch {
	case equates && subject.owner != nil && oneOf(subject.head, "name nickname"):
		subject, called = *subject.owner, true
	case oneOf(c.verb, "call name") && len(c.complements) == 2 && first.pronoun && last.preposition == "": // "we call him Bob"
		subject, first, called = first.phrase, last, true
	case oneOf(c.verb, "have get adopt own buy") && first.named() && first.head != "" && first.owner == nil && first.preposition == "":
		first.owner = &subject // "I have a dog called Rex"
		r.fills(first.phrase, first.entity)
		return c.verb == "have"
	}
	switch {
	case !equates && !called:
		return false
	case subject.owner != nil && !subject.named() && first.named() && first.owner == nil:
		for _, each := range c.complements {
			if each.named() && each.preposition == "" {
				r.fills(subject, each.entity)
			}
		}
	case equates && subject.named() && first.owner != nil && !first.named():
		r.fills(first.phrase, subject.entity)
		c.complements = c.complements[1:]
		r.actions(c)
	case called && first.named():
		r.add(subject.entity, memory.EdgeAlias, first.entity)
	default:
		return false
	}
	return true
}

func (r *relater) isGoal(c clause) bool {
	if c.negated || c.past && c.governor != "decide" || len(c.complements) == 0 {
		return false
	}
	if c.subject.owner != nil && c.subject.owner.entity == r.self && oneOf(c.subject.head, "goal aim dream plan ambition") {
		return c.governor == "be"
	}
	working := oneOf(c.verb, "train save prepare study") && c.complements[0].preposition == "for" || c.verb == "plan"
	// "I want to know" and "I'd like to ask" introduce a question.
	return c.subject.entity == r.self && (working || c.governor != "" && r.wants(c) && !oneOf(c.verb, "know ask say hear see tell thank"))
}

// goal adds user -> goal -> concept.
func (r *relater) goal(c clause) {
	end := c.complements[0].end
	for _, object := range c.complements {
		if object.end-c.verbAt <= maxGoalWords {
			end = object.end
		}
	}
	name := c.verb + r.text[r.at(c.verbAt).End:r.at(end-1).End]
	goal := memory.Entity{Name: strings.Join(strings.Fields(name), " "), Kind: memory.EntityGoal}
	if !slices.ContainsFunc(c.complements, func(object complement) bool { return object.entity.Name != "" }) {
		return
	}
	r.add(r.self, memory.EdgeGoal, goal)
	for _, object := range c.complements {
		if object.entity != r.self {
			r.add(goal, memory.EdgeAbout, object.entity)
		}
	}
}

// substantial reports whether c says something of a common noun that is worth an
// edge. "Tomas is a luthier" does, but not "I am glad" or "I feel better".
func (r *relater) substantial(c clause, object complement) bool {
	if c.verb == "be" {
		return c.subject.entity.Kind != memory.EntityConcept && (r.at(object.start).class == determiner || object.owner != nil ||
			c.subject.entity.Kind == memory.EntityName && object.preposition == "" && r.at(object.end).class == punctuation)
	}
	return !oneOf(c.verb, "feel let seem sound look wait think know mean hear hope guess say happen appreciate agree")
}

// actions links a clause's subject to its first object, and to the names and
// people among the rest.
func (r *relater) actions(c clause) {
	subject := c.subject.entity
	for i, object := range c.complements {
		definite := object.named() || object.entity.Kind == memory.EntityRole
		if !definite && object.preposition != c.complements[0].preposition && (i > 1 || subject.Kind != memory.EntityName) {
			continue
		}
		if !definite && !r.substantial(c, object) {
			continue
		}
		edge := c.verb
		if object.preposition != "" && (c.verb != "marry" || object.preposition != "to") {
			edge += "_" + object.preposition
		}
		if c.negated {
			edge = "not_" + edge
		}
		r.add(subject, edge, object.entity)
	}
	if c.partner.end > 0 && c.verb == "marry" && !c.negated {
		r.add(subject, c.verb, c.partner.entity)
	}
}
