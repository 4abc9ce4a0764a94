package graphmem

import (
	"context"
	"slices"

	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// Facts tells what has become of a user's claims.
type Facts interface {
	// EachClaim calls fn for each claim of a message, and says whether it is a fact that holds.
	EachClaim(key memory.Key, fn func(c claims.Claim, holds bool))
	// EachHidden calls fn for each hidden claim, with its message and the one that asked to forget it.
	EachHidden(fn func(c claims.Claim, key, request memory.Key))
}

// A Standing says which stored edges are open. It is worked out as the graph is
// read, so that no back end has to follow the changes to facts.
type Standing struct {
	facts  Facts
	hidden []hiddenClaim
}

type hiddenClaim struct {
	claims.Claim
	key, request memory.Key
}

// NewStanding returns the standing of edges by these facts.
func NewStanding(facts Facts) *Standing {
	s := &Standing{facts: facts}
	facts.EachHidden(func(c claims.Claim, key, request memory.Key) {
		s.hidden = append(s.hidden, hiddenClaim{c, key, request})
	})
	return s
}

// Reader returns graph without the edges that are closed or hidden.
func (s *Standing) Reader(graph Reader) Reader { return sieve{graph, s.open} }

// open reports whether a message still states r. A mention outlasts its fact, as the message does.
func (s *Standing) open(key memory.Key, r memory.Relation) bool {
	if slices.ContainsFunc(s.hidden, func(h hiddenClaim) bool { return h.covers(key, r.From) || h.covers(key, r.To) }) {
		return false
	}
	rests, holds := false, false
	if r.Type != memory.EdgeMentions && r.Type != memory.EdgeNear {
		s.eachBasis(key, r, func(c claims.Claim, held bool) {
			// A guess at a role rests on no fact, so only the end of one closes it.
			rests, holds = rests || r.Type != edgePerhaps || c.Kind != claims.Remark, holds || held
		})
	}
	return holds || !rests
}

// eachBasis calls fn for the claims of a message that r may have been made from.
func (s *Standing) eachBasis(key memory.Key, r memory.Relation, fn func(c claims.Claim, holds bool)) {
	s.facts.EachClaim(key, func(c claims.Claim, holds bool) {
		typed := string(c.Attribute) == Verb(r.Type) && (hasWords(c.Text, r.To.Name) || hasWords(r.To.Name, c.Value))
		// A role, an alias and a goal's topic go with the claim whose value they are.
		follows := c.Attribute.NamesPerson() || c.Attribute == "name" || c.Attribute == "provider" || r.Type == memory.EdgeAbout
		if typed || follows && hasWords(c.Value, r.To.Name) {
			fn(c, holds)
		}
	})
}

// covers reports whether naming e in a message would give away some of h.
func (h hiddenClaim) covers(key memory.Key, e memory.Entity) bool {
	if e.Kind == memory.EntitySpeaker {
		return false
	}
	return key == h.key && hasWords(h.Text, e.Name) || key <= max(h.key, h.request) && (hasWords(h.Value, e.Name) || hasWords(e.Name, h.Value))
}

// A sieve is a graph without the sources that keep refuses.
type sieve struct {
	Reader
	keep func(memory.Key, memory.Relation) bool
}

// Neighbours asks again for more where too few edges are left, up to a bound.
func (s sieve) Neighbours(ctx context.Context, filter memory.Filter, hops []Hop) ([][]Edge, error) {
	const growth, mostEdges = 4, 1 << 14
	found, err := s.Reader.Neighbours(ctx, filter, hops)
	if err != nil {
		return nil, err
	}
	for i, hop := range hops {
		for {
			more := len(found[i]) == hop.Limit && hop.Limit < mostEdges
			if found[i] = s.sift(found[i], hops[i].Limit); !more || len(found[i]) == hops[i].Limit {
				break
			}
			hop.Limit *= growth
			again, err := s.Reader.Neighbours(ctx, filter, []Hop{hop})
			if err != nil {
				return nil, err
			}
			found[i] = again[0]
		}
	}
	return found, nil
}

func (s sieve) sift(edges []Edge, limit int) (kept []Edge) {
	for _, e := range edges {
		if len(kept) == limit {
			break
		}
		if e.Sources = slices.DeleteFunc(e.Sources, func(key memory.Key) bool { return !s.keep(key, e.Relation) }); len(e.Sources) > 0 {
			kept = append(kept, e)
		}
	}
	return kept
}
