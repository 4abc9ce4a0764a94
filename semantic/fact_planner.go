package semantic

import (
	"cmp"
	"slices"

	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// A planner works out a plan's links without changing the linker that it is based on.
type planner struct {
	*FactPlan
	base     *Linker
	cosines  []float32
	opinions *claims.Opinions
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
		p.compare(&p.base.rows[i], p.base.topics.Row(i), false)
	}
	for i, row := range p.added.rows {
		p.links[row.claim] = nil
		p.compare(&p.added.rows[i], p.added.topics.Row(i), true)
	}
}

// maxJudged is how many earlier claims a claim is judged against, and how many
// later ones. It bounds the cost of a claim among thousands that are alike.
const maxJudged = 16

// maxWeighed is how many of each it may be read together with.
const maxWeighed = 3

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
		p.cosines = others.topics.Cosines(vector, p.cosines)
		for j := range others.rows {
			other := &others.rows[j]
			if other.claim == nil {
				continue
			}
			closeness := row.prepared.Closeness(&other.prepared, p.cosines[j])
			if closeness == 0 {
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
	p.opinions.Allow(maxWeighed)
	for _, n := range earlier.trimmed() {
		p.judge(n.linkerRow, row, n.cosine)
	}
	p.opinions.Allow(maxWeighed)
	for _, n := range later.trimmed() {
		p.judge(row, n.linkerRow, n.cosine)
	}
}

func (p *planner) judge(old, later *linkerRow, cosine float32) {
	if old.project == later.project || old.project == "" || later.project == "" {
		p.offer(old.claim, later.claim, p.opinions.Judge(&old.prepared, &later.prepared, cosine))
	}
}

// claim finds a claim that is new or stored, or returns nil.
func (p *planner) claim(id claimID) *claim { return cmp.Or(p.added.find(id), p.base.find(id)) }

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

// trimmed returns the closest, in order.
func (n *nearest) trimmed() []neighbour {
	gap := func(other neighbour) int64 { return max(other.micros-n.row.micros, n.row.micros-other.micros) }
	slices.SortFunc(n.list, func(a, b neighbour) int {
		if order := cmp.Or(cmp.Compare(b.closeness, a.closeness), cmp.Compare(gap(a), gap(b))); order != 0 {
			return order
		}
		return compareClaims(b.claim, a.claim)
	})
	n.list = n.list[:min(len(n.list), maxJudged)]
	return n.list
}

// offer links later to old, unless it has a better link into old's project.
func (p *planner) offer(old, later *claim, verdict claims.Verdict) {
	if verdict.Relation == claims.Unrelated {
		return
	}
	// Nothing orders two statements of one instant, and a general rule leaves a project's own alone.
	unordered := old.at.Equal(later.at) && old.Is(claims.Changes) == later.Is(claims.Changes)
	general := later.project == "" && old.project != "" && !later.Is(claims.Changes) && old.Kind != memory.FactProfile
	if verdict.Relation == claims.Replaces && (unordered || general) {
		verdict.Relation = claims.Doubts
	}
	links, changed := p.links[later]
	if !changed {
		links = later.links
	}
	at := len(links)
	for i, l := range links {
		rival := p.claim(l.to)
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
