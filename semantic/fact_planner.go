package semantic

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// A planner works out a plan's links without changing the linker that it is based on.
type planner struct {
	*FactPlan
	tx       *sqldb.Tx
	err      error // the first from tx, after which nothing more is found
	base     *Linker
	opinions *claims.Opinions

	// fresh and freshByID hold the added claims.
	fresh     *page
	freshByID map[claimID]*linkable
	cosines   []float32
}

func (p *planner) link() error {
	p.links, p.known, p.freshByID = map[*claim][]link{}, map[[2]claimID]bool{}, map[claimID]*linkable{}
	p.fresh = sketchAll(p.added)
	for _, c := range p.added {
		p.links[c.claim], p.freshByID[c.claimID] = nil, c
	}
	orphans := p.orphans()
	for _, c := range orphans {
		p.compare(c, false)
	}
	for _, c := range p.added {
		p.compare(c, true)
	}
	return p.err
}

// orphans unlinks and returns the claims that point to a dropped one.
func (p *planner) orphans() (orphans []*linkable) {
	keys := slices.Collect(maps.Keys(p.dropped))
	for key := range p.dropped {
		pointing, err := sqldb.Column[memory.Key](p.tx, `SELECT key FROM claim_links WHERE user_id = ? AND to_key = ?`, p.base.user, key)
		keys, p.err = append(keys, pointing...), cmp.Or(p.err, err)
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		for _, c := range p.stored(key) {
			for _, l := range c.links {
				if l.Relation > claims.Doubts && (p.dropped[key] || p.dropped[l.to.key]) {
					p.known[[2]claimID{c.claimID, l.to}] = true
				}
			}
			if !p.dropped[key] && slices.ContainsFunc(c.links, func(l link) bool { return p.dropped[l.to.key] }) {
				orphans, p.links[c.claim] = append(orphans, c), nil
			}
		}
	}
	return orphans
}

func (p *planner) stored(key memory.Key) []*linkable {
	all, err := p.base.claimsOf(p.tx, key)
	p.err = cmp.Or(p.err, err)
	return all
}

// find returns a claim that is new or stored, or nil.
func (p *planner) find(id claimID) *linkable {
	if c := p.freshByID[id]; c != nil {
		return c
	}
	all := p.stored(id.key)
	if i := slices.IndexFunc(all, func(c *linkable) bool { return c.n == id.n }); i >= 0 {
		return all[i]
	}
	return nil
}

const (
	// maxJudged is how many earlier claims a claim is judged against, and how many
	// later ones. It bounds the cost of a claim among thousands that are alike.
	maxJudged = 16
	// maxWeighed is how many of each it may be read together with.
	maxWeighed = 3
	// horizon is how many of the claims that arrived around it an ordinary claim is
	// compared with. Among so many, only a word of change makes a replacement credible.
	// A claim that no model read costs little else, and is compared with fewer.
	horizon, plainHorizon = 16_384, 2048
)

// compare offers a claim a link to the earlier ones that are near it and, if it
// is new, offers the later ones a link to it.
func (p *planner) compare(c *linkable, isNew bool) {
	var earlier, later []neighbour
	for _, n := range p.neighbours(c, isNew) {
		n.linkable = p.find(n.id)
		switch {
		case n.linkable == nil:
		case compareClaims(n.claim, c.claim) < 0:
			earlier = append(earlier, n)
		case isNew && p.freshByID[n.id] == nil: // a later claim that is new too finds this one by itself
			later = append(later, n)
		}
	}
	p.opinions.Allow(maxWeighed)
	for _, n := range closest(earlier) {
		p.judge(n.linkable, c, n.cosine)
	}
	p.opinions.Allow(maxWeighed)
	for _, n := range closest(later) {
		p.judge(c, n.linkable, n.cosine)
	}
}

type neighbour struct {
	id                claimID
	gap               int64 // in microseconds
	cosine, closeness float32
	*linkable
}

func (n *neighbour) compare(other *neighbour) int {
	return cmp.Or(cmp.Compare(other.closeness, n.closeness), cmp.Compare(n.gap, other.gap))
}

