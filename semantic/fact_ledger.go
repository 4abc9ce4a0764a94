package semantic

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

func (l *Ledger) find(id claimID) *claim {
	if all := l.of(id.key).claims; id.n < len(all) && all[id.n].n == id.n {
		return all[id.n]
	}
	return nil
}

// projects returns "" and every project that has claims or inferences.
func (l *Ledger) projects() []string {
	set := map[string]bool{"": true}
	for _, a := range l.all() {
		set[a.first().project] = true
		for _, c := range a.claims {
			set[c.project] = true
		}
	}
	return slices.Sorted(maps.Keys(set))
}

// topic is c's attribute, or what stands in the place of one in a commitment.
func (c *claim) topic() memory.Attribute {
	switch {
	case c.Kind != memory.FactCommitment:
		return c.Attribute
	case c.Is(claims.Done):
		return reader.Done
	}
	return reader.Promise
}

// id returns the id of the fact that c is the first source of. That of any
// later source finds the fact too, so an id outlives the arrival of older messages.
func (c *claim) id() string { return c.ref + "." + strconv.Itoa(c.n) }

// resolve returns the claim or inference that a fact's id names, or nil.
func (l *Ledger) resolve(id string) *claim {
	ref, _, _ := strings.Cut(id, ".")
	for r := range l.table.Posted(refTerm(ref)) {
		a := l.of(r.Key())
		if i := slices.IndexFunc(a.claims, func(c *claim) bool { return c.id() == id && !c.erased() }); i >= 0 {
			return a.claims[i]
		}
		if i := slices.IndexFunc(a.inferences, func(in inference) bool { return in.id() == id }); i >= 0 {
			return a.inferences[i].claim
		}
	}
	return nil
}

// Count is [Views.Count] without regard to the time.
func (l *Ledger) Count() (facts, open int) { return l.Views().Count() }

// Count returns how many facts about people hold, in any project, and how many
// of the assistant's commitments are open.
func (v Views) Count() (facts, open int) {
	v.eachOwn(func(f *fact) {
		switch {
		case !f.holds() || !f.listed():
		case f.kind != memory.FactCommitment:
			facts++
		case !f.done:
			open++
		}
	})
	return facts, open
}

// eachOwn calls fn for every fact once, as seen from the project that it was first said in.
func (v Views) eachOwn(fn func(*fact)) {
	for _, a := range v.ledger.all() {
		for _, c := range a.claims {
			if f := v.of(c).factOf(c); f.sources[0] == c {
				fn(f)
			}
		}
		for _, in := range a.inferences {
			fn(v.of(in.claim).inferred(in))
		}
	}
}

// Lives is [Views.Lives] without regard to the time.
func (l *Ledger) Lives(fn func(from, until time.Time, holds bool)) { l.Views().Lives(fn) }

// Lives calls fn for each fact about a person, in any project and in no order,
// with when it began and, unless it holds, when it ended.
func (v Views) Lives(fn func(from, until time.Time, holds bool)) {
	v.eachOwn(func(f *fact) {
		if f.listed() && f.kind != memory.FactCommitment {
			fn(f.sources[0].at, f.until, f.holds())
		}
	})
}
