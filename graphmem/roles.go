package graphmem

import (
	"slices"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A path is a run of possessives, such as "my sister's husband". Only the graph
// knows whether its words are roles.
type path struct {
	// owner is the name that it starts from, or "" for whoever speaks.
	owner string
	// steps holds, for each role, the one or two words that may be it.
	steps [][]string
}

// pathsIn returns the paths in s that have a step.
func pathsIn(s string) (paths []path) {
	var p path
	room := 0 // for more words in the last step of p
	for field := range strings.FieldsSeq(s) {
		trimmed := strings.TrimFunc(field, unicode.IsPunct)
		word, owns := cutPossessive(trimmed)
		role := roleType(word)
		switch content := role != "" && !text.IsStopword(role); {
		case role == "my" || role == "our":
			p, room = path{}, 2
		case !content:
			room = 0
		case room > 0:
			if len(p.steps) == 0 {
				paths = append(paths, p)
			}
			if room == 2 {
				p.steps = append(p.steps, nil)
			}
			p.steps[len(p.steps)-1] = append(p.steps[len(p.steps)-1], role)
			if paths[len(paths)-1], room = p, room-1; owns {
				room = 2
			}
		case owns:
			p, room = path{owner: word}, 2
		}
		if !strings.HasSuffix(field, trimmed) {
			room = 0
		}
	}
	return paths
}

// owned reports whether s speaks of a role as someone's.
func owned(s, role string) bool {
	return slices.ContainsFunc(pathsIn(s), func(p path) bool { return slices.Contains(slices.Concat(p.steps...), role) })
}

func cutPossessive(word string) (bare string, owns bool) {
	bare = strings.TrimSuffix(strings.TrimSuffix(word, "'s"), "’s")
	return bare, bare != word
}

// roleType returns a role as a type of edge: "sister-in-law".
func roleType(word string) string { return strings.Join(text.Words(word), "-") }

// roleEntity stands for whoever has a role for owner: "user's sister".
func roleEntity(owner memory.Entity, role string) memory.Entity {
	return memory.Entity{Name: owner.Name + "'s " + role, Kind: memory.EntityRole}
}

// A trail is how far a path led.
type trail struct {
	ends  []memory.Entity
	edges []Edge
	steps int // how many of the path's steps were taken
}

// follow walks a path as far as the graph knows its roles.
func (v *view) follow(p path, speakers []memory.Entity) trail {
	t := trail{ends: self(speakers)}
	if p.owner != "" {
		t.ends = v.withAliases([]memory.Entity{named(p.owner)})
	}
	for _, words := range p.steps[:min(len(p.steps), maxDepth)] {
		var next []memory.Entity
		for _, role := range words {
			if len(next) == 0 {
				next = v.holders(&t, role)
			}
		}
		if len(next) == 0 {
			break
		}
		t.ends, t.steps = v.withAliases(next), t.steps+1
	}
	return t
}

// holders returns who has a role, or an attribute, for the ends of t, and adds the edges that say so.
func (v *view) holders(t *trail, role string) (found []memory.Entity) {
	var hops []Hop
	for _, owner := range t.ends {
		hops = append(hops, Hop{ID(owner.Name), forms(role), fanOut}, Hop{ID(roleEntity(owner, role).Name), nil, fanOut})
	}
	for i, edges := range v.neighbours(hops) {
		ofRole := i%2 == 1
		for _, edge := range edges {
			other, forward := edge.far(hops[i].Entity)
			if forward && (ofRole && edge.Type == edgePerhaps || !ofRole && !edge.negated() && edge.definite(other)) {
				found, t.edges = appendNew(found, other), append(t.edges, edge)
			}
		}
		if ofRole && len(edges) > 0 {
			found = appendNew(found, roleEntity(t.ends[i/2], role))
		}
	}
	return found
}

// forms returns the types of edge that a word may name: "goals" names "goal".
func forms(word string) []string { return []string{word, text.BaseVerb(word)} }
