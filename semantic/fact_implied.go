package semantic

import (
	"maps"
	"slices"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// leastImplied is the share of a query's words that an inferred fact must have.
const leastImplied = 0.5

// Implied calls fn, in order, for each message with a current inferred fact in
// the words of a query, and gives the share of those words that the fact has.
func (v *View) Implied(query string, fn func(key memory.Key, share float64)) {
	if len(v.ledger.inferences) == 0 {
		return
	}
	asked := slices.Compact(slices.Sorted(slices.Values(text.ContentTerms(query))))
	for _, key := range slices.Sorted(maps.Keys(v.ledger.inferences)) {
		best := 0.0
		for _, in := range v.ledger.inferences[key] {
			found := slices.DeleteFunc(text.ContentTerms(in.Text), func(term string) bool {
				_, isAsked := slices.BinarySearch(asked, term)
				return !isAsked
			})
			slices.Sort(found)
			share := float64(len(slices.Compact(found))) / float64(max(len(asked), 1))
			if share >= leastImplied && v.sees(in.claim) && v.inferred(in).holds() {
				best = max(best, share)
			}
		}
		if best > 0 {
			fn(key, best)
		}
	}
}
