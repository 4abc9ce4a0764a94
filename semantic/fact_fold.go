package semantic

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// A fact is a claim with its restatements.
type fact struct {
	sources []*claim // oldest first
	kind    memory.FactKind
	rule    memory.RuleKind
	quote   string // what an inferred fact rests on
	pinned  bool
	done    bool // a commitment that was carried out

	until      time.Time // zero unless closed
	closed     bool
	retracted  bool
	replaces   *fact
	replacedBy *fact
	// next leads towards the fact that now stands in this one's place.
	next *fact
	// rivals are the facts that this one contradicts but could not replace, or the reverse.
	rivals []*fact
}

func (f *fact) holds() bool { return !f.closed }

// listed reports whether f is a fact about its subject, and no mere remark.
func (f *fact) listed() bool { return f.kind != claims.Remark }

func (f *fact) shownKind() memory.FactKind {
	if !f.listed() {
		return memory.FactProfile
	}
	return f.kind
}

func (f *fact) status() memory.FactStatus {
	switch {
	case f.retracted:
		return memory.FactRetracted
	case f.closed:
		return memory.FactReplaced
	case f.kind != memory.FactCommitment:
		return memory.FactCurrent
	case f.done:
		return memory.FactDone
	}
	return memory.FactOpen
}

// best returns the source to quote: the latest, and the person's own if there is one.
func (f *fact) best() *claim {
	for _, c := range slices.Backward(f.sources) {
		if c.origin != memory.OriginNote {
			return c
		}
	}
	return f.sources[len(f.sources)-1]
}

// successor returns the fact that holds in f's place, which may be f, or nil.
func (f *fact) successor() *fact {
	last := f
	for last != nil && last.closed {
		last = last.next
	}
	for f != last {
		f, f.next = f.next, last
	}
	return last
}

// A View is the facts as one project sees them at one time. It works them out
// as they are asked for, and is for one goroutine.
type View struct {
	ledger  *Ledger
	filter  memory.Filter
	newest  memory.Key // unless 0, messages that arrived after it are unseen
	allowed []memory.RuleKind
	facts   map[*claim]*fact
}

// View returns the facts that hold in a project, from what had been said by
// asOf unless that is zero. Unless allowed is nil, only its kinds of rule count
// as rules; the others are ordinary facts.
func (l *Ledger) View(project string, asOf time.Time, allowed []memory.RuleKind) *View {
	return &View{ledger: l, filter: memory.Filter{Project: project, AsOf: asOf}, allowed: allowed, facts: map[*claim]*fact{}}
}

// UpTo hides from a new view the messages that arrived after newest, unless that is 0.
func (v *View) UpTo(newest memory.Key) *View {
	v.newest = newest
	return v
}

func (v *View) sees(c *claim) bool {
	return c != nil && v.filter.Admits(c.project, nil, c.at) && (v.newest == 0 || c.key <= v.newest)
}

func (v *View) allows(rule memory.RuleKind) bool {
	return v.allowed == nil || slices.Contains(v.allowed, rule)
}

// bestLink returns the earlier claim that c bears on most, if any. A correction by hand comes first.
func (v *View) bestLink(c *claim) (to *claim, verdict claims.Verdict) {
	for _, key := range v.ledger.corrects[c.key] {
		for _, old := range v.ledger.claims[key] {
			corrected := slices.ContainsFunc(v.ledger.marks[key], func(m mark) bool { return m.by == c.key && m.quote == old.text })
			if corrected && v.sees(old) && old.at.Before(c.at) && (to == nil || compareClaims(old, to) > 0) {
				to, verdict = old, claims.Verdict{Relation: claims.Replaces, Score: 1}
			}
		}
	}
	if to != nil {
		return to, verdict
	}
	for _, l := range c.links {
		if old := v.ledger.find(l.to); v.sees(old) && (to == nil || prefer(l.Verdict, old, verdict, to)) {
			to, verdict = old, l.Verdict
		}
	}
	if verdict.Relation == claims.Replaces {
		verdict = verdict.Among(v.ledger.before(c))
	}
	return to, verdict
}

// parent is bestLink without the doubts, which leave both facts alone.
func (v *View) parent(c *claim) (*claim, claims.Relation) {
	if to, verdict := v.bestLink(c); verdict.Relation > claims.Doubts {
		return to, verdict.Relation
	}
	return nil, claims.Unrelated
}

// thread returns, in order of time, all the claims that links join c to.
func (v *View) thread(c *claim) []*claim {
	for up, _ := v.parent(c); up != nil; up, _ = v.parent(c) {
		c = up
	}
	thread := []*claim{c}
	for i := 0; i < len(thread); i++ {
		c, start := thread[i], len(thread)
		later := v.ledger.incoming[c.key]
		for _, m := range v.ledger.marks[c.key] {
			later = slices.Concat(later, v.ledger.claims[m.by])
		}
		for _, child := range later {
			if up, _ := v.parent(child); up == c && v.sees(child) && !slices.Contains(thread[start:], child) {
				thread = append(thread, child)
			}
		}
	}
	slices.SortFunc(thread, compareClaims)
	return thread
}