// closest returns the first maxJudged of some neighbours, in order.
func closest(list []neighbour) []neighbour {
	slices.SortFunc(list, func(a, b neighbour) int {
		if order := a.compare(&b); order != 0 {
			return order
		}
		return compareClaims(b.claim, a.claim)
	})
	return list[:min(len(list), maxJudged)]
}

// neighbours goes by sketches alone, and returns the closest to c from before it, from its
// own instant and from after it. It works outwards from c's page, so that of the many
// that may be equally close, few ever get on a list.
func (p *planner) neighbours(c *linkable, isNew bool) []neighbour {
	s := search{planner: p, linkable: c, before: nearest{room: maxJudged}, beside: nearest{room: 8 * maxJudged}, after: nearest{room: maxJudged}}
	if s.left = horizon; c.prepared.Traits() == nil {
		s.left = plainHorizon
	}
	s.scan(p.fresh, false)
	home := pageOf(c.key)
	for step := 0; (home-step >= 0 || home+step < len(p.base.pages)) && s.goesOn(); step++ {
		for _, number := range slices.Compact([]int{home - step, home + step}) {
			page, err := p.base.page(p.tx, number)
			p.err = cmp.Or(p.err, err)
			s.scan(page, isNew)
		}
	}
	for i := range s.beside.list {
		s.beside.list[i].gap = 0
	}
	return slices.Concat(s.before.list, s.beside.list, s.after.list)
}

// A search is for the neighbours of one claim.
type search struct {
	*planner
	*linkable
	before, beside, after nearest
	left                  int // claims before the horizon
}

// goesOn takes a search past the horizon for a change, a request to forget, or an attribute's one earlier value.
func (s *search) goesOn() bool {
	return s.left > 0 || s.Is(claims.Changes|claims.Forgets) ||
		s.prepared.Attribute.Single() && (len(s.before.list) == 0 || s.before.list[0].closeness < claims.AlikeBonus)
}

func (s *search) scan(p *page, laterToo bool) {
	if s.left -= len(p.rows); len(p.rows) == 0 {
		return
	}
	me, micros := s.prepared.Sketch, s.at.UnixMicro()
	s.cosines = p.topics.Cosines(s.topic, s.cosines)
	cosines := s.cosines[:len(p.rows)]
	for i := len(p.rows) - 1; i >= 0; i-- {
		other, list := &p.rows[i], &s.before
		gap := micros - other.micros
		if gap == 0 { // only the whole claims can tell which is the earlier
			gap, list = int64(max(me.Key-other.Key, other.Key-me.Key)), &s.beside
		} else if gap < 0 {
			if gap, list = -gap, &s.after; !laterToo {
				continue
			}
		}
		closeness := me.Closeness(&other.Sketch, cosines[i])
		if (closeness > list.floor || closeness == list.floor && gap < list.gap) && other.Key != me.Key && (p == s.fresh || !s.dropped[other.Key]) {
			list.add(neighbour{id: claimID{other.Key, other.n}, gap: gap, cosine: cosines[i], closeness: closeness})
		}
	}
}

// nearest keeps the closest neighbours, in order.
type nearest struct {
	room int
	list []neighbour
	// floor and gap are those of the neighbour to beat, or 0 while there is room.
	floor float32
	gap   int64
}

func (n *nearest) add(next neighbour) {
	at := len(n.list)
	for at > 0 && next.compare(&n.list[at-1]) < 0 {
		at--
	}
	if n.list = slices.Insert(n.list, at, next); len(n.list) >= n.room {
		n.list = n.list[:n.room]
		n.floor, n.gap = n.list[n.room-1].closeness, n.list[n.room-1].gap
	}
}

func (p *planner) judge(old, later *linkable, cosine float32) {
	both := old.Flags & later.Flags
	if both&claims.Written != 0 && old.at.Equal(later.at) || both&claims.Timeless != 0 && old.session == later.session || old.Is(claims.Void) || later.Is(claims.Void) {
		return // one document's lines stand side by side, and a superseded one bears on nothing
	}
	if old.project == later.project || old.project == "" || later.project == "" {
		p.offer(old.claim, later.claim, p.opinions.Judge(&old.prepared, &later.prepared, cosine))
	}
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
		rival := p.find(l.to)
		if rival != nil && rival.project != old.project {
			continue
		}
		if rival != nil && !prefer(verdict, old, l.Verdict, rival.claim) {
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
