package semantic

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A Claimed message is one with the claims that were read from it.
type Claimed struct {
	memory.Episode
	Claims []claims.Read
}

// A FactPlan is a change to one user's claims, with every link that follows from it.
type FactPlan struct {
	epoch   int64
	dropped map[memory.Key]bool
	added   []*linkable
	// links holds the new links of each claim that is added or relinked.
	links map[*claim][]link
	// known holds the ends of the links from or to dropped claims, which are no news if they come back.
	known map[[2]claimID]bool
}

// ErrStalePlan means that the user's claims changed after a plan was made.
var ErrStalePlan = errors.New("the user's claims changed meanwhile")

// Link plans to put the claims of a batch in the place of any that its messages have, and to link them.
// A plan that leaves some second opinions wanted is best made again with them. tx must be no older than l. If it is newer, the plan is stale.
func (l *Linker) Link(tx *sqldb.Tx, batch []Claimed, opinions *claims.Opinions) (*FactPlan, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &planner{FactPlan: &FactPlan{epoch: l.epoch, dropped: map[memory.Key]bool{}}, tx: tx, base: l, opinions: opinions}
	for _, m := range batch {
		for n, c := range m.Claims {
			p.added = append(p.added, newLinkable(newClaim(m.Episode, n, c.Claim), c.Meaning))
		}
	}
	keys := each.Map(batch, func(m Claimed) memory.Key { return m.Key })
	err := journal.EachOf(tx, `SELECT key, n FROM claims`, l.user, keys, sqldb.Two(func(key memory.Key, _ int) { p.dropped[key] = true }))
	return p.FactPlan, cmp.Or(err, p.link())
}

// Save stores the plan, or returns [ErrStalePlan].
func (p *FactPlan) Save(w *journal.Write) error {
	if len(p.dropped) == 0 && len(p.added) == 0 {
		return nil
	}
	epoch, err := nextEpoch(w)
	if err != nil {
		return err
	}
	if epoch != p.epoch+1 {
		return ErrStalePlan
	}
	keys, isAdded := slices.Sorted(maps.Keys(p.dropped)), map[*claim]bool{}
	if err := w.ExecOf(`DELETE FROM claims`, keys); err != nil {
		return err
	}
	for _, c := range p.added {
		keys, isAdded[c.claim] = append(keys, c.key), true
		if err := insertClaim(w, c.claim, reader.Meaning{Topic: c.topic, Traits: c.prepared.Traits()}); err != nil {
			return err
		}
	}
	for c, links := range p.links {
		if !isAdded[c] {
			err = cmp.Or(w.Exec(`DELETE FROM claim_links WHERE user_id = ? AND key = ? AND n = ?`, w.User.ID, c.key, c.n), w.Touch(c.key))
		}
		if err := cmp.Or(err, insertLinks(w, c.claimID, links)); err != nil {
			return err
		}
	}
	return cmp.Or(emptyPages(w, keys...), packPages(w, keys[len(keys)-1]))
}

// A Replacement names a fact that was closed, and the one that closed it.
type Replacement struct{ ID, By string }

// MayReplace reports whether the plan may close a fact.
func (p *FactPlan) MayReplace() bool { return len(p.newlyLinked()) > 0 }

func (p *FactPlan) newlyLinked() (linked []*claim) {
	for c, links := range p.links {
		if slices.ContainsFunc(links, func(l link) bool { return l.Relation > claims.Doubts && !p.known[[2]claimID{c.claimID, l.to}] }) {
			linked = append(linked, c)
		}
	}
	return linked
}

// Replacements returns the facts that the plan closed. It must have been saved in w, and its messages touched.
func (p *FactPlan) Replacements(w *journal.Write, before *LedgerCopy) ([]Replacement, error) {
	linked := p.newlyLinked()
	if len(linked) == 0 {
		return nil, nil
	}
	ledger, err := before.In(w)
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
	changed, err := dropVerdicts(w, keys)
	if err != nil {
		return err
	}
	for _, key := range keys {
		for _, table := range []string{"claims", "inferences"} {
			n, err := w.Affect(`DELETE FROM `+table+` WHERE user_id = ? AND key = ?`, w.User.ID, key)
			if err != nil {
				return err
			}
			if n > 0 {
				changed = append(changed, key)
			}
		}
		leaning, err := sqldb.Column[memory.Key](w.Tx, `UPDATE claims SET asked = '', about = CASE WHEN asked = '' AND about <> '' THEN ? ELSE about END, rests_on = 0
			WHERE user_id = ? AND rests_on = ? AND rests_on <> 0 RETURNING key`, someone, w.User.ID, key)
		if err = cmp.Or(err, w.Touch(leaning...)); err != nil {
			return err
		}
		changed = append(changed, leaning...)
	}
	if err := emptyPages(w, changed...); err != nil || len(changed) == 0 {
		return err
	}
	for _, key := range keys {
		if pointed, err := sqldb.Exists(w.Tx, `SELECT key FROM claim_links WHERE user_id = ? AND to_key = ?`, w.User.ID, key); err != nil {
			return err
		} else if pointed {
			return relink(w, each.Set(keys))
		}
	}
	_, err = nextEpoch(w)
	return err
}

func relink(w *journal.Write, dropped map[memory.Key]bool) error {
	var rest Linker
	if err := rest.CatchUp(w.Tx, journal.Delta{User: w.User}); err != nil {
		return err
	}
	p := &planner{FactPlan: &FactPlan{epoch: rest.epoch, dropped: dropped}, tx: w.Tx, base: &rest}
	if err := p.link(); err != nil {
		return err
	}
	return p.Save(w)
}

// MoveClaims goes with a change of these messages' project. It returns those that have claims.
func MoveClaims(w *journal.Write, keys []memory.Key) (claimed []memory.Key, err error) {
	err = journal.EachOf(w.Tx, `SELECT key, n FROM claims`, w.User.ID, keys, sqldb.Two(func(key memory.Key, _ int) { claimed = append(claimed, key) }))
	if err == nil {
		_, err = nextEpoch(w)
	}
	return each.Distinct(claimed), err
}