// factOf returns the fact that c is a source of. The view must see c.
func (v *View) factOf(c *claim) *fact {
	if v.facts[c] == nil {
		for _, each := range v.thread(c) {
			v.facts[each] = v.fold(each)
		}
	}
	return v.facts[c]
}

// fold takes in the next claim of a thread, and returns its fact.
func (v *View) fold(c *claim) *fact {
	parent, relation := v.parent(c)
	earlier := v.facts[parent]
	retraction := v.ledger.marked(c.key, c.text, memory.MarkRetracted)
	same := relation == claims.Restates || relation == claims.Fulfils
	if same && (retraction == nil && earlier.holds() || retraction != nil && earlier.retracted) {
		v.join(earlier, c)
		return earlier
	}
	f := &fact{kind: claims.Remark}
	v.join(f, c)
	if retraction != nil {
		f.closed, f.retracted, f.until, f.next = true, true, retraction.at, earlier
		return f
	}
	standing := earlier.successor()
	// A second word on how something ended does not undo the first, nor one clause its neighbour.
	if standing == nil || standing.sources[0].key == c.key || relation == claims.Fulfils || standing != earlier && c.is(flagDone) && standing.sources[0].is(flagDone) {
		return f
	}
	for _, old := range append([]*fact{standing}, standing.rivals...) {
		v.replace(old, f)
	}
	return f
}

func (v *View) join(f *fact, c *claim) {
	f.sources = append(f.sources, c)
	f.pinned = f.pinned || v.ledger.marked(c.key, c.text, memory.MarkPinned) != nil
	f.done = f.done || c.kind == memory.FactCommitment && c.is(flagDone)
	switch {
	case c.kind == memory.FactRule && !v.allows(c.rule):
		if !f.listed() {
			f.kind = memory.FactPreference
		}
	case !f.listed() || c.kind == memory.FactRule || c.origin == memory.OriginManual:
		f.kind, f.rule = c.kind, c.rule
	}
}

// replace closes old in favour of f, unless f lacks the authority.
func (v *View) replace(old, f *fact) {
	c := f.sources[0]
	switch {
	case old.closed:
		return
	case old.pinned && c.origin != memory.OriginManual, c.origin == memory.OriginNote && old.best().origin != memory.OriginNote:
		old.rivals, f.rivals = append(old.rivals, f), append(f.rivals, old)
		return
	}
	old.closed, old.until, old.replacedBy, old.next = true, c.at, f, f
	f.replaces = cmp.Or(f.replaces, old)
	f.pinned = f.pinned || old.pinned
	if f.listed() {
		return
	}
	// A remark that replaces a fact is a fact of that kind, though seldom a rule.
	switch f.kind = old.kind; {
	case old.rule == memory.RuleInstruction && !c.is(flagDone):
		f.rule = old.rule
	case old.kind == memory.FactRule, old.kind == memory.FactGoal && c.is(flagDone):
		f.kind = memory.FactProfile
	}
}

// export returns f in its public form.
func (f *fact) export() memory.Fact {
	first, best := f.sources[0], f.best()
	out := memory.Fact{
		ID: first.id(), Text: best.text, Kind: f.shownKind(), Rule: f.rule, Subject: cmp.Or(first.speaker, "user"),
		Negative: best.is(flagNegative), Basis: memory.BasisNoted, Quote: f.quote, Status: f.status(), Pinned: f.pinned && f.holds(),
		Project: first.project, ValidFrom: first.at, ValidTo: f.until,
	}
	doubt := 1.0
	for _, c := range f.sources {
		if len(out.Sources) == 0 || out.Sources[len(out.Sources)-1] != c.source {
			out.Sources = append(out.Sources, c.source)
			doubt = min(doubt/2, 1-float64(c.confidence)/100)
		}
		switch {
		case c.origin == memory.OriginManual:
			out.Basis = memory.BasisManual
		case c.origin == "" && out.Basis == memory.BasisNoted:
			out.Basis = memory.BasisStated
		}
	}
	out.Confidence = math.Round(100*(1-doubt)) / 100
	if f.quote != "" {
		out.Basis = memory.BasisInferred
	}
	if f.kind == memory.FactCommitment {
		out.Subject = "assistant"
	}
	if f.replaces != nil {
		out.Replaces = f.replaces.sources[0].id()
	}
	if f.replacedBy != nil {
		out.ReplacedBy = f.replacedBy.sources[0].id()
	}
	return out
}
