package semantic

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/valid"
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

	until     time.Time // zero unless closed
	closed    bool
	retracted bool
	hidden    bool   // its speaker asked for it to be forgotten
	hiddenBy  string // the caller's id of that request
	corrected bool   // a person corrected it by hand
	// expires is when it ends by itself, or zero. lapsed is set once it has.
	expires time.Time
	lapsed  bool
	// reopened is when a person last set aside what had been said against it.
	reopened   time.Time
	replaces   *fact
	replacedBy *fact
	// inferredEnd is set if it is replaced only on a second reader's word.
	inferredEnd bool
	// next leads towards the fact that now stands in this one's place.
	next *fact
	// rivals are the facts that this one contradicts but could not replace, or the reverse.
	rivals []*fact
}

func (f *fact) holds() bool { return !f.closed && !f.lapsed }

// listed reports whether f is a fact about its subject, and no mere remark.
func (f *fact) listed() bool { return f.kind != claims.Remark }

// inHistory reports whether f is among the facts that hold or once did.
func (f *fact) inHistory() bool { return f.listed() || f.closed }

func (f *fact) shownKind() memory.FactKind {
	if !f.listed() {
		return memory.FactProfile
	}
	return f.kind
}

func (f *fact) status() memory.FactStatus {
	switch {
	case f.hidden:
		return memory.FactHidden
	case f.retracted:
		return memory.FactRetracted
	case f.closed:
		return memory.FactReplaced
	case f.lapsed:
		return memory.FactExpired
	case f.kind != memory.FactCommitment:
		return memory.FactCurrent
	case f.done:
		return memory.FactDone
	}
	return memory.FactOpen
}

// best returns the source to quote: the latest, and the person's own if there is one.
// That is an inferred one only if no stated one makes f the fact, or the rule, that it is.
func (f *fact) best() *claim {
	var inferred *claim
	if f.listed() {
		for _, c := range f.sources {
			if c.Is(claims.Inferred) && (f.kind != memory.FactRule || c.Kind == memory.FactRule) {
				inferred = c
			}
		}
	}
	for _, c := range slices.Backward(f.sources) {
		suffices := inferred == nil || c.Kind != claims.Remark && (f.kind != memory.FactRule || c.Kind == memory.FactRule)
		if c.origin != memory.OriginNote && !c.Is(claims.Inferred) && suffices {
			return c
		}
	}
	return cmp.Or(inferred, f.sources[len(f.sources)-1])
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
	now     time.Time  // unless zero, when plans and expiries are judged
	session string     // that of the one who asks, if known
	allowed []memory.RuleKind
	facts   map[*claim]*fact
	// own, unless nil, holds the view of each project, which judges that project's claims.
	own map[string]*View
}

// View returns the facts that hold in a project, from what had been said by
// asOf unless that is zero. Unless allowed is nil, only its kinds of rule count
// as rules; the others are ordinary facts.
func (l *Ledger) View(project string, asOf time.Time, allowed []memory.RuleKind) *View {
	return &View{ledger: l, filter: memory.Filter{Project: project, AsOf: asOf}, now: asOf, allowed: allowed, facts: map[*claim]*fact{}}
}

// Across, if all is set, has a new view see every project, and each fact as its own project does.
func (v *View) Across(all bool) *View {
	if v.filter.AllProjects = all; all {
		v.own = map[string]*View{}
	}
	return v
}

// UpTo hides from a new view the messages that arrived after newest, unless that is 0.
func (v *View) UpTo(newest memory.Key) *View {
	v.newest = newest
	return v
}

// At has a new view judge plans and expiries as of now, unless it has a date of
// its own. If a session is named, what was said for another chat has lapsed.
func (v *View) At(now time.Time, session string) *View {
	v.now, v.session = cmp.Or(v.now, now), session
	return v
}

// begun reports whether c is neither a plan for later nor dated in the future.
func (v *View) begun(c *claim) bool { return v.now.IsZero() || !c.begins().After(v.now.Add(clockSkew)) }

