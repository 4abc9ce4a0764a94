package semantic

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// A Statement is a sentence, or a clause, that states a fact or once did.
type Statement struct {
	Text  string
	Until time.Time // zero while it holds
	// By and ByText are the message and words that replaced it, if any did.
	By     memory.Key
	ByText string
	// Attribute is what it tells of. Asked is the question that it answers, and
	// About whom its pronoun stands for, if it needs either to stand alone.
	Attribute    memory.Attribute
	Asked, About string
	// Of is whom it is about, if not its speaker.
	Of string
	// InferredEnd is set if it is replaced only on a language model's word.
	InferredEnd bool
}

// Standing returns the statements of one message.
func (v *View) Standing(key memory.Key) []Statement {
	var statements []Statement
	for _, c := range v.ledger.of(key).claims {
		if !v.sees(c) {
			continue
		}
		f := v.factOf(c)
		s := Statement{Text: c.Text, Until: f.until, Attribute: c.topic(), Asked: c.Asked, Of: c.About, InferredEnd: f.inferredEnd}
		if c.Is(claims.Leans) && c.RestsOn != 0 && c.Asked == "" {
			s.About = c.About
		}
		switch {
		case f.closed:
		case f.lapsed && (f.kind == memory.FactRule || c.Is(claims.Void)):
			s.Until = slices.MinFunc([]time.Time{f.expires, cmp.Or(v.now, f.expires)}, time.Time.Compare)
		case f.lapsed, !f.listed() && f.replaces == nil:
			continue // it is an ordinary message, and its date says the rest
		}
		if f.replacedBy != nil {
			// What holds now matters more than each step on the way.
			by := cmp.Or(f.successor(), f.replacedBy).sources[0]
			s.By, s.ByText = by.key, by.Text
		}
		statements = append(statements, s)
	}
	return statements
}

// FactsOf returns the facts that a message states, or once did.
func (v *View) FactsOf(key memory.Key) (facts []memory.Fact) {
	for _, c := range v.ledger.of(key).claims {
		if v.sees(c) && (v.factOf(c).listed() || v.factOf(c).closed) {
			facts = append(facts, v.factOf(c).export())
		}
	}
	return facts
}

// Outdated returns the lines of a summary that no longer hold. If a model wrote it from one that does not, that is all of them.
func (v *View) Outdated(s Summary) []string {
	ended := each.Where(s.Quotes, func(q Quote) bool {
		return slices.ContainsFunc(v.Standing(q.Source), func(st Statement) bool { return !st.Until.IsZero() && overlap(q.Text, st.Text) })
	})
	return each.Where(strings.Split(s.Text, "\n")[1:], func(line string) bool {
		return slices.ContainsFunc(ended, func(q Quote) bool { return s.Inferred || overlap(line, q.Text) })
	})
}

