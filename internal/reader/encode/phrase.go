package encode

import (
	"strings"

	"github.com/rem-rag/remrag/memory"
)

const (
	maxNounWords = 6
	maxOwners    = 4 // in "my sister's husband's boss"
)

// A phrase is a noun phrase. Reading one has no effect on the parser, so it can
// be read on trial.
type phrase struct {
	start, end int           // its tokens; end is 0 if there is none
	entity     memory.Entity // zero for "it" and the like
	head       string        // its last common noun, in lower case
	owner      *phrase       // "Ilse" in "Ilse's husband"
	alias      memory.Entity
	gender     byte
	pronoun    bool
}

func (ph phrase) named() bool {
	return ph.entity.Kind == memory.EntityName || ph.entity.Kind == memory.EntitySpeaker
}

// RoleEntity returns what stands for an owner's role while it has no name.
func RoleEntity(owner, role string) memory.Entity {
	return memory.Entity{Name: owner + "'s " + role, Kind: memory.EntityRole}
}

// phrase reads the noun phrase at i. A subject ends at the first likely verb.
func (p *parser) phrase(i int, subject bool) phrase {
	first := p.at(i)
	ph := phrase{start: i}
	switch next := p.at(i + 1).class; {
	case first.class == pronoun && (first.word != "this" || next != noun || p.at(i+1).listed),
		first.word == "her" && next != noun, first.word == "that" && (next == be || next == modal):
		return p.pronoun(i)
	case first.class == possessive:
		owner := p.pronoun(i)
		ph.owner = &owner
		i++
	default:
		for p.at(i).class == determiner && i < ph.start+3 || p.at(i).word == "this" && i == ph.start {
			i++
		}
	}
	for owners := 0; ; owners++ {
		if ph = p.nouns(ph, i, subject); ph.end == 0 || owners == maxOwners {
			return ph
		}
		if p.at(ph.end).class != apostropheS {
			return p.apposition(ph)
		}
		owner := ph
		ph, i = phrase{start: ph.start, owner: &owner}, ph.end+1
	}
}

// nouns reads common nouns and a name from i into ph: "older sister Ilse".
func (p *parser) nouns(ph phrase, i int, subject bool) phrase {
	for i > ph.start && p.at(i).class == adverb && p.at(i+1).class == noun { // "my first car"
		i++
	}
	start := i
	for i-start < maxNounWords && p.at(i).class == noun && (i == start || !p.verbAfterNoun(i, subject)) {
		i++
	}
	if i == start {
		return phrase{}
	}
	ph.end = i
	nameStart, nameEnd := p.nameIn(start, i)
	last := i - 1
	if nameEnd == i {
		last = nameStart - 1
	}
	if last >= start {
		ph.head = p.at(last).word
	}
	r, person := roleOf(ph.head)
	ph.gender = r.gender
	switch {
	case nameEnd == i:
		ph.entity = p.entity(nameStart, nameEnd, memory.EntityName)
	case ph.head == memory.UserName && i == start+1 && ph.owner == nil && p.note:
		ph.entity, ph.head = p.self, ""
	case person && ph.owner != nil && ph.owner.entity.Name != "":
		ph.entity = RoleEntity(ph.owner.entity.Name, r.name)
	case !oneOf(ph.head, vagueNouns) && !p.at(last).number():
		ph.entity = p.entity(max(start, i-3), i, memory.EntityConcept)
	}
	return ph
}

// vagueNouns, with the adjectives that often stand alone, make no concept.
const vagueNouns = `thing things stuff lot lots bit way ways time times one kind sort day days while part like
	good great nice cool awesome amazing happy glad sure better best fun hard easy ready busy new small big right`

// nameIn returns the last name among tokens start to end: capitalized words with
// any number after them, or a label such as "room 12".
func (p *parser) nameIn(start, end int) (from, to int) {
	for to = end; to > start; to-- {
		from = to - 1
		if p.at(from).number() && from > start && (p.at(from-1).name || to == end && !p.at(from-1).number()) {
			from--
		} else if !p.at(from).name {
			continue
		}
		for from > start && p.at(from-1).name {
			from--
		}
		return from, to
	}
	return 0, 0
}

func (p *parser) entity(from, to int, kind memory.EntityKind) memory.Entity {
	name := p.words(from, to)
	if kind == memory.EntityConcept && !p.at(from).name {
		name = p.at(from).word + p.text[p.at(from).End:p.at(to-1).End]
	}
	return memory.Entity{Name: name, Kind: kind}
}

func (p *parser) words(from, to int) string { return p.text[p.at(from).Start:p.at(to-1).End] }

