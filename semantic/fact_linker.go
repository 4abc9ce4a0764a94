package semantic

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Linker holds one user's claims in the form in which new ones are compared
// with them. Only writers need it. The zero value is empty. Any number of
// goroutines may call Link, but none while CatchUp runs.
//
// A claim's link depends on the set of earlier claims alone, and a plan mends
// every link that its additions and removals affect. So the links are the same
// in whatever order messages come and go, but for the rare one that is not
// among the [maxJudged] nearest claims at both of its ends.
type Linker struct {
	epoch   int64
	rows    []linkerRow // claim is nil in a removed row
	topics  vec.Matrix  // row for row
	byKey   map[memory.Key][]int
	removed int
}

type linkerRow struct {
	prepared claims.Prepared
	micros   int64
	*claim
}

func (l *Linker) add(c *claim, m reader.Meaning) {
	l.append(linkerRow{claims.Prepare(&c.Claim, c.key, c.speaker, m.Traits), c.at.UnixMicro(), c}, m.Topic)
}

func (l *Linker) append(row linkerRow, vector []int8) {
	if l.byKey == nil {
		l.byKey = map[memory.Key][]int{}
	}
	l.byKey[row.key] = append(l.byKey[row.key], l.topics.Append(vector))
	l.rows = append(l.rows, row)
}

func (l *Linker) find(id claimID) *claim {
	for _, i := range l.byKey[id.key] {
		if l.rows[i].n == id.n {
			return l.rows[i].claim
		}
	}
	return nil
}

// CatchUp drops the delta's keys and loads its rows.
func (l *Linker) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	epoch, err := readEpoch(tx, d.User.ID)
	if err != nil || epoch == l.epoch {
		return err
	}
	for _, key := range d.Keys {
		for _, i := range l.byKey[key] {
			l.rows[i].claim = nil
			l.removed++
		}
		delete(l.byKey, key)
	}
	if l.removed > len(l.rows)/2 {
		old := *l
		*l = Linker{epoch: old.epoch}
		for i, row := range old.rows {
			if row.claim != nil {
				l.append(row, old.topics.Row(i))
			}
		}
	}
	if err := changedClaims(tx, d, true, l.add); err != nil {
		return err
	}
	l.epoch = epoch
	return nil
}

// Bytes estimates the memory that l takes.
func (l *Linker) Bytes() int { return len(l.rows) * (700 + l.topics.Width()) }

// A Claimed message is one with the claims that were read from it.
type Claimed struct {
	memory.Episode
	Claims []claims.Read
}

// A FactPlan is a change to one user's claims, with every link that follows from it.
type FactPlan struct {
	epoch   int64
	dropped map[memory.Key]bool
	added   Linker
	// links holds the new links of each claim that is added or relinked.
	links map[*claim][]link
	// known holds the ends of the links from or to dropped claims, which are no news if they come back.
	known map[[2]claimID]bool
}

// ErrStalePlan means that the user's claims changed after a plan was made.
var ErrStalePlan = errors.New("the user's claims changed meanwhile")

// Link plans to put the claims of a batch in the place of any that its messages have, and to link them.
func (l *Linker) Link(batch []Claimed) *FactPlan { return l.LinkWith(batch, nil) }

// LinkWith is [Linker.Link] with second opinions. A plan that leaves some wanted is best made again with them.
func (l *Linker) LinkWith(batch []Claimed, opinions *claims.Opinions) *FactPlan {
	p := &FactPlan{epoch: l.epoch, dropped: map[memory.Key]bool{}}
	for _, m := range batch {
		if len(l.byKey[m.Key]) > 0 {
			p.dropped[m.Key] = true
		}
		for n, c := range m.Claims {
			p.added.add(newClaim(m.Episode, n, c.Claim), c.Meaning)
		}
	}
	(&planner{FactPlan: p, base: l, opinions: opinions}).link()
	return p
}

