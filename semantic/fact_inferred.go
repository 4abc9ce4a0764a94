package semantic

import (
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// An inference is a fact that a model drew from a message in the first release, and now comes
// only from that release's stores and exports. It takes no part in linking, so it can replace nothing.
type inference struct {
	*claim
	quote string
}

const (
	inferredConfidence = 0.5
	maxInferenceBytes  = 1000
)

// inferenceNumber gives an inference a place in its message that no claim has,
// and that does not shift as others come and go.
func inferenceNumber(digest int64) int { return 1e6 + int(digest%1e9) }

// SaveInference stores a fact drawn from source, which must hold its whole
// text. It reports false if the message has that fact already. The error is
// [memory.ErrInvalid] unless the quotation is a person's own words.
func SaveInference(w *journal.Write, source memory.Episode, in memory.Inference) (bool, error) {
	kinds := []memory.FactKind{memory.FactProfile, memory.FactPreference, memory.FactGoal, memory.FactDecision}
	switch {
	case source.Role != memory.RoleUser:
		return false, memory.Errorf(memory.ErrInvalid, "source", "it is %s text; only a person's own words give facts", source.Role)
	case strings.TrimSpace(in.Quote) == "" || !strings.Contains(source.Text, in.Quote):
		return false, memory.Errorf(memory.ErrInvalid, "quote", "the source does not hold it; copy its words exactly")
	case strings.TrimSpace(in.Text) == "" || len(in.Text) > maxInferenceBytes:
		return false, memory.Errorf(memory.ErrInvalid, "text", "give one statement of at most %d bytes", maxInferenceBytes)
	case !slices.Contains(kinds, in.Kind):
		return false, memory.Errorf(memory.ErrInvalid, "kind", "%.40q cannot be inferred; use profile, preference, goal or decision", in.Kind)
	}
	stated, err := sqldb.Exists(w.Tx, `SELECT n FROM claims WHERE user_id = ? AND key = ? AND kind <> ? AND text = ?`,
		w.User.ID, source.Key, string(claims.Remark), in.Text)
	if err != nil || stated {
		return false, err
	}
	n, err := w.Affect(`INSERT INTO inferences (user_id, key, digest, kind, text, quote) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		w.User.ID, source.Key, digest(in.Text), string(in.Kind), in.Text, in.Quote)
	if err != nil || n == 0 {
		return false, err
	}
	return true, touchFacts(w, source.Key)
}

// DropInference erases the fact, if it is an inferred one.
func (f Found) DropInference(w *journal.Write) error {
	c := f.fact.sources[0]
	if f.fact.quote == "" {
		return each.Try(each.Where(f.claims(), (*claim).onlyInferred), func(c *claim) error { return eraseFinding(w, c) })
	}
	for _, table := range []string{"inferences", "fact_marks"} {
		if err := w.Exec(`DELETE FROM `+table+` WHERE user_id = ? AND key = ? AND digest = ?`, w.User.ID, c.key, digest(c.Text)); err != nil {
			return err
		}
	}
	return touchFacts(w, c.key)
}

func (all accounts) loadInferences(tx *sqldb.Tx, d journal.Delta) error {
	where, args := d.Where()
	query := `SELECT ` + ofMessage + `, i.digest, kind, i.text, quote FROM inferences i JOIN messages m USING (user_id, key) WHERE ` + where + ` ORDER BY key, i.digest`
	return tx.Each(query, args, func(row sqldb.Row) error {
		in := inference{claim: &claim{Claim: claims.Claim{Confidence: inferredConfidence}}}
		var digest int64
		if err := scanSaid(row, in.claim, &digest, &in.Kind, &in.Text, &in.quote); err != nil {
			return err
		}
		in.n = inferenceNumber(digest)
		all.of(in.key).inferences = append(all.of(in.key).inferences, in)
		return nil
	})
}

// inferred returns an inference's fact, which ends when the words that it rests on do.
func (v *View) inferred(in inference) *fact {
	f := &fact{sources: []*claim{in.claim}, kind: in.Kind, quote: in.quote}
	for _, c := range v.ledger.of(in.key).claims {
		if stated := v.factOf(c); stated.closed && overlap(c.Text, in.quote) {
			f.closed, f.retracted, f.hidden, f.until, f.replacedBy = true, stated.retracted, stated.hidden, stated.until, stated.replacedBy
			f.hiddenBy = stated.hiddenBy
		}
	}
	if m := v.ledger.marked(in.claim, memory.MarkRetracted); m != nil {
		f.closed, f.retracted, f.until = true, true, m.at
	}
	return f
}

// leastImplied is the share of a query's words that an inferred fact must have.
const leastImplied = 0.5

// Implied calls fn, in order, for each message with a current inferred fact in
// the words of a query, and gives the share of those words that the fact has.
func (v *View) Implied(query string, fn func(key memory.Key, share float64)) {
	asked := each.Distinct(text.ContentTerms(query))
	for _, a := range v.ledger.with(infers, 0) {
		best := 0.0
		consider := func(c *claim, wording string, of func() *fact) {
			found := each.Count(each.Distinct(text.ContentTerms(wording)), func(term string) bool { return slices.Contains(asked, term) })
			if share := float64(found) / float64(max(len(asked), 1)); share >= leastImplied && v.sees(c) && of().holds() {
				best = max(best, share)
			}
		}
		for _, in := range a.inferences {
			consider(in.claim, in.Text, func() *fact { return v.inferred(in) })
		}
		for _, c := range a.claims {
			consider(c, c.Wording, func() *fact { return v.factOf(c) })
		}
		if best > 0 {
			fn(a.key, best)
		}
	}
}