// verbAfterNoun decides whether token i, which follows a noun, is its verb.
func (p *parser) verbAfterNoun(i int, subject bool) bool {
	t, before, next := p.at(i), p.at(i-1), p.at(i+1)
	if t.name || t.number() {
		return false
	}
	_, person := roleOf(before.word)
	agent := person || before.name || before.number() && p.at(i-2).class == noun
	switch t.verb.form {
	case past:
		return t.listed || subject || agent
	case third:
		if next.class == be || next.class == auxiliary || next.class == modal || next.class == apostropheS {
			return false
		}
		return t.listed && (subject || agent) || agent && subject && next.class != punctuation
	case base:
		return t.listed && subject && next.class != be && (before.verb.form == third || p.asking && (agent || next.class == punctuation))
	}
	return t.listed && agent
}

// apposition reads what is said next to a phrase to name it: "my sister, Ilse",
// "a dog called Rex", "Ilse, my sister", "the husband of Ilse", "Robert (Bob)".
func (p *parser) apposition(ph phrase) phrase {
	i := ph.end
	opened := oneOf(p.at(i).word, ", ( - – —")
	if opened {
		i++
	}
	_, person := roleOf(ph.head)
	marker := p.at(i).word
	called := oneOf(marker, "called named nicknamed aka")
	if called || marker == "of" && !opened && (person || p.at(ph.start).word == "the") {
		i++
	} else if !opened {
		return ph
	}
	if p.nested > 0 && opened || p.nested >= maxOwners {
		return ph
	}
	p.nested++
	other := p.phrase(i, true)
	p.nested--
	closed := p.at(other.end).class == punctuation
	_, otherPerson := roleOf(other.head)
	plainName := other.entity.Kind == memory.EntityName && other.head == "" && other.owner == nil
	switch {
	case other.end == 0:
		return ph
	case marker == "of" && ph.owner == nil && !ph.named() && (other.named() || other.entity.Kind == memory.EntityRole):
		ph.owner, ph.end = &other, other.end
		if r, _ := roleOf(ph.head); person {
			ph.entity = RoleEntity(other.entity.Name, r.name)
		}
		return ph
	case marker == "of":
		return ph
	case plainName && ph.named() && (called || p.at(ph.end).word == "(" && closed && other.end == i+1):
		ph.alias = other.entity
	case plainName && !ph.named() && (called || person && ph.owner != nil && (p.at(other.end).word == "," || p.at(other.end).word == ")" || closed && p.at(ph.start-1).class == be)):
		ph.entity = other.entity
	case ph.named() && ph.owner == nil && other.owner != nil && !other.named() && otherPerson && closed:
		ph.head, ph.owner, ph.gender = other.head, other.owner, other.gender
	default:
		return ph
	}
	ph.end = other.end
	if opened && oneOf(p.at(ph.end).word, ", ) - – —") {
		ph.end++
	}
	return ph
}

// pronoun reads the pronoun at i. "He" and "she" are the latest fitting subject
// of this message, or else the latest fitting person.
func (p *parser) pronoun(i int) phrase {
	ph := phrase{start: i, end: i + 1, pronoun: true}
	switch word := p.at(i).word; {
	case oneOf(word, "i me my we us our"):
		ph.entity = p.self
		return ph
	case oneOf(word, "she her"):
		ph.gender = 'f'
	case oneOf(word, "he him his"):
		ph.gender = 'm'
	default:
		return ph
	}
	for j := len(p.people) - 1; j >= max(0, len(p.people)-8); j-- {
		if person := p.people[j]; person.gender == 0 || person.gender == ph.gender {
			if ph.entity.Name == "" || person.subject {
				ph.entity = person.entity
			}
			if person.subject || person.gender == ph.gender {
				ph.entity = person.entity
				break
			}
		}
	}
	return ph
}

// A person is someone that a later pronoun may stand for.
type person struct {
	entity  memory.Entity
	gender  byte
	subject bool
}

func (p *parser) remember(ph phrase, subject bool) {
	if ph.owner != nil {
		p.remember(*ph.owner, false)
	}
	if !ph.pronoun && (ph.entity.Kind == memory.EntityName || ph.entity.Kind == memory.EntityRole) {
		p.people = append(p.people, person{ph.entity, ph.gender, subject})
	}
}

// names returns the names among tokens start to end.
func (p *parser) names(start, end int) []string {
	var names []string
	for i := start; i < end; i++ {
		if !p.at(i).name {
			continue
		}
		from := i
		for p.at(i+1).name || p.at(i).name && p.at(i+1).number() {
			i++
		}
		names = append(names, strings.TrimSpace(p.words(from, i+1)))
	}
	return names
}