// clockSkew is how far a caller's clock may run ahead of ours.
const clockSkew = 5 * time.Minute

func (v *View) lapsed(c *claim) bool {
	otherChat := c.Is(claims.ForThisChat) && v.session != "" && c.session != "" && v.session != c.session
	return otherChat || !c.Until.IsZero() && !v.now.IsZero() && !v.now.Before(c.Until)
}

func (v *View) sees(c *claim) bool {
	return c != nil && v.filter.Admits(c.project, nil, c.at) && (v.newest == 0 || c.key <= v.newest)
}

func (v *View) allows(rule memory.RuleKind) bool {
	return v.allowed == nil || slices.Contains(v.allowed, rule)
}

// bestLink returns the earlier claim that c bears on most, if any. A correction by hand comes first.
func (v *View) bestLink(c *claim) (to *claim, verdict claims.Verdict) {
	for _, a := range v.ledger.with(correctedBy, c.key) {
		for _, old := range a.claims {
			if v.corrects(c, old) && v.sees(old) && compareClaims(old, c) < 0 && (to == nil || compareClaims(old, to) > 0) {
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
	if verdict.Relation == claims.Doubts && v.reopenedSince(to, c) {
		return nil, claims.Verdict{}
	}
	if verdict.Relation == claims.Doubts {
		verdict = v.ledger.settled(to, c, verdict)
	}
	return to, verdict
}

// corrects reports whether old is marked as corrected by c's message. Of a message's
// several claims, that means those with a link to old's, if any has one.
func (v *View) corrects(c, old *claim) bool {
	if !slices.ContainsFunc(v.ledger.of(old.key).marks, func(m mark) bool { return m.by == c.key && slices.Contains(m.on, old.n) }) {
		return false
	}
	linked := func(c *claim) bool {
		return slices.ContainsFunc(c.links, func(l link) bool { return l.to == old.claimID })
	}
	return linked(c) || !slices.ContainsFunc(v.ledger.of(c.key).claims, linked)
}

// reopenedSince reports whether a person has said that old holds in spite of c.
func (v *View) reopenedSince(old, c *claim) bool {
	reopened := v.ledger.marked(old, memory.MarkReopened)
	return reopened != nil && !reopened.at.Before(c.at)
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
		later := v.ledger.incoming(c.key)
		for _, m := range v.ledger.of(c.key).marks {
			later = slices.Concat(later, v.ledger.of(m.by).claims)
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
	if v.own != nil {
		if v.own[c.project] == nil {
			v.own[c.project] = v.ledger.View(c.project, v.filter.AsOf, v.allowed).At(v.now, v.session).UpTo(v.newest)
		}
		return v.own[c.project].factOf(c)
	}
	f := v.facts[c]
	if f == nil && v.ledger.of(c.key).alone { // most are, and a query asks after hundreds
		f = &fact{kind: claims.Remark}
		v.join(f, c)
		v.facts[c] = f
	} else if f == nil {
		thread := v.thread(c)
		takenBack := v.takenBack(thread)
		for i, each := range thread {
			v.facts[each] = v.fold(each, takenBack[each])
			if _, relation := v.parent(each); relation == claims.Hides && v.begun(each) {
				v.hide(thread[:i], each)
			}
		}
		f = v.facts[c]
	}
	return f
}

// takenBack returns, for each claim of a thread that its speaker corrected, the correction.
func (v *View) takenBack(thread []*claim) (by map[*claim]*claim) {
	for _, c := range thread {
		old, relation := v.parent(c)
		if relation != claims.Retracts || !v.begun(c) || v.ledger.marked(c, memory.MarkRetracted) != nil || !v.yields(old, c) {
			continue
		}
		if by == nil {
			by = map[*claim]*claim{}
		}
		by[old] = c
	}
	return by
}

// yields reports whether old is open to being corrected by c.
func (v *View) yields(old, c *claim) bool {
	return v.ledger.marked(old, memory.MarkPinned) == nil && !v.reopenedSince(old, c) && (c.origin != memory.OriginNote || old.origin == memory.OriginNote)
}

// fold takes in the next claim of a thread, and returns its fact. correction is the claim that takes it back, or nil.
func (v *View) fold(c, correction *claim) *fact {
	parent, relation := v.parent(c)
	earlier := v.facts[parent]
	var retracted time.Time
	if m := v.ledger.marked(c, memory.MarkRetracted); m != nil {
		retracted = m.at
	} else if correction != nil {
		retracted = correction.at
	}
	same := relation == claims.Restates || relation == claims.Fulfils && v.begun(c)
	if same && !retracted.IsZero() && !earlier.closed && !earlier.byHand() && earlier.onlyInferred() {
		earlier.closed, earlier.retracted, earlier.until = true, true, retracted // what is withdrawn does not stand as an inference
	}
	if same && (c.onlyInferred() && earlier.struckOut() || retracted.IsZero() && !earlier.closed || !retracted.IsZero() && earlier.retracted) {
		v.join(earlier, c)
		return earlier
	}
	f := &fact{kind: claims.Remark}
	v.join(f, c)
	if !retracted.IsZero() {
		f.closed, f.retracted, f.until, f.next = true, true, retracted, earlier
		return f
	}
	if relation == claims.Retracts && earlier.retracted {
		earlier.replacedBy, f.replaces = f, earlier
		if c.Value == "" || c.Is(claims.Negative) {
			return f // "jk" brings back what was, and puts nothing in its place
		}
		if !f.listed() || earlier.kind == memory.FactRule {
			f.kind, f.rule = earlier.kind, earlier.rule
		}
		defer func() { earlier.next = f }()
	}
	standing := earlier.successor()
	switch {
	case standing == nil, relation == claims.Fulfils, relation == claims.Hides, !v.begun(c):
	case standing.sources[0].key == c.key: // one clause does not undo its neighbour
	case standing != earlier && c.Is(claims.Done) && standing.sources[0].Is(claims.Done): // nor a second word on how something ended the first
	default:
		for _, old := range append([]*fact{standing}, standing.rivals...) {
			v.replace(old, f)
		}
	}
	return f
}

// hide closes the facts of the claims before a request to forget: the one that it names, and its other values.
// A fact of another attribute is none of those, even if one replaced the other, as a move ends an address.
func (v *View) hide(before []*claim, request *claim) {
	named, _ := v.parent(request)
	meant := []memory.Attribute{"", memory.AttributeOther, named.Attribute, request.Attribute}
	for _, c := range before {
		if f := v.facts[c]; !f.hidden && !c.Is(claims.Forgets) && f.reopened.Before(request.at) && (!f.listed() || slices.Contains(meant, c.Attribute)) {
			f.closed, f.hidden, f.hiddenBy, f.until, f.next = true, true, request.source, cmp.Or(f.until, request.at), nil
		}
	}
}

func (v *View) join(f *fact, c *claim) {
	settled := c.Is(claims.Inferred) && f.byHand()
	f.sources = append(f.sources, c)
	if f.pinned = f.pinned || v.ledger.marked(c, memory.MarkPinned) != nil; settled {
		return
	}
	f.done = f.done || c.Kind == memory.FactCommitment && c.Is(claims.Done)
	if m := v.ledger.marked(c, memory.MarkReopened); m != nil {
		f.reopened = m.at
	}
	if f.expires, f.lapsed = c.Until, v.lapsed(c); f.pinned || f.reopened.After(c.at) {
		f.expires, f.lapsed = time.Time{}, false
	}
	switch {
	case c.Kind == memory.FactRule && !v.allows(c.Rule):
		if !f.listed() {
			f.kind = memory.FactPreference
		}
	case !f.listed() || c.Kind == memory.FactRule || c.origin == memory.OriginManual:
		f.kind, f.rule = c.Kind, c.Rule
	}
	if f.pinned || !f.reopened.IsZero() {
		f.kind = f.shownKind()
	}
}

// replace closes old in favour of f, unless f lacks the authority.
func (v *View) replace(old, f *fact) {
	c := f.sources[0]
	marked := slices.ContainsFunc(old.sources, func(source *claim) bool { return v.corrects(c, source) })
	_, verdict := v.bestLink(c)
	inferred := (c.Is(claims.Inferred) || verdict.Inferred) && !marked
	switch {
	case old.closed, old.reopened.After(c.at) && c.origin != memory.OriginManual:
		return
	case f.lapsed && old.expires.IsZero() && old.listed() && c.Attribute != "appointment" && c.Attribute != "status":
		return // it took old's place only for a while
	case inferred && old.guarded(), old.pinned && c.origin != memory.OriginManual, c.origin == memory.OriginNote && old.best().origin != memory.OriginNote && !marked:
		old.rivals, f.rivals = append(old.rivals, f), append(f.rivals, old)
		return
	}
	old.closed, old.until, old.replacedBy, old.next, old.inferredEnd = true, c.begins(), f, f, inferred
	old.corrected = marked && slices.ContainsFunc(old.sources, func(source *claim) bool { return v.ledger.correctedAt(source, c) })
	f.replaces = cmp.Or(f.replaces, old)
	f.pinned = f.pinned || old.pinned
	if f.listed() {
		return
	}
	// A remark that replaces a fact is a fact of that kind, though no rule.
	if f.kind = old.kind; old.kind == memory.FactRule || old.kind == memory.FactGoal && c.Is(claims.Done) {
		f.kind = memory.FactProfile
	}
}

// export returns f in its public form.
func (f *fact) export() memory.Fact {
	first, best := f.sources[0], f.best()
	out := memory.Fact{
		ID: first.id(), Text: best.Text, Kind: f.shownKind(), Rule: f.rule, Subject: cmp.Or(first.speaker, "user"),
		Negative: best.Is(claims.Negative), Basis: memory.BasisNoted, Quote: f.quote, Status: f.status(), Pinned: f.pinned && f.holds(),
		Project: first.project, ValidFrom: first.begins(), ValidTo: valid.Writable(cmp.Or(f.until, f.expires)),
		Attribute: cmp.Or(best.Attribute, memory.AttributeOther), Value: cmp.Or(best.Value, first.Value), Asked: best.Asked,
		Corrected: f.corrected || f.retracted && f.replacedBy != nil, HiddenBy: f.hiddenBy,
	}
	if best.Is(claims.Corrects) && best.Is(claims.Leans) && f.replaces != nil {
		out.Attribute, out.About = cmp.Or(f.replaces.best().Attribute, out.Attribute), f.replaces.best().About
	}
	doubt := 1.0
	for _, c := range f.sources {
		if len(out.Sources) == 0 || out.Sources[len(out.Sources)-1] != c.source {
			out.Sources = append(out.Sources, c.source)
			doubt = min(doubt/2, 1-c.Confidence)
		}
		switch {
		case c.origin == memory.OriginManual:
			out.Basis = memory.BasisManual
		case c.origin == "" && out.Basis == memory.BasisNoted:
			out.Basis = memory.BasisStated
		}
	}
	out.Confidence = math.Round(100*(1-doubt)) / 100
	if best.Wording != "" || f.replaces != nil && f.replaces.inferredEnd && best.Kind == claims.Remark {
		out.Text, out.Quote = cmp.Or(best.Wording, best.Text), best.Text
	}
	if out.InferredEnd = f.inferredEnd; out.Quote != "" {
		out.Basis = memory.BasisInferred
	}
	if f.kind == memory.FactCommitment {
		out.Subject = "assistant"
	}
	out.About = cmp.Or(best.About, out.About, out.Subject)
	if f.replaces != nil {
		out.Replaces = f.replaces.sources[0].id()
	}
	if f.replacedBy != nil {
		out.ReplacedBy = f.replacedBy.sources[0].id()
	}
	return out
}
