package semantic

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

type mark struct {
	kind  memory.MarkKind
	quote string
	by    memory.Key
	at    time.Time
	// on is the claims and inferences that it marks, by their n.
	on []int
}

func (all accounts) loadMarks(tx *sqldb.Tx, d journal.Delta) error {
	where, args := d.Where()
	query := `SELECT ` + ofMessage + `, m.archived, m.text, mark, quote, by_key, f.at FROM fact_marks f JOIN messages m USING (user_id, key)
		WHERE ` + where + ` ORDER BY key, f.at, by_key`
	return tx.Each(query, args, func(row sqldb.Row) error {
		var (
			said         claim
			text         string
			m            mark
			archived, at int64
		)
		if err := scanSaid(row, &said, &archived, &text, &m.kind, &m.quote, &m.by, &at); err != nil {
			return err
		}
		a := all.of(said.key)
		m.at, m.on = sqldb.JoinTime(at, 0), a.claimsIn(m.quote)
		if m.kind.Inferred() {
			a.verdicts = append(a.verdicts, m)
			return nil
		}
		// What a person marked stays a fact, even if a later reader makes nothing of it.
		if start := strings.Index(text, m.quote); len(m.on) == 0 && (start >= 0 || archived != 0) {
			said.n, said.Claim = len(a.claims), claims.Claim{Text: m.quote, Kind: memory.FactProfile, Attribute: memory.AttributeOther, Confidence: 1}
			if start >= 0 {
				said.Sentence = memory.Span{Start: start, End: start + len(m.quote)}
			}
			a.claims, m.on = append(a.claims, &said), []int{said.n}
		}
		a.marks = append(a.marks, m)
		return nil
	})
}

// claimsIn returns the claims or inferences of a message that have these very
// words or, since readers cut sentences differently, those that overlap them.
func (a *account) claimsIn(quote string) []int {
	var exact, overlapping []int
	for _, in := range a.inferences {
		if in.Text == quote {
			exact = append(exact, in.n)
		}
	}
	for _, c := range a.claims {
		if c.Text == quote {
			exact = append(exact, c.n)
		} else if overlap(c.Text, quote) {
			overlapping = append(overlapping, c.n)
		}
	}
	if exact != nil {
		return exact
	}
	return overlapping
}

func overlap(a, b string) bool { return strings.Contains(a, b) || strings.Contains(b, a) }

// marked returns the mark of this kind on c, or nil.
func (l *Ledger) marked(c *claim, kind memory.MarkKind) *mark {
	marks := l.of(c.key).marks
	for i, m := range marks {
		if m.kind == kind && slices.Contains(m.on, c.n) {
			return &marks[i]
		}
	}
	return nil
}

// correctedAt reports whether c was entered by hand as the correction of old. A mark that settled a doubt is later than its claim.
func (l *Ledger) correctedAt(old, c *claim) bool {
	return c.origin == memory.OriginManual && slices.ContainsFunc(l.of(old.key).marks, func(m mark) bool { return m.by == c.key && m.at.Equal(c.at) })
}

// SaveMark marks the words of a message. by is the message that corrects them,
// or 0. It reports false if the mark was there already.
func SaveMark(w *journal.Write, key memory.Key, quote string, kind memory.MarkKind, by memory.Key, at time.Time) (bool, error) {
	n, err := w.Affect(`INSERT INTO fact_marks (user_id, key, digest, mark, by_key, at, quote) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO NOTHING`, w.User.ID, key, digest(quote), string(kind), by, at.UnixMicro(), quote)
	if err != nil || n == 0 {
		return false, err
	}
	return true, touchFacts(w, key)
}

func touchFacts(w *journal.Write, key memory.Key) error {
	if _, err := nextEpoch(w); err != nil {
		return err
	}
	return w.Touch(key)
}

// Mark marks every source of the fact, so that the mark outlives the erasure of any one.
func (f Found) Mark(w *journal.Write, kind memory.MarkKind, by memory.Key, at time.Time) error {
	return each.Try(f.claims(), func(c *claim) error {
		_, err := SaveMark(w, c.key, c.Text, kind, by, at)
		return err
	})
}

// Unmark takes a kind of mark off the fact. A pin that it inherited goes too.
func (f Found) Unmark(w *journal.Write, kind memory.MarkKind) error {
	for each := f.fact; each != nil; each = each.replaces {
		for _, c := range (Found{f.view, each}).claims() {
			m := f.view.ledger.marked(c, kind)
			if m == nil {
				continue
			}
			err := w.Exec(`DELETE FROM fact_marks WHERE user_id = ? AND key = ? AND digest = ? AND mark = ?`, w.User.ID, c.key, digest(m.quote), string(kind))
			if err = cmp.Or(err, touchFacts(w, c.key)); err != nil {
				return err
			}
		}
		if kind != memory.MarkPinned {
			break
		}
	}
	return nil
}

// Reopen undoes a retraction by hand or, if there is none, all that was said so far against the fact.
func (f Found) Reopen(w *journal.Write, now time.Time) error {
	if f.view.ledger.marked(f.fact.sources[0], memory.MarkRetracted) != nil || !f.fact.closed && !f.fact.lapsed {
		return f.Unmark(w, memory.MarkRetracted)
	}
	if err := f.Unmark(w, memory.MarkReopened); err != nil {
		return err
	}
	return f.Mark(w, memory.MarkReopened, 0, now)
}

// Settle decides the doubt between f and a later fact, which either replaces f or holds beside it.
func (f Found) Settle(w *journal.Write, laterID string, replaces bool, now time.Time) error {
	later, err := f.view.ledger.FindAt(laterID, nil, now)
	if err != nil {
		return err
	}
	c := later.fact.sources[0]
	if !f.fact.holds() || !later.fact.holds() || f.fact.quote != "" || later.fact.quote != "" ||
		compareClaims(f.fact.sources[0], c) >= 0 || f.fact.sources[0].key == c.key {
		return memory.Errorf(memory.ErrConflict, "later", "these are not an earlier and a later statement that both hold; list the doubts again")
	}
	at := slices.MaxFunc([]time.Time{now, c.at.Add(time.Microsecond)}, time.Time.Compare)
	if err := f.Unmark(w, memory.MarkReopened); err != nil || !replaces {
		return cmp.Or(err, f.Mark(w, memory.MarkReopened, 0, at))
	}
	return cmp.Or(f.Unmark(w, memory.MarkPinned), f.Mark(w, memory.MarkCorrected, c.key, at))
}

// Marks returns a user's pins, retractions, corrections and settled doubts, oldest first.
func Marks(tx *sqldb.Tx, user int64) ([]memory.FactMark, error) {
	return sqldb.All(tx, func(row sqldb.Row) (m memory.FactMark, err error) {
		var ref, byRef string
		var at int64
		err = row.Scan(&m.Mark, &m.Message, &ref, &m.Quote, &m.By, &byRef, &at)
		m.Message, m.By, m.Time = cmp.Or(m.Message, ref), cmp.Or(m.By, byRef), sqldb.JoinTime(at, 0)
		return m, err
	}, `SELECT f.mark, m.id, m.ref, f.quote, COALESCE(b.id, ''), COALESCE(b.ref, ''), f.at FROM fact_marks f
		JOIN messages m ON m.user_id = f.user_id AND m.key = f.key
		LEFT JOIN messages b ON b.user_id = f.user_id AND b.key = f.by_key
		WHERE f.user_id = ? AND (f.by_key = 0 OR b.key IS NOT NULL) ORDER BY f.at, f.key, f.digest, f.mark, f.by_key`, user)
}