// Stating returns the newest messages, up to limit, that state a fact with one of these attributes.
func (v *View) Stating(attributes []memory.Attribute, limit int) []memory.Key {
	var found []*claim
	for _, attribute := range attributes {
		// A message has one time, so the newest limit of them, with their equals, hold all that can count.
		records := each.Where(slices.Collect(v.ledger.table.Posted(statesTerm(attribute))), func(r table.Ref[int32]) bool {
			return r.Admitted(&v.filter) && (v.newest == 0 || r.Key() <= v.newest)
		})
		slices.SortFunc(records, table.NewerFirst)
		for i, r := range records {
			if i >= limit && (i == 0 || r.Time() < records[i-1].Time()) {
				break
			}
			for _, c := range v.ledger.of(r.Key()).claims {
				if c.Kind != claims.Remark && c.topic() == attribute && v.sees(c) {
					found = append(found, c)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b *claim) int { return compareClaims(b, a) })
	return each.Map(found[:min(len(found), limit)], func(c *claim) memory.Key { return c.key })
}

// Doubted returns the statements of one message that hold, each with the later
// one that came nearest to replacing it.
func (v *View) Doubted(key memory.Key) []Statement {
	var statements []Statement
	for _, c := range v.ledger.of(key).claims {
		var by *claim
		var best claims.Verdict
		for _, later := range v.ledger.incoming(key) {
			to, verdict := v.bestLink(later)
			if to == c && verdict.Relation == claims.Doubts && v.sees(later) && (by == nil || prefer(verdict, later, best, by)) {
				by, best = later, verdict
			}
		}
		if by != nil && v.factOf(c).holds() {
			statements = append(statements, Statement{Text: c.Text, By: by.key, ByText: by.Text})
		}
	}
	return statements
}

// A Rule is a fact that enters every block: a rule in force, or a pinned fact.
type Rule struct {
	Key   memory.Key
	Text  string
	Vital bool
	// Everywhere is set if it holds in every project.
	Everywhere bool
	// Gloss is what Text needs beside it to stand alone, or "".
	Gloss string
	// Inferred is set if it is a rule only on a language model's word.
	Inferred bool
}

// Rules returns the rules in force, in no order. Pinned facts are among them
// if instructions are allowed.
func (v *View) Rules() []Rule {
	var rules []Rule
	seen, hidden := map[*fact]bool{}, v.hiddenToday()
	for _, a := range v.ledger.with(hasRule, 0) {
		for _, c := range a.claims {
			if !v.sees(c) {
				continue
			}
			f := v.factOf(c).successor()
			if f != nil && !seen[f] && !hidden[f.best()] && f.holds() && (f.best().From.IsZero() || v.begun(f.best())) && (f.kind == memory.FactRule || f.pinned && v.allows(memory.RuleInstruction)) {
				seen[f] = true
				rules = append(rules, Rule{
					Key: f.best().key, Text: f.best().Text, Vital: f.rule.Vital(), Everywhere: f.best().project == "", Gloss: f.gloss(), Inferred: f.best().Is(claims.Inferred),
				})
			}
		}
	}
	return rules
}

func (f *fact) gloss() string {
	switch c, shown := f.best(), f.export(); {
	case !c.Is(claims.Leans):
		return ""
	case c.Asked != "":
		return "asked: " + c.Asked
	case shown.About != shown.Subject:
		return string(shown.Attribute) + " of " + shown.About
	default:
		return string(shown.Attribute)
	}
}

func (v *View) each(fn func(*fact)) {
	for _, a := range v.ledger.all() {
		for _, c := range a.claims {
			if v.sees(c) && v.factOf(c).sources[0] == c {
				fn(v.factOf(c))
			}
		}
		for _, in := range a.inferences {
			if v.sees(in.claim) {
				fn(v.inferred(in))
			}
		}
	}
}

// CompareFacts orders facts by when they began, then by id.
func CompareFacts(a, b memory.Fact) int {
	return cmp.Or(a.ValidFrom.Compare(b.ValidFrom), strings.Compare(a.ID, b.ID))
}

// Facts returns the facts that hold and, with history, those that no longer do, oldest first.
func (v *View) Facts(history bool) []memory.Fact {
	var facts []memory.Fact
	v.each(func(f *fact) {
		if f.listed() && f.holds() || history && f.inHistory() {
			facts = append(facts, f.export())
		}
	})
	slices.SortFunc(facts, CompareFacts)
	return facts
}

// Doubts returns the pairs of facts that both hold, though the later may
// replace the earlier. The likeliest come first.
func (v *View) Doubts() []memory.Doubt {
	var doubts []memory.Doubt
	add := func(earlier, later *fact, score float32) {
		if earlier != nil && earlier != later && earlier.holds() && later.holds() && (earlier.listed() || later.listed()) {
			doubts = append(doubts, memory.Doubt{Earlier: earlier.export(), Later: later.export(), Score: math.Round(100*float64(score)) / 100})
		}
	}
	v.each(func(f *fact) {
		to, verdict := v.bestLink(f.sources[0])
		if verdict.Relation == claims.Doubts {
			add(v.factOf(to), f, verdict.Score)
		}
		for _, rival := range f.rivals {
			if compareClaims(rival.sources[0], f.sources[0]) < 0 {
				add(rival, f, verdict.Score)
			}
		}
	})
	slices.SortFunc(doubts, func(a, b memory.Doubt) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), CompareFacts(a.Later, b.Later), CompareFacts(a.Earlier, b.Earlier))
	})
	return doubts
}

// A Found fact is one that was looked up by its id, as its own project sees it.
type Found struct {
	view *View
	fact *fact
}

// Find returns the fact with an id, or [memory.ErrNotFound].
func (l *Ledger) Find(id string, allowed []memory.RuleKind) (Found, error) {
	return l.FindAt(id, allowed, time.Time{})
}

// FindAt is [Ledger.Find], with plans and expiries judged as of now.
func (l *Ledger) FindAt(id string, allowed []memory.RuleKind, now time.Time) (Found, error) {
	c := l.resolve(id)
	if c == nil {
		return Found{}, memory.ErrNotFound
	}
	v := l.View(c.project, time.Time{}, allowed).At(now, "")
	for _, in := range l.of(c.key).inferences {
		if in.claim == c {
			return Found{v, v.inferred(in)}, nil
		}
	}
	return Found{v, v.factOf(c)}, nil
}

// Fact returns the fact in its public form.
func (f Found) Fact() memory.Fact { return f.fact.export() }

// Unlinked reports whether it is an inference of the first release, which nothing can replace or pin.
func (f Found) Unlinked() bool { return f.fact.quote != "" }

// Speaker returns who said it, where several talk.
func (f Found) Speaker() string { return f.fact.sources[0].speaker }

// LastSaid returns the time of its latest source.
func (f Found) LastSaid() time.Time { return f.fact.sources[len(f.fact.sources)-1].at }

// Timeline returns the fact with all that it replaced and all that replaced it, oldest first.
func (f Found) Timeline() []memory.Fact {
	if f.fact.quote != "" {
		return []memory.Fact{f.Fact()}
	}
	var facts []memory.Fact
	for _, c := range f.view.thread(f.fact.sources[0]) {
		if each := f.view.factOf(c); each.sources[0] == c {
			facts = append(facts, each.export())
		}
	}
	return facts
}

// Messages returns the messages that state the fact, in any project. A
// fact that is only inferred has none.
func (f Found) Messages() []memory.Key {
	if f.fact.quote != "" || f.fact.onlyInferred() {
		return nil
	}
	return each.Distinct(each.Map(f.claims(), func(c *claim) memory.Key { return c.key }))
}

// claims returns the fact's sources, with its restatements in other projects.
func (f Found) claims() []*claim {
	first, all := f.fact.sources[0], slices.Clone(f.fact.sources)
	if first.project != "" || f.fact.quote != "" {
		return all
	}
	for _, project := range f.view.ledger.projects() {
		if project != f.view.filter.Project {
			for _, c := range f.view.ledger.View(project, time.Time{}, nil).factOf(first).sources {
				if c.project == project && !slices.Contains(all, c) {
					all = append(all, c)
				}
			}
		}
	}
	return all
}
