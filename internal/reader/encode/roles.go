package encode

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rem-rag/remrag/internal/reader/text"
)

// A role is what a person or a pet is to someone.
type role struct {
	name   string // the one word that stands for its synonyms
	gender byte   // 'f', 'm' or 0
	family string // the wider role that it is a case of, or its own name
}

var roles = sync.OnceValue(func() map[string]role {
	all := map[string]role{}
	// Each line is a family, then its members. A member is its synonyms, with its gender after a slash.
	for line := range strings.Lines(`sibling sister,sis/f brother,bro/m twin
		spouse wife/f husband,hubby/m partner girlfriend/f boyfriend/m fiancee,fiancée/f fiance,fiancé/m
		parent mother,mom,mum,mommy,mummy,mama/f father,dad,daddy,papa/m stepmother,stepmom/f stepfather,stepdad/m
		child,children,kid daughter/f son/m baby toddler
		grandparent grandmother,grandma,granny,gran/f grandfather,grandpa,grandad/m
		grandchild,grandchildren,grandkid granddaughter/f grandson/m
		family aunt,auntie/f uncle/m cousin niece/f nephew/m sister-in-law/f brother-in-law/m mother-in-law/f father-in-law/m
		friend,buddy,pal,mate,bestie
		colleague,coworker,co-worker,teammate,workmate cofounder,co-founder intern
		manager,boss,supervisor
		doctor,gp,physician dentist therapist,counsellor,counselor physio,physiotherapist surgeon
		teacher,tutor,instructor coach,trainer mentor professor advisor,adviser
		pet dog,puppy,pup cat,kitten horse rabbit parrot
		roommate,flatmate,housemate
		neighbor,neighbour
		landlord,landlady
		lawyer,solicitor,attorney
		accountant
		client
		student
		vet`) {
		family := ""
		for member := range strings.FieldsSeq(line) {
			list, gender, _ := strings.Cut(member, "/")
			words := strings.Split(list, ",")
			if family == "" {
				family = words[0]
			}
			for _, word := range words {
				all[word] = role{name: words[0], gender: (gender + "\x00")[0], family: family}
			}
		}
	}
	return all
})

// roleOf takes a lower-case noun as a role. person says whether it is a listed one.
func roleOf(word string) (r role, person bool) {
	if r, ok := roles()[word]; ok {
		return r, true
	}
	word = singular(word)
	if r, ok := roles()[word]; ok {
		return r, true
	}
	return role{name: word, family: word}, false
}

// A Step is one word of a question, as the types of edge that it may mean.
type Step struct {
	// Role is the word's own type: "husband".
	Role string
	// Forward types lead from the owner to the one meant, and Backward types
	// the other way: Ilse's husband is whoever has Ilse as his wife.
	Forward, Backward []string
	// Person says that Role is one that a person or a pet fills.
	Person bool
}

// relatedTypes gives, for a role or a family, the other types of edge that lead
// to it and, after the bar, from it.
func relatedTypes(name string) string {
	switch name {
	case "spouse":
		return "marry wed date engage|marry wed date engage spouse wife husband partner girlfriend boyfriend fiance fiancee"
	case "sibling":
		return "|sibling sister brother twin"
	case "parent":
		return "|child daughter son"
	case "child":
		return "|parent mother father"
	case "friend", "colleague", "roommate", "neighbor", "cousin":
		return "|" + name
	case "manager":
		return "report_to|manage supervise"
	case "teacher":
		return "|teach coach student"
	case "employer", "company", "workplace", "firm", "office", "job":
		return "work_at work_for join employer company|employ hire"
	case "city", "town", "home", "hometown", "village", "country":
		return "live_in move_to relocate_to grow_in be_from|"
	case "school", "university", "college":
		return "study_at attend graduate_from|"
	}
	return "|"
}

// stepOf returns the step that a lower-case noun asks for.
func stepOf(word string) Step {
	r, person := roleOf(word)
	step := Step{Role: r.name, Person: person, Forward: []string{r.name}}
	for _, other := range roles() {
		general := other.gender == 0 && (r.family == "spouse" || other.name == r.family && r.gender != 0 && r.family != "family")
		if other.family == r.family && (r.name == r.family || general || r.name == "partner") {
			step.Forward = append(step.Forward, other.name)
		}
	}
	related := relatedTypes(r.name)
	if related == "|" {
		related = relatedTypes(r.family)
	}
	forward, backward, _ := strings.Cut(related, "|")
	step.Forward, step.Backward = append(step.Forward, strings.Fields(forward)...), strings.Fields(backward)
	slices.Sort(step.Forward)
	step.Forward = slices.Compact(step.Forward)
	return step
}

// EdgeTypes returns the types of edge that a person may mean by s, which can be
// spelled as in "lives in", "works_at" or "Mum".
func EdgeTypes(s string) []string {
	exact := strings.ToLower(strings.Join(strings.Fields(s), "_"))
	words := text.Words(strings.ReplaceAll(s, "_", " "))
	if len(words) == 0 {
		return []string{exact}
	}
	r, _ := roleOf(exact)
	at := 0
	if words[0] == "not" && len(words) > 1 {
		at = 1
	}
	verb, _ := inflect(words[at])
	if words[at] = verb.base; classes()[verb.base] == be {
		words[at] = "be"
	}
	types := []string{exact, r.name, strings.Join(words, "_")}
	slices.Sort(types)
	return slices.Compact(types)
}

// IsPersonRole reports whether a type of edge is a role that a person or a pet fills.
func IsPersonRole(edgeType string) bool { return edgeType != "" && roles()[edgeType].name == edgeType }

// PersonRoles returns every type for which [IsPersonRole] holds, in order.
func PersonRoles() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(roles())), func(word string) bool { return !IsPersonRole(word) })
}
