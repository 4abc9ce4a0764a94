package semantic

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/claims"
	"github.com/rem-rag/remrag/internal/journal"
	"github.com/rem-rag/remrag/internal/sqldb"
	"github.com/rem-rag/remrag/internal/vec"
	"github.com/rem-rag/remrag/memory"
)

// A Linker holds one user's claims in the form in which new ones are compared
// with them. Only writers need it. The zero value is empty. Any number of
// goroutines may call Plan, but none while CatchUp runs.
//
// A claim's link depends on the set of earlier claims alone, and a plan mends
// every link that its additions and removals affect. So the links are the same
// in whatever order messages come and go, but for the rare one that is not
// among the [maxJudged] nearest claims at both of its ends.
type Linker struct {
	epoch   int64
	rows    []linkerRow // claim is nil in a removed row
	vectors vec.Matrix  // row for row
	byKey   map[memory.Key][]int
	removed int
}

type linkerRow struct {
	prepared claims.Prepared
	micros   int64
	*claim
}

func (l *Linker) add(c *claim, sketch claims.Sketch, vector []int8) {
	said := claims.Claim{Kind: c.kind, Rule: c.rule, Negative: c.is(flagNegative), Done: c.is(flagDone), Sketch: sketch}
	l.append(linkerRow{claims.Prepare(said, c.speaker, len(vector) > 0), c.at.UnixMicro(), c}, vector)
}

