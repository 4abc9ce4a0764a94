package semantic

import (
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Borrowers returns the messages whose claims may have copied whom they are about from this one.
func Borrowers(w *journal.Write, key memory.Key) ([]memory.Key, error) {
	return sqldb.Column[memory.Key](w.Tx, `SELECT key FROM claims WHERE user_id = ? AND rests_on = ? AND rests_on <> 0 AND about <> ''`, w.User.ID, key)
}

// EachClaim calls fn for each claim of a message that the view sees, and says whether
// it is a fact that holds. A plan for what one has only one of does not hold before its day.
func (v *View) EachClaim(key memory.Key, fn func(c claims.Claim, holds bool)) {
	for _, c := range v.ledger.of(key).claims {
		if v.sees(c) {
			f := v.factOf(c)
			early := c.Is(claims.Planned) && c.Attribute.Single() && (c.From.IsZero() || !v.begun(c))
			fn(c.Claim, f.holds() && f.listed() && !early)
		}
	}
}

// EachHidden calls fn for each claim that is hidden today, with its message and the one that asked for that.
func (v *View) EachHidden(fn func(c claims.Claim, key, request memory.Key)) {
	v.eachHidden(func(c, request *claim) { fn(c.Claim, c.key, request.key) })
}