// Save stores the plan, or returns [ErrStalePlan].
func (p *FactPlan) Save(w *journal.Write) error {
	if len(p.dropped) == 0 && len(p.added.rows) == 0 {
		return nil
	}
	epoch, err := nextEpoch(w)
	if err != nil {
		return err
	}
	if epoch != p.epoch+1 {
		return ErrStalePlan
	}
	if err := w.ExecOf(`DELETE FROM claims`, slices.Collect(maps.Keys(p.dropped))); err != nil {
		return err
	}
	for i, row := range p.added.rows {
		if err := insertClaim(w, row.claim, reader.Meaning{Topic: p.added.topics.Row(i), Traits: row.prepared.Traits()}); err != nil {
			return err
		}
	}
	for c, links := range p.links {
		if p.added.find(c.claimID) != c {
			err = w.Exec(`DELETE FROM claim_links WHERE user_id = ? AND key = ? AND n = ?`, w.User.ID, c.key, c.n)
			if err == nil {
				err = w.Touch(c.key)
			}
		}
		if err == nil {
			err = insertLinks(w, c.claimID, links)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A Replacement names a fact that was closed, and the one that closed it.
type Replacement struct{ ID, By string }

// Replacements returns the facts that the plan closed. It must have been saved in tx.
func (p *FactPlan) Replacements(tx *sqldb.Tx, user journal.User) ([]Replacement, error) {
	var linked []*claim
	for c, links := range p.links {
		if slices.ContainsFunc(links, func(l link) bool { return l.Relation > claims.Doubts && !p.known[[2]claimID{c.claimID, l.to}] }) {
			linked = append(linked, c)
		}
	}
	if len(linked) == 0 {
		return nil, nil
	}
	ledger, err := LoadLedger(tx, user)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(linked, compareClaims)
	var replacements []Replacement
	for _, c := range linked {
		f := ledger.View(c.project, time.Time{}, nil).factOf(ledger.find(c.claimID))
		if f.sources[0].claimID == c.claimID && f.replaces != nil && f.listed() {
			replacements = append(replacements, Replacement{ID: f.replaces.sources[0].id(), By: c.id()})
		}
	}
	return replacements, nil
}

// someone is whom a claim is about once the message that named them is gone.
const someone = "someone"

// DropClaims removes what messages assert, what was inferred from them and what
// other claims copied from them, and links the claims that pointed there anew. The caller touches the keys.
func DropClaims(w *journal.Write, keys ...memory.Key) error {
	var rows int64
	for _, key := range keys {
		for _, table := range []string{"claims", "inferences"} {
			n, err := w.Affect(`DELETE FROM `+table+` WHERE user_id = ? AND key = ?`, w.User.ID, key)
			if err != nil {
				return err
			}
			rows += n
		}
		leaning, err := sqldb.Column[memory.Key](w.Tx, `UPDATE claims SET asked = '', about = CASE WHEN asked = '' AND about <> '' THEN ? ELSE about END, rests_on = 0
			WHERE user_id = ? AND rests_on = ? AND rests_on <> 0 RETURNING key`, someone, w.User.ID, key)
		if err = cmp.Or(err, w.Touch(leaning...)); err != nil {
			return err
		}
		rows += int64(len(leaning))
	}
	if rows == 0 {
		return nil
	}
	for _, key := range keys {
		if pointed, err := sqldb.Exists(w.Tx, `SELECT key FROM claim_links WHERE user_id = ? AND to_key = ?`, w.User.ID, key); err != nil {
			return err
		} else if pointed {
			return relink(w, each.Set(keys))
		}
	}
	_, err := nextEpoch(w)
	return err
}

func relink(w *journal.Write, dropped map[memory.Key]bool) error {
	var rest Linker
	if err := rest.CatchUp(w.Tx, journal.Delta{User: w.User}); err != nil {
		return err
	}
	p := &planner{FactPlan: &FactPlan{epoch: rest.epoch, dropped: dropped}, base: &rest}
	p.link()
	return p.Save(w)
}