func (l *Linker) append(row linkerRow, vector []int8) {
	if l.byKey == nil {
		l.byKey = map[memory.Key][]int{}
	}
	l.byKey[row.key] = append(l.byKey[row.key], l.vectors.Append(vector))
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
				l.append(row, old.vectors.Row(i))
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
func (l *Linker) Bytes() int { return len(l.rows) * (600 + l.vectors.Width()) }

// Said is a message on its way to the ledger. Passages are its passages under
// the local model, or nil.
type Said struct {
	memory.Episode
	Passages []memory.Passage
}

// vectorOf returns the vector of the passage that holds a sentence, or nil.
func (s Said) vectorOf(sentence memory.Span) []int8 {
	for _, p := range s.Passages {
		if p.Start <= sentence.Start && sentence.Start < p.End {
			return p.Vector
		}
	}
	return nil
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

// Plan reads the claims of a batch and links them. A message that has claims
// already keeps them if reading it again would lose something: text that has
// faded, or vectors that the present embedder cannot give.
func (l *Linker) Plan(batch []Said) *FactPlan {
	p := &FactPlan{epoch: l.epoch, dropped: map[memory.Key]bool{}}
	for _, said := range batch {
		if rows := l.byKey[said.Key]; len(rows) > 0 {
			if said.Archived || len(said.Passages) == 0 && l.vectors.Row(rows[0]) != nil {
				continue
			}
			p.dropped[said.Key] = true
		}
		for n, c := range claims.Extract(said.Message) {
			p.added.add(newClaim(said.Episode, n, c), c.Sketch, said.vectorOf(c.Sentence))
		}
	}
	(&planner{FactPlan: p, base: l}).link()
	return p
}

// A planner works out a plan's links without changing the linker that it is based on.
type planner struct {
	*FactPlan
	base    *Linker
	cosines []float32
}

func (p *planner) link() {
	p.links, p.known = map[*claim][]link{}, map[[2]claimID]bool{}
	var orphans []int
	if len(p.dropped) > 0 {
		for i, row := range p.base.rows {
			if row.claim == nil {
				continue
			}
			for _, l := range row.links {
				if l.Relation > claims.Doubts && (p.dropped[row.key] || p.dropped[l.to.key]) {
					p.known[[2]claimID{row.claimID, l.to}] = true
				}
			}
			if !p.dropped[row.key] && slices.ContainsFunc(row.links, func(l link) bool { return p.dropped[l.to.key] }) {
				orphans = append(orphans, i)
				p.links[row.claim] = nil
			}
		}
	}
	for _, i := range orphans {
		p.compare(&p.base.rows[i], p.base.vectors.Row(i), false)
	}
	for i, row := range p.added.rows {
		p.links[row.claim] = nil
		p.compare(&p.added.rows[i], p.added.vectors.Row(i), true)
	}
}

// maxJudged is how many earlier claims a claim is judged against, and how many
// later ones. It bounds the cost of a claim among thousands that are alike.
const maxJudged = 64

type neighbour struct {
	*linkerRow
	cosine, closeness float32
}

// compare offers a claim a link to the earlier ones that are near it and, if it
// is new, offers the later ones a link to it.
func (p *planner) compare(row *linkerRow, vector []int8, isNew bool) {
	earlier, later := nearest{row: row}, nearest{row: row}
	for _, others := range []*Linker{p.base, &p.added} {
		stored := others == p.base
		p.cosines = others.vectors.Cosines(vector, p.cosines)
		for j := range others.rows {
			other := &others.rows[j]
			closeness := row.prepared.Closeness(&other.prepared, p.cosines[j])
			if closeness == 0 || other.claim == nil {
				continue
			}
			list := &earlier
			if other.micros > row.micros || other.micros == row.micros && compareClaims(other.claim, row.claim) > 0 {
				// A later claim that is new too finds this one by itself.
				if list = &later; !isNew || !stored {
					continue
				}
			}
			if closeness >= list.floor && other.key != row.key && (!stored || !p.dropped[other.key]) {
				list.add(neighbour{other, p.cosines[j], closeness})
			}
		}
	}
	for _, n := range earlier.trimmed() {
		p.offer(n.claim, row.claim, claims.Judge(&n.prepared, &row.prepared, n.cosine))
	}
	for _, n := range later.trimmed() {
		p.offer(row.claim, n.claim, claims.Judge(&row.prepared, &n.prepared, n.cosine))
	}
}

// nearest keeps the maxJudged neighbours that are closest to a row.
type nearest struct {
	row   *linkerRow
	list  []neighbour
	floor float32 // nothing less close can get in
}

func (n *nearest) add(next neighbour) {
	if n.list = append(n.list, next); len(n.list) == 3*maxJudged {
		n.floor = n.trimmed()[maxJudged-1].closeness
	}
}

func (n *nearest) trimmed() []neighbour {
	if len(n.list) > maxJudged {
		gap := func(other neighbour) int64 { return max(other.micros-n.row.micros, n.row.micros-other.micros) }
		slices.SortFunc(n.list, func(a, b neighbour) int {
			if order := cmp.Or(cmp.Compare(b.closeness, a.closeness), cmp.Compare(gap(a), gap(b))); order != 0 {
				return order
			}
			return compareClaims(b.claim, a.claim)
		})
		n.list = n.list[:maxJudged]
	}
	return n.list
}

// offer links later to old, unless it has a better link into old's project.
func (p *planner) offer(old, later *claim, verdict claims.Verdict) {
	if verdict.Relation == claims.Unrelated || old.project != later.project && old.project != "" && later.project != "" {
		return
	}
	// Nothing orders two statements of one instant, and a general rule leaves a project's own alone.
	unordered := old.at.Equal(later.at) && old.is(flagChanges) == later.is(flagChanges)
	general := later.project == "" && old.project != "" && !later.is(flagChanges) && old.kind != memory.FactProfile
	if verdict.Relation == claims.Replaces && (unordered || general) {
		verdict.Relation = claims.Doubts
	}
	links, changed := p.links[later]
	if !changed {
		links = later.links
	}
	at := len(links)
	for i, l := range links {
		rival := p.added.find(l.to)
		if rival == nil {
			rival = p.base.find(l.to)
		}
		if rival != nil && rival.project != old.project {
			continue
		}
		if rival != nil && !prefer(verdict, old, l.Verdict, rival) {
			return
		}
		at = i
	}
	if !changed {
		links = slices.Clone(links)
	}
	if at == len(links) {
		links = append(links, link{})
	}
	links[at] = link{old.claimID, verdict}
	p.links[later] = links
}

// prefer reports whether a link to a is better than one to b. Of equals, the more recent is.
func prefer(toA claims.Verdict, a *claim, toB claims.Verdict, b *claim) bool {
	return toA.Beats(toB) || !toB.Beats(toA) && compareClaims(a, b) > 0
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
	for key := range p.dropped {
		if err := w.Exec(`DELETE FROM claims WHERE user_id = ? AND key = ?`, w.User.ID, key); err != nil {
			return err
		}
	}
	for i, row := range p.added.rows {
		if err := insertClaim(w, row.claim, row.prepared.Sketch, p.added.vectors.Row(i)); err != nil {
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

// DropClaims removes what messages assert and what was inferred from them, and
// links the claims that pointed there anew. The caller touches the keys.
func DropClaims(w *journal.Write, keys ...memory.Key) error {
	dropped := map[memory.Key]bool{}
	var rows int64
	for _, key := range keys {
		dropped[key] = true
		for _, table := range []string{"claims", "inferences"} {
			n, err := w.Affect(`DELETE FROM `+table+` WHERE user_id = ? AND key = ?`, w.User.ID, key)
			if err != nil {
				return err
			}
			rows += n
		}
	}
	if rows == 0 {
		return nil
	}
	for _, key := range keys {
		pointing, err := sqldb.Column[int64](w.Tx, `SELECT key FROM claim_links WHERE user_id = ? AND to_key = ? LIMIT 1`, w.User.ID, key)
		if err != nil {
			return err
		}
		if len(pointing) > 0 {
			return relink(w, dropped)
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
