package semantic

import (
	"time"

	"github.com/rem-rag/remrag/memory"
)

// Lives calls fn for each fact about a person, in any project and in no order,
// with when it began and, unless it holds, when it ended.
func (l *Ledger) Lives(fn func(from, until time.Time, holds bool)) {
	l.Views().eachOwn(func(f *fact) {
		if f.listed() && f.kind != memory.FactCommitment {
			fn(f.sources[0].at, f.until, f.holds())
		}
	})
}
